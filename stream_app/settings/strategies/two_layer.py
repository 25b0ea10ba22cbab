"""The strategy of `referee`, `relearn` and `static`."""

from typing import Annotated, Any, Literal, Self

import orjson
from pydantic import BeforeValidator, Field, model_validator

from stream_app.settings.section import Section
from stream_app.settings.strategies.detectors import DetectorSettings, SpcSettings

Smoothing = Annotated[float, Field(ge=1e-9, le=1e9)]


def _as_json(value: Any) -> Any:
    """`--set` gives text, where an estimator wants `0.01` as a number and `true` as a boolean."""
    try:
        return orjson.loads(value) if isinstance(value, str) else value
    except orjson.JSONDecodeError:
        return value


class NaiveBayesSettings(Section):
    kind: Literal["naive-bayes"] = "naive-bayes"
    """Compiled naive Bayes for numbers, categories and text."""
    smoothing: Smoothing = 1.0
    """The pseudo-count of each category and term, and of a column's overall variance in each class's."""


class PlugInSettings(Section):
    kind: Literal["scikit-learn"] = "scikit-learn"
    """A scikit-learn classifier with `partial_fit`."""
    estimator: str = Field(pattern=r"^sklearn\.[a-z][a-z_]*\.[A-Z]\w*$")
    """Its class, as in `sklearn.linear_model.SGDClassifier`."""
    parameters: dict[str, Annotated[Any, BeforeValidator(_as_json)]] = Field(default_factory=dict)
    """Passed to that class. Its `random_state` defaults to `seed`."""
    term_places: int = Field(4096, ge=1, le=2**18)
    """How many columns the categories, words and bag keys share."""
    replay: int = Field(1000, ge=1)
    """A new class or column needs a new estimator, which is trained on this many of the latest labels."""

    @model_validator(mode="after")
    def _can_be_used(self) -> Self:
        from stream_app.settings.strategies.estimators import check_estimator

        check_estimator(self.estimator, self.parameters)
        return self


class TwoLayerSettings(Section):
    kind: Literal["two-layer"] = "two-layer"
    """An incremental learner, a detector on its errors, and referees that wake old concepts."""
    learner: NaiveBayesSettings | PlugInSettings = Field(NaiveBayesSettings(), discriminator="kind")
    """Layer 1."""
    detector: DetectorSettings = SpcSettings()
    """What watches layer 1's errors."""
    reuse: bool = True
    """Whether a concept sleeps after a drift, to be woken by its referee."""
    reuse_below: float | None = Field(None, gt=0, le=1)
    """A concept wakes if its referee expects an error below this. Unset, it is the retired concept's own error."""
    error_window: int = Field(500, ge=1)
    """That error is taken over at most this many of its latest labels, and no more than `memory`."""
    retired_may_win: bool = False
    """Whether the concept that has just gone out of control takes part in the vote."""
    referee_smoothing: Smoothing = 1.0
    """The smoothing of the referees, which are always naive Bayes."""
    max_concepts: int = Field(16, ge=1)
    """Concepts kept for each model, the active one included. The one longest asleep is forgotten first."""
    memory: int = Field(1000, ge=1)
    """How many of the latest instances, and of the latest labelled ones, are kept for the vote and a new learner."""
