"""The leaf-shift strategy between rare events: serving, watching the leaves, and gathering answers."""

from typing import NamedTuple

import numpy as np

from stream_app.compiled import Array, Record, inline_kernel, kernel, record
from stream_app.detectors.leaf_statistic import LeafStatistic, is_rising, observe_leaf
from stream_app.labelling.sampling import ask_evenly
from stream_app.learners.decision_tree import NO_LEAF, DecisionTree, leaf_of, serve_leaf
from stream_app.memory.row_log import RowLog, append, correct_label, has_room, note_label
from stream_app.memory.tickets import NO_CLASS, TRAINING
from stream_app.strategies.work import PREDICT, Work, ask_about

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


class Parts(NamedTuple):
    tree: DecisionTree
    statistic: LeafStatistic
    rounds: Array  # the present one
    recent: RowLog  # the latest instances
    labelled: RowLog  # what this round and earlier ones gathered


@kernel
def run_steps(work: Work, start: int, stop: int, parts: Parts) -> tuple[int, bool]:
    """Returns the next step to run, and whether the last one needs a decision. Stops early for that, or for room."""
    for index in range(start, stop):
        step = work.steps[index]
        if not (has_room(parts.recent, step) if step.kind == PREDICT else has_room(parts.labelled, step)):
            return index, False
        if _answer(work, index, parts) if step.kind == PREDICT else _gather(work, step, parts):
            return index + 1, True
    return stop, False


@inline_kernel
def _answer(work: Work, index: int, parts: Parts) -> bool:
    step, present = work.steps[index], parts.rounds[0]
    leaf = leaf_of(parts.tree, work, step)
    serve_leaf(parts.tree, leaf, work, index, present.concept)
    append(parts.recent, work, step, False)
    if leaf != NO_LEAF:
        step.leaf_distance, step.expected_loss = observe_leaf(parts.statistic, leaf)
    if present.unrequested > 0 and ask_evenly(work, index):
        present.unrequested -= 1
    if present.phase == WATCHING:
        # While a budget holds requests back, an alarm could bring no more labels and would discard those that came.
        if present.unrequested > 0:
            return False
        if len(parts.tree.sizes) > 1:
            return is_rising(parts.statistic)
    present.countdown -= 1
    return present.countdown <= 0


@inline_kernel
def _gather(work: Work, step: Record, parts: Parts) -> bool:
    present = parts.rounds[0]
    note_label(parts.recent, step)
    if step.is_correction:
        correct_label(parts.labelled, step)
        return False
    if present.missing == 0 or step.position < present.first_position:
        return False
    append(parts.labelled, work, step, False)
    present.gathered += 1
    present.missing -= 1
    return present.gathered >= present.fit_at


@kernel
def request_past(work: Work, index: int, entries: Array, is_granted: Array) -> None:
    """Newest first, as those are likeliest to be of the new concept when the budget cannot cover all."""
    for at in range(len(entries) - 1, -1, -1):
        entry = entries[at]
        is_granted[at] = entry.label == NO_CLASS and ask_about(work, index, entry.slot, entry.position, TRAINING)
