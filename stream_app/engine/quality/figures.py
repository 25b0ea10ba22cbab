"""Accuracy, kappa, precision and recall of the predictions that were served."""

from typing import Any

import numpy as np

from stream_app.core.compiled import Array, grown
from stream_app.engine.models.directory import Directory
from stream_app.engine.quality.scoring import (
    CARRIED,
    CHOSEN,
    CLASS_HITS,
    DELAY_EDGES,
    HITS,
    ORDINARY,
    OWN,
    SERVING,
    SOURCES,
    STRATA,
    WINDOWS,
    Scores,
)

# Labels count as selective once chosen instances get them this many times as often as others do.
SELECTIVE_RATIO, SELECTIVE_AFTER = 1.5, 10


def new_scores() -> Scores:
    return Scores(
        serving=np.zeros(0, SERVING),
        hits=np.zeros((0, SOURCES, STRATA), HITS),
        windows=np.zeros((0, WINDOWS, SOURCES, STRATA), HITS),
        window_starts=np.zeros((0, WINDOWS), np.int64),
        classes=np.zeros((0, SOURCES, STRATA), CLASS_HITS),
        delays=np.zeros(len(DELAY_EDGES) + 2, np.int64),
    )


def with_room(scores: Scores, directory: Directory) -> Scores:
    if len(scores.serving) >= len(directory.models) and len(scores.classes) >= len(directory.codes):
        return scores
    *by_model, classes, delays = scores
    by_model = [grown(array, len(directory.models)) for array in by_model]
    return Scores(*by_model, grown(classes, len(directory.codes)), delays)  # type: ignore[call-arg]


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole > 0 else None


def _weights(labelled: Array, chosen_share: float) -> Array:
    """What a label of each stratum counts for. Requested labels lean to hard instances, and must not skew quality."""
    shares = np.zeros(STRATA)
    shares[ORDINARY], shares[CHOSEN] = 1 - chosen_share, chosen_share
    is_selective = labelled[CHOSEN] * shares[ORDINARY] > SELECTIVE_RATIO * labelled[ORDINARY] * shares[CHOSEN]
    if not is_selective or labelled[CHOSEN] < SELECTIVE_AFTER:
        return np.ones(STRATA)
    return shares / labelled if labelled[ORDINARY] > 0 else np.zeros(STRATA)


def _of_source(scores: Scores, model: int, source: int, classes: dict[int, str]) -> dict[str, Any]:
    serving, hits = scores.serving[model], scores.hits[model, source]
    weights = _weights(hits["labelled"], serving["predictions"][CHOSEN] / max(1, serving["predictions"].sum()))
    counts = scores.classes[list(classes), source]
    labelled, served, right = (counts[name] @ weights for name in ("labelled", "served", "right"))
    accuracy, by_chance = _ratio(right.sum(), labelled.sum()), _ratio(labelled @ served, labelled.sum() ** 2)
    recent_labelled, recent_right = (scores.windows[model, :, source][name].sum(0) for name in ("labelled", "right"))
    recent_weights = _weights(recent_labelled, serving["recent_chosen"])
    return {
        "labelled": int(hits["labelled"].sum()),
        "right": int(hits["right"].sum()),
        "selective": bool((weights != 1).any()),
        "accuracy": accuracy,
        "kappa": None if accuracy is None or by_chance is None else _ratio(accuracy - by_chance, 1 - by_chance),
        "recent_labelled": int(recent_labelled.sum()),
        "recent_accuracy": _ratio(recent_right @ recent_weights, recent_labelled @ recent_weights),
        "classes": {
            name: {
                **{count: int(counts[count][at].sum()) for count in ("labelled", "served", "right")},
                "precision": _ratio(right[at], served[at]),
                "recall": _ratio(right[at], labelled[at]),
            }
            for at, name in enumerate(classes.values())
        },
    }


def quality_of(scores: Scores, model: int, classes: dict[int, str]) -> dict[str, Any]:
    """`classes` names the model's codes. What cannot be known yet is None."""
    serving = scores.serving[model]
    has_carried = scores.hits[model, CARRIED]["labelled"].any()
    return {
        "coverage": _ratio(scores.hits[model, OWN]["labelled"].sum(), serving["predictions"].sum()),
        "estimated_accuracy": float(serving["recent_confidence"]) if serving["confident"] else None,
        "served": _of_source(scores, model, OWN, classes),
        "carried": _of_source(scores, model, CARRIED, classes) if has_carried else None,
    }
