"""Which models Gama and Kosina's referees reuse, under each reading of their attributes, and why."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np
import orjson

from load_tests.harness.backtests import percent, run_stream, table
from load_tests.papers.attributes import Rows, newsgroup_attributes, read_rows, write_rows
from load_tests.papers.recurring import right_reuses
from stream_app.strategies.papers import two_layer
from stream_app.strategies.papers.learners.naive_bayes import likeliest
from stream_app.strategies.papers.referees import WRONG, elect

USENET = "usenet_recurrent_rebuilt"
STREAMS = {USENET: (659, 250), "emailing_list_rebuilt": (317, 50)}  # the paper's count of attributes, and our delay
BERNOULLI = "features.types.*=number"  # else so many flags are taken for a bag of words
READINGS = {
    "Raw posts": (None,),
    "Commonest stems, Bernoulli": ("frequency", BERNOULLI),
    "Commonest stems, multinomial": ("frequency",),
    "Most informative stems, Bernoulli": ("gain", BERNOULLI),
    "Most informative stems, multinomial": ("gain",),
}
SHUFFLES = 10


def _shuffled(rows: Rows, truth: Path, seed: int) -> Rows:
    """Within each concept's period."""
    starts = [start for start, _ in orjson.loads(truth.read_bytes())]
    periods = np.split(np.arange(len(rows)), starts[1:])
    return [rows[at] for period in periods for at in np.random.default_rng(seed).permutation(period)]


def _reading(folder: Path, scratch: Path, stream: str, choice: str | None, *overrides: str) -> list[Any]:
    (count, delay), truth, rows = STREAMS[stream], folder / f"{stream}.truth.json", read_rows(folder, stream)
    rows = newsgroup_attributes(rows, count, choice) if choice else rows

    def outcome(ordered: Rows) -> tuple[str, int, int]:
        write_rows(scratch, stream, ordered)
        run = run_stream(scratch, stream, "referee", *overrides, delay=delay)
        right = int(right_reuses(run, truth))
        return percent(run.is_right[delay + 1 :]), right, sum(it["action"] == "reuse" for it in run.drifts) - right

    _, right, wrong = zip(*(outcome(_shuffled(rows, truth, seed)) for seed in range(SHUFFLES)), strict=True)
    referee = outcome(rows)
    relearn = percent(run_stream(scratch, stream, "relearn", *overrides, delay=delay).is_right[delay + 1 :])
    return [relearn, *referee, sum(right), sum(wrong)]


def _last_vote(folder: Path) -> str:
    """What each referee expected of its learner on the instances of the vote, and that learner's real error."""
    labels, votes = [row["label"] for row in read_rows(folder, USENET)], []
    classes = list(dict.fromkeys(labels))

    def said(model: Any, samples: Any) -> Any:
        rows = [
            (log.numbers[it["numbers_at"] :][: it["width"]], log.terms[it["terms_at"] :][: it["term_count"]])
            for log, entries in samples
            for it in entries
        ]
        return np.array([likeliest(model, *row, np.zeros(2)) for row in rows])

    def watched(candidates: Any, samples: Any, threshold: float) -> Any:
        true = [classes.index(labels[at]) for _, entries in samples for at in entries["position"]]
        votes[:] = [
            [it.number + 1, percent(said(it.referee, samples) == WRONG), percent(said(it.learner, samples) != true)]
            for it in candidates
        ]
        votes.append(["The threshold", percent(threshold), ""])
        return elect(candidates, samples, threshold)

    with patch.object(two_layer, "elect", watched):
        run_stream(folder, USENET, "referee", delay=STREAMS[USENET][1])
    return table(
        "Usenet's last vote, on raw posts", ["Model", "Its referee expects (% wrong)", "Truly (% wrong)"], votes
    )


def reuse_tables(folder: Path) -> Iterator[str]:
    header = ["", "`relearn`", "`referee`", "Right reuses", "Wrong", f"Right in {SHUFFLES} shuffles", "Wrong"]
    with TemporaryDirectory() as scratch:
        for stream, (_, delay) in STREAMS.items():
            rows = [[name, *_reading(folder, Path(scratch), stream, *how)] for name, how in READINGS.items()]
            yield table(f"{stream}, {delay} late", header, rows)
    yield _last_vote(folder)
