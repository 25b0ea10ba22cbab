"""What the Engine gives back for a batch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import orjson

from stream_app.core.compiled import Array
from stream_app.core.compiled.arrays import concatenated
from stream_app.engine.vocabulary import Vocabulary
from stream_app.engine.wire import Served, prediction_records
from stream_app.events.batch import Batch

Message = dict[str, Any]


class Refusal(NamedTuple):
    """An event that the Engine itself turns down, to become a dead letter."""

    kind: int  # INSTANCE or LABEL
    partition: int
    offset: int
    reason: str
    detail: str
    payload: bytes | None  # None where the record is in this batch, as `event`, and so in the caller's hands
    event: int | None = None


class Columns:
    """A record array, with its numbers turned back into names on demand."""

    def __init__(self, table: Array, names: Vocabulary) -> None:
        self.table, self._names = table, names

    def __len__(self) -> int:
        return len(self.table)

    @property
    def vocabulary(self) -> Vocabulary:
        return self._names

    @property
    def event(self) -> Array:
        """The index in the batch of each row's event."""
        return self.table["event"]

    @property
    def positions(self) -> Array:
        """How many instances the model had seen before each row's."""
        return self.table["position"]

    @cached_property
    def models(self) -> list[str]:
        return self._names.model_names(self.table["model"])


class Predictions(Columns):
    def __init__(self, table: Array, names: Vocabulary, codes: Array, probabilities: Array, batch: Batch) -> None:
        super().__init__(table, names)
        self.codes, self.probabilities, self._batch = codes, probabilities, batch
        self.reasons: dict[int, list[Message]] = {}  # by row, for the classes in `decision.explain`

    @staticmethod
    def joined(parts: Sequence[Predictions]) -> Predictions:
        """Those of several batches over one table of instances, as if of one batch with all their events."""
        last, sizes = parts[-1], [len(part.table) for part in parts]
        if len(parts) == 1:
            return last
        table, events = concatenated([part.table for part in parts]), [part._batch.events for part in parts]
        table["event"] += np.repeat(np.cumsum([0, *map(len, events[:-1])]), sizes)
        shape = len(table), max(part.codes.shape[1] for part in parts)
        codes, probabilities = np.zeros(shape, np.int32), np.zeros(shape)
        reasons: dict[int, list[Message]] = {}
        for part, stop in zip(parts, np.cumsum(sizes).tolist(), strict=True):
            reasons |= {stop - len(part.table) + row: own for row, own in part.reasons.items()}
            place = np.s_[stop - len(part.table) : stop, : part.codes.shape[1]]
            codes[place], probabilities[place] = part.codes, part.probabilities
        whole = Predictions(table, last._names, codes, probabilities, last._batch._replace(events=concatenated(events)))
        whole.reasons = reasons
        return whole

    @property
    def events(self) -> Array:
        """All of the batch's, which `event` indexes."""
        return self._batch.events

    @cached_property
    def ids(self) -> list[str]:
        return self._batch.instances.ids.pick(self._batch.events["row"][self.event])

    @cached_property
    def labels(self) -> list[str | None]:
        return self._names.class_names(self.table["served"])

    @property
    def confidences(self) -> Array:
        """The probability of the served class."""
        return self.table["confidence"]

    @property
    def concepts(self) -> Array:
        return self.table["concept"]

    @property
    def indicators(self) -> dict[str, Array]:
        """What the strategy shows of its drift detection, by name."""
        return dict(zip(self._names.indicators, self.table["indicators"].T, strict=False))

    def documents(self) -> Iterator[Message]:
        return map(orjson.loads, self.messages())

    def messages(self) -> list[bytes]:
        return self.records()[0]

    def records(self) -> tuple[list[bytes], list[bytes]]:
        """The messages, and their ids as keys."""
        texts = self._batch.instances.ids, self._names.model_spellings.texts(), self._names.class_spellings.texts()
        messages, keys = prediction_records(Served(self.table, self.codes, self.probabilities, self.events, *texts))
        for row, reasons in self.reasons.items():
            messages[row] = b'%b,"reasons":%b}' % (messages[row][:-1], orjson.dumps(reasons))
        return messages, keys


class Scored(Columns):
    """Labels that met their instance. A correction is a second row for the same position."""

    @cached_property
    def served(self) -> list[str | None]:
        return self._names.class_names(self.table["served"])

    @cached_property
    def carried(self) -> list[str | None]:
        return self._names.class_names(self.table["carried"])

    @cached_property
    def labels(self) -> list[str]:
        return self._names.class_names(self.table["label"])

    @property
    def is_correction(self) -> Array:
        return self.table["replaced"] >= 0

    @property
    def confidences(self) -> Array:
        return self.table["confidence"]

    @property
    def delays(self) -> Array:
        """In milliseconds."""
        return self.table["delay"]


@dataclass
class Outputs:
    predictions: Predictions
    scored: Scored
    drift_events: list[Message] = field(default_factory=list)
    label_requests: list[Message] = field(default_factory=list)
    dead_letters: list[Refusal] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)  # for the log: models that raised an error, and were set aside
