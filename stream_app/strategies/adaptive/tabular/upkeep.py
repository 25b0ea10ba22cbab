"""What Python does when the tabular stage's kernel stops: it makes room, or has a tree fitted."""

import numpy as np

from stream_app.core.compiled import Array
from stream_app.core.compiled.kernels import unchecked
from stream_app.core.steps import PREDICT, StepBatch
from stream_app.strategies.adaptive.tabular.histories import DEVIATION, HISTORY_LEVELS, MISSING, TRACKED_NUMBERS
from stream_app.strategies.adaptive.tabular.rows import FIRST_HISTORY, FIRST_NUMBER
from stream_app.strategies.adaptive.tabular.split_search import tree_workspace
from stream_app.strategies.adaptive.tabular.stage import Tabular
from stream_app.strategies.adaptive.tabular.steps import NEEDS_HISTORIES, NEEDS_TREE, NEEDS_VECTORS, NEW_FIELD
from stream_app.strategies.adaptive.tabular.tree_fitting import fit_tree

FIRST_REVIEW = 16  # trees, before the tracked numbers are first chosen
TRACKING_MARGIN = 2.0  # how much more another number must gain to be tracked instead, as a change loses the averages


def provided(tabular: Tabular, need: int, batch: StepBatch, index: int, features: Array) -> Tabular:
    """With what step `index` needs."""
    if need == NEEDS_HISTORIES:
        return tabular._replace(histories=tabular.histories.with_room())
    if need == NEEDS_VECTORS:
        return tabular.with_vectors()
    if need != NEEDS_TREE:
        return tabular.with_columns(batch.steps[index], need - NEW_FIELD, features)
    fitted, (classes, rows) = tabular.trees.progress.item()[0] + 1, tabular.reservoir.margins.shape
    if fitted > len(tabular.trees.splits):
        tabular = tabular._replace(trees=tabular.trees.reserved(len(tabular.reservoir.numbers), classes))
    workspace = tree_workspace(1 << max(8, classes.bit_length()), 1 << max(17, (classes * rows).bit_length()))
    unchecked(fit_tree)(tabular.trees, tabular.reservoir, workspace)
    if fitted >= FIRST_REVIEW and fitted.bit_count() == 1:
        step = batch.steps[index]
        _track_best_numbers(tabular, int(step["seen"]) - (step["kind"] == PREDICT))
    return tabular


def _track_best_numbers(tabular: Tabular, position: int) -> None:
    """Histories average the numbers that the trees gain most from."""
    gains, tracked = tabular.trees.gains[FIRST_NUMBER:], tabular.histories.totals["tracked"][0]
    for _ in range(TRACKED_NUMBERS if len(gains) > TRACKED_NUMBERS and len(tabular.fields) else 0):
        others, at = np.setdiff1d(np.arange(len(gains)), tracked), int(gains[tracked].argmin())
        best = int(others[gains[others].argmax()])
        if gains[best] > TRACKING_MARGIN * gains[tracked[at]]:
            tabular.histories.track(at, best, position)
            tabular.reservoir.levels[FIRST_HISTORY + DEVIATION + at :: HISTORY_LEVELS] = MISSING
