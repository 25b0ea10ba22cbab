"""The leaf-shift strategy between rare events: serving, watching the leaves, and gathering answers."""

from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array, Record, inline_kernel, kernel, record
from stream_app.core.instance_records import TRAINING
from stream_app.core.state.layout import (
    RecordArray,
    stored,
)
from stream_app.core.steps import PREDICT, StepBatch, ask_about
from stream_app.strategies.labelling.even import ask_evenly
from stream_app.strategies.papers.detectors.leaf_statistic import LeafStatistic, is_rising, observe_leaf
from stream_app.strategies.papers.learners.decision_tree import NO_LEAF, DecisionTree, leaf_of, serve_leaf
from stream_app.strategies.row_log import RowLog, append, correct_label, has_room, note_label

COLLECTING, WATCHING, DELAYING = range(3)
NO_ALARM = -1

# A round is the gathering of one training set.
ROUND = record(
    concept=np.int64,
    trainings=np.int64,
    phase=np.int64,
    countdown=np.int64,  # instances until the delay or the patience ends
    is_overdue=np.bool_,
    began_position=np.int64,  # where the trend that led to it began, or NO_ALARM
    first_position=np.int64,  # labels of earlier instances are not for it
    unrequested=np.int64,  # requests that it has yet to make
    missing=np.int64,  # labels that it still has room for
    gathered=np.int64,
    fit_at=np.int64,  # the number gathered at which to fit a tree
)


@stored(
    tree=DecisionTree,
    statistic=LeafStatistic,
    rounds=RecordArray(
        ROUND,
        "concept trainings phase countdown is_overdue began_position first_position unrequested "
        "missing gathered fit_at",
        1,
    ),
    recent=RowLog,
    labelled=RowLog,
)
class LeafShiftArrays(NamedTuple):
    tree: DecisionTree
    statistic: LeafStatistic
    rounds: Array  # the present one
    recent: RowLog  # the latest instances
    labelled: RowLog  # what this round and earlier ones gathered


@kernel
def run_steps(batch: StepBatch, start: int, stop: int, arrays: LeafShiftArrays) -> tuple[int, bool]:
    """Returns the next step to run, and whether the last one needs a decision. Stops early for that, or for room."""
    for index in range(start, stop):
        step = batch.steps[index]
        if not (has_room(arrays.recent, step) if step.kind == PREDICT else has_room(arrays.labelled, step)):
            return index, False
        if _answer(batch, index, arrays) if step.kind == PREDICT else _gather(batch, step, arrays):
            return index + 1, True
    return stop, False


@inline_kernel
def _answer(batch: StepBatch, index: int, arrays: LeafShiftArrays) -> bool:
    step, present = batch.steps[index], arrays.rounds[0]
    leaf = leaf_of(arrays.tree, batch, step)
    serve_leaf(arrays.tree, leaf, batch, index, present.concept)
    append(arrays.recent, batch, step, False)
    if leaf != NO_LEAF:
        step.indicators[0], step.indicators[1] = observe_leaf(arrays.statistic, leaf)
    if present.unrequested > 0 and ask_evenly(batch, index):
        present.unrequested -= 1
    if present.phase == WATCHING:
        # While a budget holds requests back, an alarm could bring no more labels and would discard those that came.
        if present.unrequested > 0:
            return False
        if len(arrays.tree.sizes) > 1:
            return is_rising(arrays.statistic)
    present.countdown -= 1
    return present.countdown <= 0


@inline_kernel
def _gather(batch: StepBatch, step: Record, arrays: LeafShiftArrays) -> bool:
    present = arrays.rounds[0]
    note_label(arrays.recent, step)
    if step.is_correction:
        correct_label(arrays.labelled, step)
        return False
    if present.missing == 0 or step.position < present.first_position:
        return False
    append(arrays.labelled, batch, step, False)
    present.gathered += 1
    present.missing -= 1
    return present.gathered >= present.fit_at


@kernel
def request_past(batch: StepBatch, index: int, slots: Array, is_granted: Array) -> None:
    """Newest first, as those are likeliest to be of the new concept when the budget cannot cover all."""
    for at in range(len(slots) - 1, -1, -1):
        is_granted[at] = slots[at] >= 0 and ask_about(batch, index, slots[at], TRAINING)
