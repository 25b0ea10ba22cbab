"""How a committee learns a label: once from the example itself, and again from a few of its earlier ones."""

import math

import numpy as np

from stream_app.core.compiled import Array, Record
from stream_app.core.compiled.rng import below
from stream_app.core.compiled.whole_program import part
from stream_app.core.steps import terms_of
from stream_app.strategies.adaptive.arithmetic import add_scaled, to_residuals
from stream_app.strategies.adaptive.ensembles import BAYES, FOREST, GENERALIST, LINEAR, NETWORK, Committees, has
from stream_app.strategies.adaptive.examples import KEPT_IN_FULL, Examples, entry_of, oldest_in_full, recall
from stream_app.strategies.adaptive.inputs.quantising import decode
from stream_app.strategies.adaptive.members.bayes import count_terms
from stream_app.strategies.adaptive.members.forest import find_leaves, trees_for
from stream_app.strategies.adaptive.members.linear import add_term_scores, score_point, step_point, step_terms
from stream_app.strategies.adaptive.members.network import shrink, step_network
from stream_app.strategies.adaptive.scratch import KEPT_EXAMPLES, Scratch
from stream_app.strategies.adaptive.trees.growing import Tree, add_example, grow_tree
from stream_app.strategies.adaptive.trees.splitting import MOST_BINS

SLOWING_LABELS = 200
GENERALIST_PACE, CONCEPT_PACE = 0.2, 0.1  # the slowest that each learns
YOUNG_LABELS = 1000
YOUNG_REPLAYS, CONCEPT_REPLAYS = 3, 2
MOST_EXTRA_EFFORT = 16
WEIGHT_DECAY, SHRINK_EVERY = 0.15, 32
REGROWTH = 0.5  # how often each tree is regrown while the examples are replaced once
COARSE_BINS = 3
OFFSETS_EVERY = 16


@part
def _earlier_row(progress: Record, span: int) -> int:
    return (progress.learned - 1 - below(progress, min(progress.learned, span))) % KEPT_EXAMPLES


