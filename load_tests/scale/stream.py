"""Records of 10 numbers by the million, for which only the id and the model are made afresh."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice

import numpy as np
import orjson

from load_tests.scale.ids import uuids
from load_tests.speed.workloads import BLOCK, CONCEPT_LENGTH, CONCEPTS, Workload

CYCLE = CONCEPTS * CONCEPT_LENGTH
LABEL_DELAY = 250
MODEL_STRIDE = 7919  # each model starts at another place in the cycle
MADE_AT_ONCE = 10_000
INSTANCES, LABELS = range(2)

Record = tuple[int, bytes, bytes]  # INSTANCES or LABELS, the model, and the value


@cache
def _cycle() -> tuple[list[bytes], list[bytes]]:
    """How the instances and the labels of one turn through the concepts end."""
    instances, labels = [], []
    for features, classes in islice(Workload("10 numbers", CYCLE, numbers=10).blocks(), CYCLE // BLOCK):
        instances += (b'"features":%b}' % orjson.dumps(row) for row in features)
        labels += (b'"label":%b}' % orjson.dumps(name) for name in classes)
    return instances, labels


class Stream:
    """The id is a UUID made from the row, and the models take turns."""

    def __init__(self, models: int = 1) -> None:
        self._models = [b"m%d" % number for number in range(models)]
        self._endings = _cycle()
        self.rows = 0

    def unlabelled(self, rows: int) -> Iterator[Record]:
        return self._records(INSTANCES, self._next(rows))

    def labelled(self, rows: int, delay: int = LABEL_DELAY) -> Iterator[Record]:
        """Each instance is followed by the label of the one `delay` before."""
        return self.answering(range(self.rows - delay, self.rows - delay + rows))

    def answering(self, answered: Sequence[int]) -> Iterator[Record]:
        """A new instance before the label of each of these rows. A negative row has none."""
        return self._pairs(self.unlabelled(len(answered)), answered)

    def _pairs(self, instances: Iterator[Record], answered: Sequence[int]) -> Iterator[Record]:
        for instance, row, label in zip(instances, answered, self._records(LABELS, answered), strict=True):
            yield instance
            if row >= 0:
                yield label

    def _next(self, rows: int) -> range:
        self.rows += rows
        return range(self.rows - rows, self.rows)

    def _records(self, kind: int, rows: Sequence[int]) -> Iterator[Record]:
        models, endings = self._models, self._endings[kind]
        for start in range(0, len(rows), MADE_AT_ONCE):
            some = np.array(rows[start : start + MADE_AT_ONCE])
            turns, numbers = np.divmod(some, len(models))
            places = (turns + numbers * MODEL_STRIDE) % CYCLE
            for id_, number, place in zip(uuids(some), numbers.tolist(), places.tolist(), strict=True):
                yield kind, models[number], b'{"id":"%b","model":"%b",%b' % (id_, models[number], endings[place])
