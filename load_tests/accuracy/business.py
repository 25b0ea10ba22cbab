"""Reprise beside batch models that are retrained as labels arrive, on business streams."""

import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from load_tests.accuracy.retraining import DAY, as_labels_grow, nightly, retrained, scores
from load_tests.harness.backtests import path_of, replay_of, table
from stream_app.core.compiled import Array
from stream_app.events.decoding.fields import text_of

REPRISE = "Reprise"
TREES_AND_LINEAR = ("LightGBM", "CatBoost", "logistic regression")
LINEAR = ("logistic regression",)  # with scores of classes, retraining boosted trees takes hours
WINDOW_DAYS = 28
NO_FEATURES = ["label", "id", "timestamp", "label_timestamp"]


class Contest(NamedTuple):
    stream: str
    measure: str
    delay: int | str | None = 250  # rows, days, or the file's own label times
    peers: tuple[str, ...] = TREES_AND_LINEAR


CONTESTS = (
    Contest("payments_raw", "average precision", "7d", ("LightGBM",)),
    Contest("payments_engineered", "average precision", "7d", ("LightGBM", *LINEAR)),
    Contest("ad_installs", "average precision"),
    Contest("bank_marketing", "ROC AUC"),
    Contest("food_inspections", "ROC AUC"),
    Contest("hotel_bookings", "ROC AUC"),
    Contest("rain_stations", "ROC AUC"),
    Contest("hotel_bookings_real_delays", "accuracy", None, ("LightGBM", *LINEAR)),
    Contest("it_incidents", "accuracy", peers=LINEAR),
    Contest("banking77", "accuracy", peers=LINEAR),
    Contest("curl_commits", "accuracy", peers=LINEAR),
    Contest("airlines_2007", "ROC AUC"),
    Contest("flights_delayed_labels", "accuracy", None),
)


def reprise_scores(folder: Path, contest: Contest, *overrides: str) -> dict[str, float]:
    """With the CPU of reading the file and of the Engine."""
    started, replay = time.process_time(), replay_of(folder, contest.stream, "default", *overrides, delay=contest.delay)
    chunks = [chunk for chunk in replay if chunk.predictions]
    seconds = time.process_time() - started
    names, classes = np.unique([text_of(truth) for chunk in chunks for truth in chunk.truths], return_inverse=True)
    served = (one["probabilities"] or {} for chunk in chunks for one in chunk.predictions.documents())
    probabilities = np.array([[shares.get(name, 0) for name in names.tolist()] for shares in served])
    return scores(probabilities, classes) | {"CPU": 1e6 * seconds / len(classes)}


def peer_scores(folder: Path, contest: Contest, peer: str) -> dict[str, float]:
    """With the CPU of fitting and predicting alone."""
    from load_tests.accuracy.batch_learners import LEARNERS

    rows = _read(path_of(folder, contest.stream))
    classes = np.unique(rows["label"].to_numpy(str), return_inverse=True)[1]
    if isinstance(contest.delay, int):
        fits = as_labels_grow(np.arange(len(rows)) + contest.delay + 1)
    elif contest.delay is None:
        times = _milliseconds(rows["timestamp"])
        fits = as_labels_grow(times.searchsorted(np.maximum(times, _milliseconds(rows["label_timestamp"])), "right"))
    else:
        times = _milliseconds(rows["timestamp"])
        fits = nightly(times.searchsorted(times + int(contest.delay[:-1]) * DAY, "right"), times, WINDOW_DAYS)
    learner, started = LEARNERS[peer](rows.drop(columns=NO_FEATURES, errors="ignore")), time.process_time()
    probabilities = retrained(learner, fits, classes)
    seconds = time.process_time() - started
    return scores(probabilities, classes) | {"CPU": 1e6 * seconds / len(classes)}


def _read(path: Path) -> Any:
    import pandas as pd

    if ".jsonl" not in path.suffixes:
        return pd.read_csv(path, dtype={"label": str}, keep_default_na=False, na_values="", low_memory=False)
    rows = pd.read_json(path, lines=True, convert_dates=False, dtype=False)
    return rows.join(pd.DataFrame(rows.pop("features").tolist()))


def _milliseconds(column: Any) -> Array:
    if column.dtype.kind == "i":
        return 1000 * column.to_numpy()
    return np.array(column.str.removesuffix("Z"), "datetime64[ms]").astype(np.int64)


def _rows(folder: Path, streams: Sequence[str], learners: Sequence[str]) -> Iterator[list[str]]:
    for contest in CONTESTS:
        for learner in (REPRISE, *contest.peers) if contest.stream in streams or not streams else ():
            if learner in learners or not learners:
                found = reprise_scores(folder, contest) if learner == REPRISE else peer_scores(folder, contest, learner)
                ranks = (
                    f"{found[it]:.1f}" if it in found else "" for it in ("ROC AUC", "average precision", "accuracy")
                )
                row = [contest.stream, learner, *ranks, f"{found['log loss']:.4f}", f"{found['CPU']:.0f}"]
                print(*row, file=sys.stderr, flush=True)
                yield row


def retrained_table(folder: Path, streams: Sequence[str] = (), learners: Sequence[str] = ()) -> str:
    if REPRISE in learners or not learners:
        reprise_scores(folder, CONTESTS[-1])  # loads the kernels, which is no stream's cost
    header = "Stream", "Learner", "ROC AUC", "Average precision", "Accuracy", "Log loss", "CPU a row (µs)"
    return table("Beside retrained batch models", header, _rows(folder, streams, learners))
