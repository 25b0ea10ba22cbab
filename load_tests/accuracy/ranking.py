"""How far a worker's and a backtest's ranking figures lie from scikit-learn's, on the same predictions.

python -m load_tests.accuracy.ranking [banking77.csv.gz]
"""

import csv
import gzip
import sys
from typing import Any

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

from stream_app import Reprise
from stream_app.backtest import backtest
from stream_app.core.compiled import Array
from stream_app.settings.loading import load_topology

FIGURES = {"roc_auc": roc_auc_score, "average_precision": average_precision_score}
Row = dict[str, Any]


def distances(rows: list[Row]) -> Array:
    """By class: the worker's two figures less scikit-learn's, and then the backtest's."""
    model = Reprise()
    pairs = (
        ({"id": at, "features": row["features"]}, {"id": at, "label": row["label"]}) for at, row in enumerate(rows)
    )
    served = model.process(message for pair in pairs for message in pair).predictions
    answered = [
        (it["probabilities"], row["label"]) for it, row in zip(served, rows, strict=True) if it["probabilities"]
    ]
    sources = model.statistics()["models"]["default"]["served"], backtest(rows, load_topology("default")).summary
    result = []
    for name in sources[0]["classes"]:
        truths, scores = [label == name for _, label in answered], [shares.get(name, 0) for shares, _ in answered]
        exact = {figure: measure(truths, scores) for figure, measure in FIGURES.items()}
        result.append([it["classes"][name][figure] - value for it in sources for figure, value in exact.items()])
    return np.array(result)


def one_in_a_thousand(separation: int) -> list[Row]:
    rng = np.random.default_rng(separation)
    is_rare = rng.random(200_000) < 0.001
    values = rng.normal(size=len(is_rare)) + separation * is_rare
    return [{"features": {"x": x}, "label": str(rare)} for x, rare in zip(values.tolist(), is_rare, strict=True)]


def main(files: list[str]) -> None:
    rare = np.concatenate([distances(one_in_a_thousand(separation)) for separation in (2, 3, 4)])
    print("One in a thousand, largest", abs(rare).max(0).round(4))
    for file in files:
        with gzip.open(file, "rt", encoding="utf-8") as lines:
            found = distances([{"label": row.pop("label"), "features": row} for row in csv.DictReader(lines)])
        print(file, "mean", found.mean(0).round(4), "largest", abs(found).max(0).round(4))


if __name__ == "__main__":
    np.set_printoptions(suppress=True)
    main(sys.argv[1:])
