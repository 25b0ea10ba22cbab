"""Records of 10 numbers by the million, for which only the id and the model are made afresh."""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice

import orjson

from load_tests.speed.workloads import BLOCK, CONCEPT_LENGTH, CONCEPTS, Workload

CYCLE = CONCEPTS * CONCEPT_LENGTH
LABEL_DELAY = 250
MODEL_STRIDE = 7919  # each model starts at another place in the cycle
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
    """The id is the row, and the models take turns."""

    def __init__(self, models: int = 1) -> None:
        self._models = [b"m%d" % number for number in range(models)]
        self._endings = _cycle()
        self.rows = 0

    def unlabelled(self, rows: int) -> Iterator[Record]:
        return (self._record(INSTANCES, row) for row in self._next(rows))

    def labelled(self, rows: int, delay: int = LABEL_DELAY) -> Iterator[Record]:
        """Each instance is followed by the label of the one `delay` before."""
        return self.answering(range(self.rows - delay, self.rows - delay + rows))

    def answering(self, answered: range | list[int]) -> Iterator[Record]:
        """A new instance before the label of each of these rows. A negative row has none."""
        return self._pairs(zip(self._next(len(answered)), answered, strict=True))

    def _pairs(self, pairs: Iterable[tuple[int, int]]) -> Iterator[Record]:
        for row, answered in pairs:
            yield self._record(INSTANCES, row)
            if answered >= 0:
                yield self._record(LABELS, answered)

    def _next(self, rows: int) -> range:
        self.rows += rows
        return range(self.rows - rows, self.rows)

    def _record(self, kind: int, row: int) -> Record:
        turn, number = divmod(row, len(self._models))
        model, ending = self._models[number], self._endings[kind][(turn + number * MODEL_STRIDE) % CYCLE]
        return kind, model, b'{"id":"%d","model":"%b",%b' % (row, model, ending)