@part
def _extra_effort(seat: int, classes: int) -> int:
    """More classes mean more weights for each label to train."""
    return min(MOST_EXTRA_EFFORT, max(0, classes - 2) // 2) if seat == GENERALIST else 0


@part
def _train_linear(
    committees: Committees, seat: int, examples: Examples, terms: Array, classes: int, pace: float, scratch: Scratch
) -> None:
    progress, linear, tables = committees.progress[seat], committees.linear[seat], committees.tables[seat]
    point, scores = scratch.point[: linear.shape[1]], scratch.scores[:classes]
    row, has_terms = (progress.learned - 1) % KEPT_EXAMPLES, len(terms) > 0
    for turn in range(2 if has_terms else 1 + (seat == GENERALIST) + _extra_effort(seat, classes)):
        if turn > 0:
            # Codes hold no terms, so a row that has some can come only from the examples that are kept in full.
            row = _earlier_row(progress, KEPT_IN_FULL if has_terms else KEPT_EXAMPLES)
            if not has_terms:
                decode(committees.codes[seat, row], point)
            elif committees.numbers[seat, row] >= oldest_in_full(examples):
                terms = recall(examples, committees.numbers[seat, row], scratch)
            else:
                return
        score_point(linear, point, scores)
        add_term_scores(tables, terms, scratch.strengths, scores)
        add_scaled(scores, committees.offsets[seat, 0], np.float32(1))
        to_residuals(scores, int(committees.labels[seat, row]))
        step_point(linear, point, scores, pace)
        step_terms(tables, terms, scratch.strengths, scores)


@part
def _train_network(committees: Committees, seat: int, classes: int, pace: float, scratch: Scratch) -> None:
    progress, inner, outer = committees.progress[seat], committees.inner[seat], committees.outer[seat]
    point, scores, offsets = scratch.point[: len(inner)], scratch.scores[:classes], committees.offsets[seat, 0]
    turns = 1 + _extra_effort(seat, classes)
    if seat != GENERALIST:
        turns += CONCEPT_REPLAYS * (2 if progress.learned < KEPT_EXAMPLES else 1)
    row = (progress.learned - 1) % KEPT_EXAMPLES
    for _ in range(turns + YOUNG_REPLAYS * (progress.learned < YOUNG_LABELS)):
        decode(committees.codes[seat, row], point)
        step_network(inner, outer, point, int(committees.labels[seat, row]), pace, offsets, scratch.layers, scores)
        row = _earlier_row(progress, KEPT_EXAMPLES)
    if progress.learned % SHRINK_EVERY == 0:
        decay = SHRINK_EVERY * WEIGHT_DECAY * pace * turns / min(progress.learned + SLOWING_LABELS, KEPT_EXAMPLES)
        shrink(inner, outer[:classes], np.float32(1 - decay))


@part
def _train_forest(committees: Committees, seat: int, classes: int, scratch: Scratch) -> None:
    """Every tree takes the example, and now and then one is regrown."""
    progress, codes, labels = committees.progress[seat], committees.codes[seat], committees.labels[seat]
    row, trees = (progress.learned - 1) % KEPT_EXAMPLES, trees_for(classes)
    # The generalist's cuts are coarse, or random where there are two classes, so that it errs unlike the concepts.
    bins = MOST_BINS if seat != GENERALIST else COARSE_BINS if classes > 2 else 0
    is_due = progress.learned >= progress.tree_due
    find_leaves(committees.nodes[seat], codes[row], scratch.found[: progress.trees])
    for at in range(trees):
        tree, splits = Tree(committees.nodes[seat, at], committees.leaves[seat, at], codes, labels), progress.splits
        if at >= progress.trees or (is_due and at == progress.next_tree):
            splits[at] = grow_tree(tree, progress.learned, bins, scratch.bench, progress)
        else:
            splits[at] = add_example(tree, splits[at], scratch.found[at], row, scratch.bench, progress)
    progress.trees = trees
    if is_due:
        haste = (REGROWTH + _extra_effort(seat, classes) / 3) * (2 if progress.learned < YOUNG_LABELS else 1)
        progress.tree_due = progress.learned + 1 + min(progress.learned, KEPT_EXAMPLES) // (haste * trees)
        progress.next_tree = (progress.next_tree + 1) % trees


@part
def _note_class(offsets: Array, label: int, classes: int, learned: int) -> None:
    """Training adds each class's log share to its score, so that the members need not learn which was common."""
    rate = np.float32(1 / min(learned, KEPT_EXAMPLES // 2))
    for other in range(classes):
        offsets[1, other] += rate * (np.float32(other == label) - offsets[1, other]) + np.float32(1e-12)
        if learned % OFFSETS_EVERY == 0:
            offsets[0, other] = math.log(classes * offsets[1, other] + 0.1)


@part
def learn(committees: Committees, seat: int, examples: Examples, number: int, classes: int, scratch: Scratch) -> None:
    """Learn the example in hand, which is still kept in full."""
    progress, axes, entry = committees.progress[seat], len(examples.axes), entry_of(examples, number)
    row, terms = progress.learned % KEPT_EXAMPLES, terms_of(examples.log, entry)
    progress.learned += 1
    committees.labels[seat, row], committees.numbers[seat, row] = entry.label, number
    for axis in range(axes):
        committees.codes[seat, row, axis] = scratch.code[axis]
    if seat == GENERALIST:
        _note_class(committees.offsets[seat], entry.label, classes, progress.learned)
    elif has(progress, BAYES):
        count_terms(committees.tables[seat], committees.totals[seat], terms, scratch.strengths, entry.label)

    slowest = GENERALIST_PACE if seat == GENERALIST else CONCEPT_PACE
    pace = max(slowest, 1 / math.sqrt(1 + progress.learned / SLOWING_LABELS))
    if has(progress, LINEAR):
        _train_linear(committees, seat, examples, terms, classes, pace, scratch)
    if axes > 1 and has(progress, NETWORK):
        _train_network(committees, seat, classes, pace, scratch)
    if axes > 1 and has(progress, FOREST):
        _train_forest(committees, seat, classes, scratch)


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
