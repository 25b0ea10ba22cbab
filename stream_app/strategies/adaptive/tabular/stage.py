"""The tabular stage's arrays, and the rare events that change their sizes or erase from them."""

from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array, Record, record
from stream_app.core.erasure import Erasure
from stream_app.core.rows import TERM
from stream_app.core.state.layout import NOT_STORED, Values, stored
from stream_app.core.values import MOST_VALUES, value_key
from stream_app.settings.strategies.adaptive import AdaptiveSettings
from stream_app.strategies.adaptive.tabular.boosting import BoostedTrees
from stream_app.strategies.adaptive.tabular.embeddings import EmbeddingNetwork
from stream_app.strategies.adaptive.tabular.histories import Histories
from stream_app.strategies.adaptive.tabular.reservoir import Reservoir
from stream_app.strategies.adaptive.tabular.rows import FIRST_NUMBER, MOST_NUMBERS, TableRow, short_key
from stream_app.strategies.adaptive.tabular.stack import FIRST_STACKS

TABULAR_PARTS = ("histories", "boosting", "embeddings")  # by their names in `strategy.without`
SWITCHES = record(uses_carried=np.bool_, has_histories=np.bool_, has_boosting=np.bool_, has_embeddings=np.bool_)
HISTORIES_SHARE, RESERVOIR_SHARE = 1 / 8, 1 / 32  # of `models.max_megabytes`

_ROW = TableRow.create()


@stored(
    switches=NOT_STORED,
    fields=Values(np.int16, "table field"),
    histories=Histories,
    reservoir=Reservoir,
    trees=BoostedTrees,
    network=EmbeddingNetwork,
    stacks=Values(np.float32, *FIRST_STACKS.shape),
    row=NOT_STORED,
)
class Tabular(NamedTuple):
    switches: Array
    fields: Array  # the `field` of the terms that each block of history columns is about
    histories: Histories
    reservoir: Reservoir
    trees: BoostedTrees
    network: EmbeddingNetwork
    stacks: Array
    row: TableRow  # workspace: the present instance

    @classmethod
    def create(cls, settings: AdaptiveSettings, seed: int, max_bytes: int) -> Tabular:
        switches = np.array([(settings.use_carried, *(it not in settings.without for it in TABULAR_PARTS))], SWITCHES)
        histories = Histories.create(int(HISTORIES_SHARE * max_bytes))
        learners = Reservoir.create(int(RESERVOIR_SHARE * max_bytes), seed ^ 0x3333), BoostedTrees.create()
        network = EmbeddingNetwork.create(seed ^ 0x7777)
        return cls(switches, np.zeros(0, np.int16), histories, *learners, network, FIRST_STACKS.copy(), _ROW)

    def is_consistent(self) -> bool:
        levels, width = len(self.reservoir.levels), len(self.reservoir.numbers)
        columns = np.append(self.trees.splits["column"], self.network.inputs["column"])
        has_columns = bool(((columns < levels) | ((columns >= FIRST_NUMBER) & (columns < FIRST_NUMBER + width))).all())
        return has_columns and len(self.fields) <= MOST_VALUES and len(self.trees.gains) == FIRST_NUMBER + width

    def with_columns(self, step: Record, new_field: int, features: Array) -> Tabular:
        """With room for this step's numbers, field and classes, and for one more row."""
        fields = np.append(self.fields, np.int16(new_field)) if new_field >= 0 else self.fields
        width = max(len(self.reservoir.numbers), min(MOST_NUMBERS, int(step["width"])))
        classes = max(len(self.reservoir.margins), int(step["classes"]))
        network = self.network.reserved(width, len(fields), classes)
        network.follow_scaler(features)
        reservoir, trees = self.reservoir.with_room(width, len(fields), classes), self.trees.reserved(width, classes)
        return self._replace(fields=fields, reservoir=reservoir, trees=trees, network=network)

    def with_vectors(self) -> Tabular:
        sizes = len(self.reservoir.numbers), len(self.fields), len(self.reservoir.margins)
        return self._replace(network=self.network.reserved(*sizes))

    def erased(self, erasure: Erasure) -> Tabular:
        terms = np.zeros(len(np.unique(erasure.terms)), TERM)
        terms["index"], keys = np.unique(erasure.terms), []
        for field in self.fields if len(terms) else ():
            terms["field"] = field
            keys.append(value_key(terms))
        long_keys = np.array(keys, np.uint64)
        short_keys = np.array(list(map(short_key, long_keys)), np.uint32)
        self.reservoir.erase(short_keys, erasure.column, float(erasure.number))
        histories = self.histories.without(long_keys, erasure.column, float(erasure.number))
        return self._replace(histories=histories, network=self.network.without(short_keys))
