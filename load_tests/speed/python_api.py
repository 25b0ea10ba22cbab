"""The speed of `stream_app.Reprise`, from one event a call to large batches."""

import time
from functools import partial

import orjson
from river import forest

from load_tests.speed.in_process import cpu_seconds
from load_tests.speed.results import Results
from load_tests.speed.targets import SINGLE_EVENTS_OVER_FOREST
from load_tests.speed.trial import LABEL_DELAY, OPENING_ROWS
from load_tests.speed.workloads import HEADLINE, WORKLOADS, Encoded
from stream_app import Reprise, Scorer

ROWS_BY_BATCH = {1: 1000, 100: 20_000, 10_000: 50_000}
TURNS, TURN_ROWS = 10, 1000


def batch_sizes(results: Results, size: float) -> None:
    stream = Encoded(WORKLOADS[HEADLINE])
    for batch, rows in ROWS_BY_BATCH.items():
        rows = round(rows * size)
        stream.reach(OPENING_ROWS + rows)
        pairs = zip(stream.instances[LABEL_DELAY : OPENING_ROWS + rows], stream.labels, strict=False)
        messages = [orjson.loads(record) for pair in pairs for record in pair]
        opening, measured = messages[: -2 * rows], messages[-2 * rows :]
        row = {"Events a call": batch}
        for topology in ("referee", "default"):
            reprise, predicted = Reprise(topology), 0
            reprise.process(opening)
            started = time.process_time()
            for start in range(0, len(measured), batch):
                predicted += len(reprise.process(measured[start : start + batch]).predictions)
            row[f"`{topology}` (µs a row)"] = 1e6 * (time.process_time() - started) / predicted
        results.add("The Python API", row)


def single_events(results: Results, size: float) -> None:
    """`predict` and `learn` beside River's forest. They take turns, so that a slow moment falls on both."""
    stream, turn_rows = Encoded(WORKLOADS[HEADLINE]), max(1, round(TURN_ROWS * size))
    end = OPENING_ROWS + TURNS * turn_rows
    stream.reach(end)
    features, classes = [orjson.loads(record)["features"] for record in stream.instances[:end]], stream.classes
    reprise, river = Reprise("default"), forest.ARFClassifier(n_models=10, seed=0)

    def ours(rows: range) -> None:
        for row in rows:
            reprise.predict(row, features[row])
            if (late := row - LABEL_DELAY) >= 0:
                reprise.learn(late, classes[late])

    def theirs(rows: range) -> None:
        for row in rows:
            river.predict_proba_one(features[row])
            if (late := row - LABEL_DELAY) >= 0:
                river.learn_one(features[late], classes[late])

    turns = [range(OPENING_ROWS), *(range(start, start + turn_rows) for start in range(OPENING_ROWS, end, turn_rows))]
    _, *seconds = [[cpu_seconds(partial(learner, rows)) for learner in (ours, theirs)] for rows in turns]
    if (joined := reprise.statistics(0)["labels"]["joined"]) != end - LABEL_DELAY:
        raise RuntimeError(f"Only {joined:,} labels of {end - LABEL_DELAY:,} joined")
    our_cost, their_cost = (1e6 * sum(column) / (end - OPENING_ROWS) for column in zip(*seconds, strict=True))
    results.add("Single events", {"What": "`predict` and `learn` of `default`", "CPU a row (µs)": our_cost})
    results.add("Single events", {"What": "River's ARF-10", "CPU a row (µs)": their_cost})
    scorer, scored = Scorer(reprise.engine.export_model("default")), features[-turn_rows:]
    scoring = 1e6 * cpu_seconds(lambda: list(map(scorer.predict, scored))) / len(scored)
    results.add("Single events", {"What": "A `Scorer`'s `predict`", "CPU a row (µs)": scoring})
    what = "The Python API on single events: its CPU over River's ARF-10"
    results.at_most(what, SINGLE_EVENTS_OVER_FOREST, our_cost / their_cost, "x")
