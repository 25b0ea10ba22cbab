"""Layer 1: committees of a linear model, a network, a forest and naive Bayes, seated side by side in the same arrays.

Each keeps its latest examples as codes, to go over them again. At seat 0 is the generalist, which learns every
label and is never reset. It has no naive Bayes, which could not forget. Every other seat is a concept's.
"""

from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array, Record, grown, record
from stream_app.core.compiled.arrays import resized, with_blank_row
from stream_app.core.compiled.whole_program import part, whole
from stream_app.core.rows import Shape
from stream_app.core.steps import numbers_of, terms_of
from stream_app.strategies.adaptive.arithmetic import clear
from stream_app.strategies.adaptive.blend import level
from stream_app.strategies.adaptive.examples import Examples, entry_of, oldest_in_full
from stream_app.strategies.adaptive.inputs.quantising import encode
from stream_app.strategies.adaptive.inputs.scaler import recoded
from stream_app.strategies.adaptive.members.bayes import score_terms
from stream_app.strategies.adaptive.members.forest import LEAF, MOST_TREES, NODE, find_leaves, score_leaves, trees_for
from stream_app.strategies.adaptive.members.linear import TERM_ROWS, add_term_scores, score_point
from stream_app.strategies.adaptive.members.network import UNITS, randomise, score_network
from stream_app.strategies.adaptive.scratch import KEPT_EXAMPLES, Scratch
from stream_app.strategies.adaptive.trees.growing import leaves_for

GENERALIST = 0
LINEAR, NETWORK, FOREST, BAYES = range(4)
MEMBERS, GENERALIST_MEMBERS = 4, 3

PROGRESS = record(
    chance=np.uint64,
    learned=np.int64,  # its example n is in row n % KEPT_EXAMPLES
    tree_due=np.int64,  # the value of `learned` at which the next tree is regrown
    trees=np.int32,
    next_tree=np.int32,
    absent=np.int32,  # a bit for each member that is left out
    splits=(np.int16, MOST_TREES),
)


class Committees(NamedTuple):
    """The first axis of each array is the seat."""

    progress: Array
    codes: Array  # [row, axis]
    labels: Array  # [row]
    numbers: Array  # [row]: its number among all the model's examples
    linear: Array  # [class, axis]
    tables: Array  # [term, TERM_ROWS, class]
    totals: Array  # [class]: the sum of the terms' counts
    offsets: Array  # [2, class]: what training adds to each score, and the share that it comes from
    inner: Array  # [axis, unit]
    outer: Array  # [class, unit]
    nodes: Array  # [tree, node]
    leaves: Array  # [tree, leaf]

    @classmethod
    def create(cls, seats: int) -> "Committees":
        return cls(
            progress=np.zeros(seats, PROGRESS),
            codes=np.zeros((seats, 2, 1), np.int8),
            labels=np.zeros((seats, 2), np.uint16),
            numbers=np.zeros((seats, 2), np.int64),
            linear=np.zeros((seats, 0, 1), np.float32),
            tables=np.zeros((seats, 0, TERM_ROWS, 0), np.float32),
            totals=np.zeros((seats, 0), np.float32),
            offsets=np.zeros((seats, 2, 0), np.float32),
            inner=np.zeros((seats, 1, UNITS), np.float32),
            outer=np.zeros((seats, 0, UNITS), np.float32),
            nodes=np.zeros((seats, 0, 1), NODE),
            leaves=np.zeros((seats, 0, 1), LEAF),
        )

    def with_room(self, shape: Shape) -> "Committees":
        trees = max(self.nodes.shape[1], trees_for(shape.classes))
        return self._replace(
            linear=grown(self.linear, 0, shape.classes),
            tables=grown(self.tables, 0, shape.terms, 0, shape.classes),
            totals=grown(self.totals, 0, shape.classes),
            offsets=grown(self.offsets, 0, 0, shape.classes),
            outer=grown(self.outer, 0, shape.classes),
            nodes=resized(self.nodes, len(self.nodes), trees),
            leaves=resized(self.leaves, len(self.nodes), trees),
        )

    def fitted_to(self, examples: Examples, rescalings: Array) -> "Committees":
        """With the examples' axes, and with room for all that can come before their next survey."""
        seats, known_axes, _ = self.inner.shape
        axes, rows = (
            len(examples.axes),
            min(KEPT_EXAMPLES, max(self.labels.shape[1], int(examples.tally["survey_at"][0]))),
        )
        fitted = self._replace(
            codes=resized(self.codes, seats, rows, axes),
            labels=resized(self.labels, seats, rows),
            numbers=resized(self.numbers, seats, rows),
            linear=resized(self.linear, *self.linear.shape[:2], axes),
            inner=resized(self.inner, seats, axes),
            nodes=resized(self.nodes, *self.nodes.shape[:2], 2 * leaves_for(rows) - 1),
            leaves=resized(self.leaves, *self.nodes.shape[:2], leaves_for(rows)),
        )
        if axes > known_axes or rescalings["is_changed"].any():
            _follow_axes(fitted, examples, rescalings, known_axes)
        return fitted

    def with_fresh(self, seat: int, seed: int, absent: int) -> "Committees":
        """With a committee that knows nothing at `seat`, which may be one past the last."""
        fresh = Committees(*(with_blank_row(array, seat) for array in self))
        fresh.progress["chance"][seat], fresh.progress["absent"][seat] = seed, absent
        randomise(fresh.inner[seat], 0, fresh.progress[seat])
        return fresh


