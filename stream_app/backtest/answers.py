"""A chunk's served and carried predictions, with the file's numbers for classes."""

import numpy as np

from stream_app.backtest.scorecard import Answers
from stream_app.core.compiled import Array
from stream_app.engine.outputs import Predictions
from stream_app.events.batch import DENIED, Carried
from stream_app.events.columns import NO_NAME, take_runs


def served_answers(predictions: Predictions, numbers: Array) -> Answers:
    """`numbers` turns the Engine's codes, and NO_NAME, into the file's."""
    rows, ranks = np.nonzero(np.arange(predictions.codes.shape[1]) < predictions.table["ranked"][:, None])
    codes, probabilities = numbers[predictions.codes[rows, ranks]], predictions.probabilities[rows, ranks]
    return Answers.of(numbers[predictions.table["served"]], rows, codes, probabilities)


def carried_answers(
    carried: Carried, labels: Array, classes: Array, predictions: Predictions, truths: Array, is_binary: bool
) -> Answers:
    """`labels` and `classes` are the file's numbers for those of `carried`, by row of its table and by probability."""
    table_rows = predictions.events["row"][predictions.event]
    labels, is_denied = labels[table_rows], carried.kinds[table_rows] == DENIED
    starts, places = take_runs(carried.starts, table_rows)
    rows = np.repeat(np.arange(len(labels)), np.diff(starts))
    codes, probabilities = classes[places], carried.probabilities[places].astype(np.float64)

    # The Engine has settled the label's own probability where it is not listed, as for a bare score.
    confidences = predictions.table["carried_confidence"].astype(np.float64)
    is_unlisted = ~np.isnan(confidences)
    is_unlisted[rows[codes == labels[rows]]] = False
    parts = [(rows, codes, probabilities), (np.flatnonzero(is_unlisted), labels[is_unlisted], confidences[is_unlisted])]
    rows, codes, probabilities = map(np.concatenate, zip(*parts, strict=True))
    if is_binary:
        is_alone = np.bincount(rows, minlength=len(labels))[rows] == 1
        parts.append((rows[is_alone], 1 - codes[is_alone], 1 - probabilities[is_alone]))
        rows, codes, probabilities = map(np.concatenate, zip(*parts, strict=True))
    # A prediction of any class but one is right whenever that one is not the label.
    others = 1 - labels if is_binary else np.where(truths == labels, NO_NAME, truths)
    order = np.argsort(rows, kind="stable")
    return Answers.of(np.where(is_denied, others, labels), rows[order], codes[order], probabilities[order])
