"""The speed of `stream_app.Reprise`, from one event a call to large batches."""

import time

import orjson

from load_tests.speed.results import Results
from load_tests.speed.trial import LABEL_DELAY, OPENING_ROWS
from load_tests.speed.workloads import WORKLOADS, Encoded
from stream_app import Reprise

ROWS_BY_BATCH = {1: 1000, 100: 20_000, 10_000: 50_000}


def python_api(results: Results, size: float) -> None:
    stream = Encoded(WORKLOADS["numbers"])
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
