"""The Engine's CPU for one prediction and one label, beside River's in the same run."""

import csv
import gzip
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from river import feature_extraction, forest, naive_bayes

from load_tests.harness.backtests import replay_of, table

TURNS = 3
FOREST_ROWS = 15_000  # the forest is slow, and only gets slower as its trees grow

Examples = list[tuple[Any, str]]


def engine_cost(folder: Path, stream: str, delay: int) -> float:
    replay, seconds = replay_of(folder, stream, "default", delay=delay), []
    process = replay.engine.process

    def timed(batch: Any) -> Any:
        started = time.process_time()
        outputs = process(batch)
        seconds.append(time.process_time() - started)
        return outputs

    replay.engine.process = timed
    rows = sum(len(chunk.truths) for chunk in replay)
    return 1e6 * sum(seconds) / rows


def river_cost(model: Any, examples: Examples, prepare: Callable[[Any], Any] = lambda features: features) -> float:
    started = time.process_time()
    for features, label in examples:
        prepared = prepare(features)
        model.predict_proba_one(prepared)
        model.learn_one(prepared, label)
    return 1e6 * (time.process_time() - started) / len(examples)


def cost_table(folder: Path) -> str:
    with gzip.open(folder / "electricity.csv.gz", "rt") as file:
        rows = [(row, row.pop("label")) for row in csv.DictReader(file)][:FOREST_ROWS]
    numbers = [({name: float(text) for name, text in row.items()}, label) for row, label in rows]
    with gzip.open(folder / "enron_farmer-d.jsonl.gz") as file:
        mails = [(" ".join(map(str, row["features"].values())), row["label"]) for row in map(orjson.loads, file)]
    words = feature_extraction.BagOfWords(strip_accents=False).transform_one
    contests = [
        ("electricity", 250, "ARF-10", lambda: river_cost(forest.ARFClassifier(n_models=10, seed=0), numbers)),
        ("enron_farmer-d", 0, "MultinomialNB", lambda: river_cost(naive_bayes.MultinomialNB(), mails, words)),
    ]
    results = []
    for stream, delay, name, peer in contests:
        # They take turns, so that a slow moment of the machine falls on both.
        ours, theirs = np.min([(engine_cost(folder, stream, delay), peer()) for _ in range(TURNS)], axis=0)
        results.append((stream, f"{ours:.1f}", f"{theirs:.1f} ({name})", f"{theirs / ours:.1f}"))
    return table("CPU (µs) for a prediction and a label", ["Stream", "The Engine", "River", "Ratio"], results)
