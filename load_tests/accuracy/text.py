"""What the word vectors are worth, and how wide vectors are learned."""

from pathlib import Path

import numpy as np

from load_tests.harness.backtests import percent, run_stream, table
from stream_app.backtest import backtest
from stream_app.settings.loading import load_topology

STREAMS = {"banking77": 250, "curl_commits": 250, "enron_farmer-d": 0, "enron_lokay-m": 0, "sms_spam": 50}
VECTORS = "english", "none"
ROWS, DELAY = 2000, 100
# The classes, and how far from 0 their centres lie in each dimension, under noise of deviation 1.
WIDE = {
    "3,072 wide, the first 1,024 tell": (4, np.r_[np.full(1024, 0.12), np.zeros(2048)]),
    "3,072 wide, the last 1,024 tell": (4, np.r_[np.zeros(2048), np.full(1024, 0.12)]),
    "3,072 wide, the last 8 tell": (4, np.r_[np.zeros(3064), np.full(8, 1.4)]),
    "768 wide, 77 classes": (77, np.full(768, 0.25)),
}


def text_table(folder: Path) -> str:
    rows = []
    for stream, delay in STREAMS.items():
        runs = [
            run_stream(
                folder, stream, "default", f"features.word_vectors={vectors}", *budget, delay=delay, labels=labels
            )
            for labels, *budget in (["all"], ["requested", "labelling.budget=0.1"])
            for vectors in VECTORS
        ]
        rows.append((stream, delay, *(percent(run.is_right) for run in runs)))
    header = "Stream", "Delay", "All labels", "Without word vectors", "A 10% budget", "Without word vectors"
    return table("Accuracy (%) on text", header, rows)


def wide_table() -> str:
    rows, random = [], np.random.default_rng(1)
    for title, (classes, reach) in WIDE.items():
        labels, centres = random.integers(classes, size=ROWS), random.choice([-1, 1], (classes, len(reach))) * reach
        points = centres[labels] + random.normal(size=(ROWS, len(reach)))
        stream = [{"v": point, "label": label} for point, label in zip(points.tolist(), labels.tolist(), strict=True)]
        served = [
            np.array(backtest(map(dict, stream), load_topology("default", without), DELAY).classes)
            for without in ((), ("strategy.without=class-means",))
        ]
        served.append((points @ centres.T).argmax(axis=1).astype(str))
        rows.append((title, *(percent((classes == labels.astype(str))[ROWS // 2 :]) for classes in served)))
    header = "Stream", "`default`", "Without `class-means`", "The true centres"
    return table(f"Accuracy (%) on the second half of {ROWS:,} generated vectors", header, rows)
