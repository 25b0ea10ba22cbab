"""The quality of the predictions that were served: overall, of late, and as estimated without labels."""

from typing import Any

import numpy as np

from stream_app.core.compiled import Array, kernel
from stream_app.core.instance_records import NO_CLASS
from stream_app.engine.quality.class_windows import PREVIOUS
from stream_app.engine.quality.ranking import ratio, window_figures
from stream_app.engine.quality.scores import CARRIED, CHOSEN, ORDINARY, OWN, Scores
from stream_app.engine.quality.scoring import chosen_weight

FEWEST_FOR_A_RECALL = 10
FEWEST_TO_RANK = 30  # labels; a model with fewer is not called the worst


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


@kernel
def _fill_weights(labelled: Array, chosen_shares: Array, weights: Array) -> None:
    for model in range(len(weights)):
        weights[model] = chosen_weight(labelled[model, ORDINARY], labelled[model, CHOSEN], chosen_shares[model])


def _chosen_weights(labelled: Array, chosen_shares: Array) -> Array:
    """Of many models at once."""
    weights = np.empty(len(labelled))
    _fill_weights(labelled.astype(np.float64), np.array(chosen_shares), weights)
    return weights


def overall_weights(scores: Scores) -> Array:
    """By model, what a chosen instance's label counts for."""
    predictions = scores.serving["predictions"]
    return _chosen_weights(scores.hits["labelled"][:, OWN], predictions[:, CHOSEN] / predictions.sum(1).clip(1))


def _lowest_recalls(scores: Scores, owners: Array, models: int) -> tuple[Array, Array]:
    """By model: the lowest recent recall of a class, and that class's code. `owners` gives each code's model."""
    labelled, right = (scores.own_windows[name][: len(owners), PREVIOUS:].sum(1) for name in ("labelled", "right"))
    codes = np.flatnonzero(labelled >= FEWEST_FOR_A_RECALL)
    codes = codes[np.argsort(-right[codes] / labelled[codes])]  # so that the lowest is written last
    recalls, lowest = np.full(models, np.nan), np.full(models, NO_CLASS)
    recalls[owners[codes]], lowest[owners[codes]] = (right[codes] / labelled[codes]).clip(0, 1), codes
    return recalls, lowest


def recent_figures(scores: Scores, owners: Array, models: int) -> dict[str, Array]:
    """A few of `quality_of`, for all models at once. What cannot be known yet is NaN."""
    serving = scores.serving[:models]
    sums = {name: scores.windows[name][:models, :, OWN].sum(1) for name in ("labelled", "right", "ranked", "loss")}
    weights = _chosen_weights(sums["labelled"], serving["recent_chosen"])
    labelled, right, ranked, loss = (it[:, ORDINARY] + weights * it[:, CHOSEN] for it in sums.values())
    recalls, lowest = _lowest_recalls(scores, owners, models)
    return {
        "lowest_recall": recalls,
        "lowest_class": lowest,
        "predictions": serving["predictions"].sum(1),
        "recent_labelled": sums["labelled"].sum(1),
        "recent_accuracy": right / np.where(labelled > 0, labelled, np.nan),
        "recent_log_loss": loss.clip(0) / np.where(ranked > 0, ranked, np.nan),
        "estimated_accuracy": np.where(serving["confident"] > 0, serving["recent_confidence"], np.nan),
    }


def worst_first(model: dict[str, Any]) -> tuple[bool, bool, float]:
    """A key to sort by: models that have failed, then by the lowest recent recall of a class, or accuracy."""
    figures = [it for it in (model["lowest_recall"], model["recent_accuracy"]) if it is not None]
    return model["mode"] != "failed", model["recent_labelled"] < FEWEST_TO_RANK, min(figures, default=0)
