"""How a committee learns a label: once from the example itself, and again from a few of its earlier ones."""

import math

import numpy as np

from stream_app.compiled import Record
from stream_app.compiled.chance import below
from stream_app.compiled.whole_program import part
from stream_app.learners.arithmetic import to_residuals
from stream_app.learners.committee import BAYES, FOREST, GENERALIST, LINEAR, NETWORK, Committees, has
from stream_app.learners.complement_bayes import count_terms
from stream_app.learners.examples import Examples, entry_of, oldest_in_full, recall
from stream_app.learners.forest import TREES, find_leaves
from stream_app.learners.linear import add_term_scores, score_point, step_point, step_terms
from stream_app.learners.network import shrink, step_network
from stream_app.learners.points import decode
from stream_app.learners.scratch import KEPT_EXAMPLES, Scratch
from stream_app.learners.tree_growing import Tree, add_example, grow_tree

LINEAR_RATE = 0.5
SLOWING_LABELS = 200.0
GENERALIST_PACE = 0.2
CONCEPT_PACE = 0.1
GENERALIST_REPLAYS = 1
CONCEPT_REPLAYS = 4
YOUNG_REPLAYS = 3
YOUNG_LABELS = 1000
LINEAR_REPLAYS = 1
LINEAR_SPAN = 1024
GENERALIST_SPAN = 1024
GENERALIST_REGROWTH = 4
CONCEPT_REGROWTH = 4
WEIGHT_DECAY = 0.15
SHRINK_EVERY = 32


@part
def _earlier_row(progress: Record, span: int) -> int:
    return (progress.learned - 1 - below(progress, min(progress.learned, span))) % KEPT_EXAMPLES


@part
def _train_network(committees: Committees, seat: int, row: int, classes: int, pace: float, scratch: Scratch) -> None:
    progress, inner, outer = committees.progress[seat], committees.inner[seat], committees.outer[seat]
    point, scores = scratch.point[: len(inner)], scratch.scores[0, :classes]
    replays, span = (GENERALIST_REPLAYS, GENERALIST_SPAN) if seat == GENERALIST else (CONCEPT_REPLAYS, KEPT_EXAMPLES)
    turns = 1 + replays + YOUNG_REPLAYS * (progress.learned < YOUNG_LABELS)
    for _ in range(turns):
        decode(committees.codes[seat, row], point)
        step_network(inner, outer, point, np.int64(committees.labels[seat, row]), pace, scratch.layers, scores)
        row = _earlier_row(progress, span)
    if progress.learned % SHRINK_EVERY == 0:
        decay = SHRINK_EVERY * WEIGHT_DECAY * pace * (1 + replays) / min(progress.learned + 200, KEPT_EXAMPLES)
        shrink(inner, outer[:classes], np.float32(1 - decay))


@part
def _train_forest(committees: Committees, seat: int, row: int, scratch: Scratch) -> None:
    progress, codes, labels = committees.progress[seat], committees.codes[seat], committees.labels[seat]
    find_leaves(committees.nodes[seat], codes[row], scratch.found)
    for at in range(TREES):
        tree = Tree(committees.nodes[seat, at], committees.leaves[seat, at], codes, labels)
        if at == progress.next_tree and progress.learned >= progress.tree_due:
            progress.splits[at] = grow_tree(tree, progress.learned, seat == GENERALIST, scratch.bench, progress)
        else:
            progress.splits[at] = add_example(
                tree, progress.splits[at], scratch.found[at], row, scratch.bench, progress
            )
    if progress.learned >= progress.tree_due:
        regrowth = GENERALIST_REGROWTH if seat == GENERALIST else CONCEPT_REGROWTH
        progress.tree_due = (
            progress.learned
            + 1
            + min(progress.learned, KEPT_EXAMPLES) // (regrowth * (1 + 2 * (progress.learned < YOUNG_LABELS)))
        )
        progress.next_tree = (progress.next_tree + 1) % TREES


@part
def learn(committees: Committees, seat: int, examples: Examples, number: int, classes: int, scratch: Scratch) -> None:
    """Learn an example that is still kept in full."""
    progress, axes, label = committees.progress[seat], len(examples.axes), entry_of(examples, number).label
    row = progress.learned % KEPT_EXAMPLES
    progress.learned += 1
    slowest = GENERALIST_PACE if seat == GENERALIST else CONCEPT_PACE
    pace = max(slowest, 1 / math.sqrt(1 + progress.learned / SLOWING_LABELS))

    committees.labels[seat, row], committees.numbers[seat, row] = label, number
    linear, tables = committees.linear[seat], committees.tables[seat]
    point, scores = scratch.point[:axes], scratch.scores[0, :classes]
    for turn in range(1 + LINEAR_REPLAYS):
        terms = recall(examples, number, scratch)
        if turn == 0:
            for axis in range(axes):
                committees.codes[seat, row, axis] = scratch.code[axis]
            if has(progress, BAYES):
                count_terms(tables, committees.totals[seat], terms, scratch.strengths, label)
        score_point(linear, point, scores)
        add_term_scores(tables, terms, scratch.strengths, scores)
        to_residuals(scores, np.int64(entry_of(examples, number).label))
        step_point(linear, point, scores, LINEAR_RATE * pace)
        step_terms(tables, terms, scratch.strengths, scores)
        number = committees.numbers[seat, _earlier_row(progress, LINEAR_SPAN)]
        if number < oldest_in_full(examples) or not has(progress, LINEAR):
            break
    if axes > 1 and has(progress, NETWORK):
        _train_network(committees, seat, row, classes, pace, scratch)
    if axes > 1 and has(progress, FOREST):
        _train_forest(committees, seat, row, scratch)


@part
def correct(committees: Committees, examples: Examples, step: Record) -> None:
    """Replace a label wherever its example is still kept, so that the wrong one is not learned again."""
    for number in range(oldest_in_full(examples), examples.tally[0].count):
        if entry_of(examples, number).position == step.position:
            entry_of(examples, number).label = step.label
            for seat in range(len(committees.progress)):
                for row in range(min(committees.progress[seat].learned, KEPT_EXAMPLES)):
                    if committees.numbers[seat, row] == number:
                        committees.labels[seat, row] = step.label
