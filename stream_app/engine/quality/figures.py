"""The quality of the predictions that were served: overall, of late, and as estimated without labels."""

from typing import Any

import numpy as np

from stream_app.core.compiled import Array
from stream_app.engine.quality.ranking import ratio, window_figures
from stream_app.engine.quality.scores import CARRIED, CHOSEN, ORDINARY, OWN, Scores
from stream_app.engine.quality.scoring import chosen_weight


def _weights(labelled: Array, chosen_share: float) -> Array:
    """What a label of each stratum counts for."""
    return np.array([1, chosen_weight(labelled[ORDINARY], labelled[CHOSEN], chosen_share)])


def _of_source(scores: Scores, model: int, source: int, classes: dict[int, str]) -> dict[str, Any]:
    serving, hits, codes = scores.serving[model], scores.hits[model, source], list(classes)
    weights = _weights(hits["labelled"], serving["predictions"][CHOSEN] / max(1, serving["predictions"].sum()))
    counts = scores.classes[codes, source]
    labelled, served, right, null = (counts[name] @ weights for name in ("labelled", "served", "right", "null"))
    accuracy, by_chance = ratio(right.sum(), labelled.sum()), ratio(labelled @ served, labelled.sum() ** 2)
    recent = {name: scores.windows[model, :, source][name].sum(0) for name in ("labelled", "right", "ranked", "loss")}
    recent_weights = _weights(recent["labelled"], serving["recent_chosen"])
    windows = (scores.own_windows if source == OWN else scores.carried_windows)[codes]
    ranking = window_figures(windows, scores.totals[model, source], are_ties=False)
    sums = {name: counts[name].sum(1).tolist() for name in ("labelled", "served", "right", "null")}
    return {
        "labelled": int(hits["labelled"].sum()),
        "right": int(hits["right"].sum()),
        "null": sum(sums["null"]),
        "selective": bool(weights[CHOSEN] != 1),
        "accuracy": accuracy,
        "kappa": None if accuracy is None or by_chance is None else ratio(accuracy - by_chance, 1 - by_chance),
        "log_loss": ratio(max(0, hits["loss"] @ weights), hits["ranked"] @ weights),
        "recent_labelled": int(recent["labelled"].sum()),
        "recent_accuracy": ratio(recent["right"] @ recent_weights, recent["labelled"] @ recent_weights),
        "recent_log_loss": ratio(max(0, recent["loss"] @ recent_weights), recent["ranked"] @ recent_weights),
        "classes": {
            name: {
                **{count: column[at] for count, column in sums.items()},
                "precision": ratio(right[at], served[at]),
                "recall": ratio(right[at], labelled[at] - null[at]),
                **ranking[at],
            }
            for at, name in enumerate(classes.values())
        },
    }


def quality_of(scores: Scores, model: int, classes: dict[int, str]) -> dict[str, Any]:
    """`classes` names the model's codes. What cannot be known yet is None."""
    serving, estimates = scores.serving[model], scores.estimates[list(classes)][["served", "right", "expected"]]
    has_carried = scores.hits[model, CARRIED]["labelled"].any()
    return {
        "coverage": ratio(scores.hits[model, OWN]["labelled"].sum(), serving["predictions"].sum()),
        "estimated_accuracy": float(serving["recent_confidence"]) if serving["confident"] else None,
        "estimates": {
            name: {"precision": ratio(right, served), "recall": ratio(right, expected)}
            for name, (served, right, expected) in zip(classes.values(), estimates.tolist(), strict=True)
        },
        "served": _of_source(scores, model, OWN, classes),
        "carried": _of_source(scores, model, CARRIED, classes) if has_carried else None,
    }
