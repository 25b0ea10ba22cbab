"""ROC AUC and average precision from the histograms of `class_windows`."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from stream_app.core.compiled import Array, Record
from stream_app.engine.quality.class_windows import EARLIER, NEGATIVE, POSITIVE, PREVIOUS

DOMINANT_SHARE = 0.8
PLACES_IN_A_BIN = ((np.arange(8) + 0.5) / 8 - 0.5)[:, None, None]


def ratio(part: Any, whole: Any) -> float | None:
    return float(part / whole) if whole > 0 else None


def histograms_since(classes: Array, totals: Record, first: int) -> tuple[Array, Array]:
    """The positives and the negatives by class and bin, from window `first` on."""
    counts = classes["histograms"][:, first:].sum(1, np.float64).clip(0)
    counts[:, NEGATIVE, 0] += (totals["ranked"] - classes["ranked_before"][:, first] - counts.sum((1, 2))).clip(0)
    return counts[:, POSITIVE], counts[:, NEGATIVE]


def _within_bins(counts: Array) -> tuple[Array, Array]:
    """The share of each bin at each of its places, and the share above that place.

    A bin's density is taken to be exponential, at the slope between its neighbours. Calling all of a wide bin ties
    would understate average precision by up to 0.03.
    """
    slopes = np.zeros_like(counts)
    logs = np.log1p(counts[:, 1:-1])  # the outer bins hold the probabilities 1 and 0, which are ties
    slopes[:, 2:-2] = (logs[:, 2:] - logs[:, :-2]) / 2
    shares = np.exp(PLACES_IN_A_BIN * slopes)
    shares /= shares.sum(0)
    return shares, shares.cumsum(0) - shares / 2


def areas(positives: Array, negatives: Array, are_ties: bool) -> tuple[Array, Array]:
    """ROC AUC and average precision by class; NaN without both kinds of label. `are_ties` is for narrow bins."""
    positives, negatives = positives[:, ::-1], negatives[:, ::-1]
    caught, false_alarms = positives.cumsum(1), negatives.cumsum(1)
    if are_ties:
        outranked_by = false_alarms - negatives / 2
        precisions = caught / np.maximum(caught + false_alarms, 1e-12)
    else:
        (shares, above), (_, negatives_above) = _within_bins(positives), _within_bins(negatives)
        above[..., [0, -1]] = 1
        higher = false_alarms - negatives + negatives_above * negatives
        outranked_by = (shares * higher).sum(0)
        higher[..., [0, -1]] = false_alarms[:, [0, -1]]
        itself = np.minimum(positives, 1)
        true = caught - positives + itself + above * (positives - itself)
        precisions = (shares * true / np.maximum(true + higher, 1e-12)).sum(0)
    all_positives, all_negatives = caught[:, -1], false_alarms[:, -1]
    scale = np.where(np.minimum(all_positives, all_negatives) > 1e-3, all_positives, np.nan)
    return 1 - (positives * outranked_by).sum(1) / scale / all_negatives, (positives * precisions).sum(1) / scale


def window_figures(classes: Array, totals: Record, are_ties: bool) -> list[dict[str, Any]]:
    """For each class: the ranking over all labels, and everything over recent ones."""
    figures: list[dict[str, Any]] = [{} for _ in classes]
    for prefix, first in (("", EARLIER), ("recent_", PREVIOUS)):
        columns = areas(*histograms_since(classes, totals, first), are_ties)
        for name, column in zip(("roc_auc", "average_precision"), columns, strict=True):
            for figure, value in zip(figures, column.tolist(), strict=True):
                figure[prefix + name] = None if value != value else value
    recent = (classes[name][:, PREVIOUS:].sum(1).clip(0).tolist() for name in ("labelled", "served", "right"))
    for figure, labelled, served, right in zip(figures, *recent, strict=True):
        figure["recent_labelled"], figure["recent_served"] = round(labelled), round(served)
        figure["recent_precision"] = ratio(min(right, served), served)
        figure["recent_recall"] = ratio(min(right, labelled), labelled)
    return figures


def rare_class(labels: Mapping[str, int], thresholds: Iterable[str]) -> str | None:
    """The class to judge by, where accuracy says little: one with a threshold, or the next after a dominant one."""
    largest = sorted((name for name in labels if labels[name]), key=labels.__getitem__, reverse=True)
    if len(largest) < 2:
        return None
    is_skewed = labels[largest[0]] >= DOMINANT_SHARE * sum(labels.values())
    return next((name for name in thresholds if name in largest), largest[1] if is_skewed else None)