@part
def _follow_scale(committees: Committees, seat: int, axis: int, rescaling: Record) -> None:
    """The weights are left to catch up: correcting them too gained nothing."""
    nodes = committees.nodes[seat]
    for tree in range(committees.progress[seat].trees):
        for node in nodes[tree, : 2 * committees.progress[seat].splits[tree] + 1]:
            if node.axis == axis:
                node.cut = recoded(rescaling, node.cut)
    for row in range(min(committees.progress[seat].learned, KEPT_EXAMPLES)):
        committees.codes[seat, row, axis] = recoded(rescaling, committees.codes[seat, row, axis])


@whole
def _follow_axes(committees: Committees, examples: Examples, rescalings: Array, known_axes: int) -> None:
    for seat, progress in enumerate(committees.progress):
        randomise(committees.inner[seat], known_axes, progress)
        for axis in range(known_axes):
            if rescalings[axis].is_changed:
                _follow_scale(committees, seat, axis, rescalings[axis])
        for row in range(min(progress.learned, KEPT_EXAMPLES)):
            if committees.numbers[seat, row] >= oldest_in_full(examples):
                entry = entry_of(examples, committees.numbers[seat, row])
                numbers, terms = numbers_of(examples.log, entry), terms_of(examples.log, entry)
                encode(examples.axes, examples.axis_of_term, numbers, terms, committees.codes[seat, row])


@part
def has(progress: Record, member: int) -> bool:
    return not progress.absent >> member & 1


@part
def opine(committees: Committees, seat: int, terms: Array, classes: int, scratch: Scratch, opinions: Array) -> None:
    """Each member's scores for the row in hand."""
    progress, axes = committees.progress[seat], committees.codes.shape[2]
    point = scratch.point[:axes]
    for member in range(GENERALIST_MEMBERS if seat == GENERALIST else MEMBERS):
        scores = opinions[member, :classes]
        clear(scores)
        if not has(progress, member):
            continue
        if member == LINEAR:
            score_point(committees.linear[seat], point, scores)
            add_term_scores(committees.tables[seat], terms, scratch.strengths, scores)
        elif member == BAYES and len(terms) > 0:
            score_terms(committees.tables[seat], committees.totals[seat], terms, scratch.strengths, scores)
        elif member == NETWORK and axes > 1:
            score_network(committees.inner[seat], committees.outer[seat], point, scratch.layers[0], scores)
        elif member == FOREST and axes > 1:
            find_leaves(committees.nodes[seat], scratch.code, scratch.found[: progress.trees])
            score_leaves(committees.nodes[seat], committees.leaves[seat], scratch.found[: progress.trees], scores)
        level(scores)
