"""The Engine's settings, whatever the strategy: feature types, bounds and the label budget."""

import re
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field, PlainSerializer, PlainValidator, model_validator

from stream_app.settings.section import MILLISECONDS, ClassName, DottedKeys, Duration, Section, TextList, parse_duration

PERIODS = {"second": "s", "minute": "m", "hour": "h", "day": "d", "week": "w"}
INSTALLED_VECTORS, NO_VECTORS = "english", "none"


class Features(Section):
    allow: TextList = ()
    """Use only these features. A name covers what is nested in it, and `*` matches anything. Empty allows all."""
    ignore: TextList = ()
    """Never use or store these features."""
    reveal: TextList = ()
    """Features whose values or words may be stored, and spelled in events and pages, even if they identify someone."""
    types: Annotated[dict[str, Literal["number", "category", "text", "bag", "time"]], DottedKeys] = {}
    """Declared types, as in `features.types.zip=category`. The others are inferred."""
    max_columns: int = Field(2048, ge=1, le=30_000)
    """Numeric features for each model. Further ones are learned by the linear members alone."""
    max_terms: int = Field(2**17, ge=16, le=2**24)
    """Categories, words and bag keys for each model, and as many feature names. Further terms share places by hash."""
    word_vectors: str = Field(INSTALLED_VECTORS, min_length=1)
    """The [word vectors](text.md) for free text: the installed `english`, a folder with a table, or `none`."""


class Memory(Section):
    max_gigabytes: float = Field(100, gt=0, le=250)
    """Room for a shard's waiting and answered instances, on disk and in Kafka. Most answered ones give way first."""
    resident_megabytes: float = Field(16, gt=0, le=65_536)
    """How much of that stays in RAM before it goes to disk. It changes no result, and every snapshot writes it."""
    max_waiting: int = Field(10**9, ge=1, le=10**9)
    """Instances that a shard keeps while they wait for a label. The oldest expires first."""
    max_answered: int = Field(10**9, ge=0, le=10**9)
    """Labelled instances that it keeps, to know duplicates and learn corrections."""
    max_early: int = Field(1_000_000, ge=0, le=10**9)
    """Labels that it keeps while they wait for their instance. The oldest becomes a dead letter."""
    max_megabytes: int = Field(1 << 20, ge=1, le=1 << 20)
    """Room for the ids and features alone of those instances. Answered ones give way first."""
    erase_every: Duration = 12 * 3_600_000
    """How often, at most, the disk is rewritten without what has been withdrawn or forgotten."""
    waiting_age: Duration | None = None
    """How long an instance waits for its label, as in `30d`."""
    early_age: Duration | None = None
    """How long a label waits for its instance."""


class Models(Section):
    max_models: int = Field(100_000, ge=1, le=10**7)
    """Models on a shard. An event for a further one is a dead letter."""
    max_classes: int = Field(256, ge=2, le=30_000)
    """Classes for each model. A label of a further one is a dead letter."""
    max_megabytes: int = Field(256, ge=1, le=65_536)
    """Room for each model. Half is for the weights of terms, past which the rarest are pruned."""
    max_total_megabytes: int = Field(2048, ge=1, le=2**22)
    """Room for all the models that a shard keeps unpacked. Others are compressed to disk until their next event."""
    max_in_memory: int = Field(25_000, ge=1)
    """A bound on their number, too. The least recently used go first."""
    idle_events: int = Field(2_000_000, ge=1)
    """A model is also compressed once its shard has had this many events for others."""
    checkpoint_every: int = Field(5000, ge=0)
    """Labels between the checkpoints that `models rollback` returns to. 0 keeps none."""


class Budget(NamedTuple):
    """A share of the instances, or a number of labels in each period of milliseconds."""

    share: float = 0.0
    per_period: int = 0
    period: int = 0

    def __str__(self) -> str:
        if self.period:
            return f"{self.per_period}/{self.period}ms"
        return "unlimited" if self.share == float("inf") else str(self.share)


def parse_budget(value: Any) -> Budget:
    text = str(value).strip().lower()
    if text == "unlimited":
        return Budget(share=float("inf"))
    if rate := re.fullmatch(r"(\d+) */ *(\w+)", text):
        unit = PERIODS.get(rate[2], rate[2])
        if period := MILLISECONDS.get(unit) or parse_duration(unit):
            return Budget(per_period=int(rate[1]), period=period)
    elif share := re.fullmatch(r"(\d*\.?\d+(?:e-\d+)?) *(%?)", text):
        budget = Budget(share=float(share[1]) / (100 if share[2] else 1))
        if budget.share <= 1:
            return budget
    raise ValueError(f"{text!r} is not a share from 0 to 1, a rate such as 200/day, or unlimited")


class Labelling(Section):
    budget: Annotated[Budget, PlainValidator(parse_budget), PlainSerializer(str)] = Budget(share=0.05)
    """The most labels that each model requests: a share of its instances, a rate such as `200/day`, or `unlimited`."""
    burst: int = Field(200, ge=1)
    """How many unspent requests a model may save up."""
    expire_after: Duration | None = None
    """How long a request is worth answering; gives its `expires_at`."""
    silence_means: ClassName | None = None
    """For one-sided feedback: the class of an instance that gets no label in time."""
    silence_after: Duration | None = None
    """That time. Labels that come sooner are held until then, so that all classes are learned equally late."""

    @model_validator(mode="after")
    def _silence_needs_both(self) -> Self:
        if (self.silence_means is None) != (self.silence_after is None):
            raise ValueError("set silence_means and silence_after together")
        return self


class Decision(Section):
    thresholds: Annotated[dict[ClassName, Annotated[float, Field(gt=0, le=1)]], DottedKeys] = {}
    """Serve a class exactly when its probability reaches the number, as in `decision.thresholds.fraud=0.2`."""
    explain: TextList = ()
    """The classes whose predictions get [`reasons`](reasons.md). It needs the default strategy."""
