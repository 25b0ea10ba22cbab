"""Runs one member with no ensemble around it."""

import functools

import numba
import numpy as np

from stream_app.core.compiled.kernels import FAST_MATH, OPTIONS
from stream_app.core.rows import TERM, Shape
from stream_app.core.state.layout import dump, load
from stream_app.core.state.packing import pack, unpack
from stream_app.core.text_vectors import DIMENSIONS, VECTOR_SIZE
from stream_app.core.text_vectors import pack as pack_vector
from stream_app.strategies.adaptive.blend import new_blend
from stream_app.strategies.adaptive.examples import Examples
from stream_app.strategies.adaptive.inputs.quantising import LEVELS_PER_UNIT
from stream_app.strategies.adaptive.inputs.rows import Row
from stream_app.strategies.adaptive.inputs.scaler import RESCALING
from stream_app.strategies.adaptive.inputs.trend import TREND_PARTS, update_trend
from stream_app.strategies.adaptive.member import Query, Sizes, Update
from stream_app.strategies.adaptive.members import MEMBERS
from stream_app.strategies.adaptive.replay import PROGRESS, REPLAY_ROWS, ReplayBuffer
from stream_app.strategies.adaptive.scratch import scratch_for

ROWS = 512
BLEND = new_blend((1, 0), (0, 0), (0, 0))  # passes on the logits of one earlier member


@functools.cache
def compiled(function):
    return numba.njit(**OPTIONS, fastmath=FAST_MATH, boundscheck=True)(
        lambda member, *arguments: function(member, *arguments)
    )


def row_of(numbers=(), terms=()):
    quantised = np.rint(np.clip([1, *numbers], -5, 5) * LEVELS_PER_UNIT).astype(np.int8)
    values = np.full(len(terms), max(1, len(terms)) ** -0.5, np.float32)
    vector = (quantised / LEVELS_PER_UNIT).astype(np.float32)
    text_vector = np.zeros(VECTOR_SIZE * bool(len(terms)), np.uint16)
    if len(terms):
        pack_vector(np.random.default_rng(list(terms)).normal(size=DIMENSIONS), 1, text_vector)
    return Row(
        quantised,
        vector,
        np.array([(term, 1, 0, 0) for term in terms], TERM),
        values,
        np.array(terms, np.int32) + 1,
        np.array(numbers, np.float32),
        text_vector,
    )


class Alone:
    """It runs as the generalist or the context if it can, else as a concept."""

    def __init__(self, name, features=1, classes=2, terms=0):
        self.kind = MEMBERS[name]
        priors = self.kind.priors()
        self.ensemble = 0 if priors.generalist or priors.context else 1
        self.progress, self.labels = np.zeros(2, PROGRESS), np.zeros(ROWS, np.uint16)
        self.quantised, self.averages = np.zeros((ROWS, 0), np.int8), np.zeros((0, 2), np.float32)
        self.examples = Examples.create(0)
        self.examples.counts["count"] = 10 * REPLAY_ROWS  # so that none is kept in full
        self.member = self.kind.create()
        self.grow(features, classes, terms)
        if hasattr(self.member, "with_new_ensemble"):
            for ensemble in range(2):
                self.member = self.member.with_new_ensemble(ensemble, self.progress[ensemble])

    def grow(self, features, classes, terms):
        known, self.classes = self.quantised.shape[1], classes
        self.quantised = np.pad(self.quantised, ((0, 0), (0, features - known)))
        self.averages = np.pad(self.averages, ((0, features - known), (0, 0)))
        self.member = self.member.reserved(
            Sizes(classes, terms + 1, features, ROWS, Shape(features, terms, 1, classes, 0, True))
        )
        self.scratch = scratch_for(3, features, Shape(features, terms, 1, classes))
        if known and hasattr(self.member, "follow_scaler"):
            self.member.follow_scaler(np.zeros(features, RESCALING), known, self.progress)

    def restore(self):
        self.member = load(unpack(pack(dump(self.member))), self.kind.create())

    def predict(self, row, earlier=None):
        """`earlier` are the logits of a member before this one."""
        self.trend = np.zeros(TREND_PARTS * len(row.quantised), np.int8)
        self.novelty = update_trend(self.averages, row.quantised, self.trend)
        table, logits = np.zeros((3, self.classes), np.float32), np.zeros(self.classes, np.float32)
        table[0] = 0 if earlier is None else earlier
        query = Query(self.ensemble, row, self.trend, self.novelty, BLEND, table, self.scratch)
        compiled(self.kind.predict_logits)(self.member, query, logits)
        return logits

    def learn(self, row, label, rate=0.5):
        """The label of the row that was predicted last."""
        progress = self.progress[self.ensemble]
        self.quantised[progress["learned"]], self.labels[progress["learned"]] = row.quantised, label
        progress["learned"] += 1
        numbers, log_priors = np.zeros(ROWS, np.int64), np.zeros(self.classes, np.float32)
        replay = ReplayBuffer(progress, self.quantised, self.labels, numbers, log_priors)
        update = Update(self.ensemble, row, self.trend, label, self.classes, rate, replay, self.examples, self.scratch)
        before = [array.copy() for array in row]
        compiled(self.kind.learn)(self.member, update)
        assert all(map(np.array_equal, row, before, strict=False))
