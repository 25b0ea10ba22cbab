"""A hundred million waiting instances in one Engine, beside one whose labels come promptly.

There is no broker, which would need five times the disk. `failover` has the same on Kafka, at a fifth of the size.
"""

import random
import resource
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from itertools import islice
from multiprocessing import get_context

import numpy as np

from load_tests.scale.ids import LENGTH, uuid_bytes
from load_tests.scale.stream import CYCLE, INSTANCES, LABELS, Record, Stream
from load_tests.speed.results import Results
from stream_app.core.state.packing import pack
from stream_app.engine.engine import Engine
from stream_app.engine.journal import journal_entry
from stream_app.engine.memory.segments import FILES
from stream_app.events.batch import EVENT, Batch
from stream_app.events.columns import Texts
from stream_app.events.decoding.decoder import Decoder
from stream_app.settings.loading import load_topology
from stream_app.state_folder import TemporaryFolder

WAITING, ROUND_ROWS, ROUNDS = 100_000_000, 2 * CYCLE, 3
WINDOW = 16_384


class _Shard:
    """What a worker does with a window, but for Kafka."""

    def __init__(self) -> None:
        topology = load_topology()
        self.folder, self.stream, self._decoder = TemporaryFolder(topology), Stream(), Decoder(topology)
        self.engine = Engine(topology, self.folder)

    def work(self, records: Iterator[Record]) -> np.ndarray:
        """Returns the seconds of CPU and of the clock."""
        seconds = np.zeros(2)
        while window := list(islice(records, WINDOW)):
            kinds = np.array([kind for kind, _, _ in window])
            values = [[value for kind, _, value in window if kind == wanted] for wanted in (INSTANCES, LABELS)]
            seconds -= time.process_time(), time.monotonic()
            batch = self._batch(kinds, values)
            outputs = self.engine.process(batch)
            pack(journal_entry(batch, outputs))
            outputs.predictions.records()
            seconds += time.process_time(), time.monotonic()
        return seconds

    def fill(self, count: int) -> None:
        """One turn of the stream is decoded, and given new ids again and again."""
        values = [value for _, _, value in Stream().unlabelled(CYCLE)]
        batch = self._batch(np.zeros(CYCLE, int), [values, []])
        for start in range(0, count, CYCLE):
            ids = Texts(uuid_bytes(np.arange(start, start + CYCLE)).ravel(), np.arange(CYCLE + 1) * LENGTH)
            turn = batch._replace(instances=batch.instances._replace(ids=ids))
            for at in range(0, min(CYCLE, count - start), WINDOW):
                self.engine.process(turn._replace(events=turn.events[: count - start][at : at + WINDOW]))
        self.stream.rows = count

    def _batch(self, kinds: np.ndarray, values: list[list[bytes]]) -> Batch:
        events = np.zeros(len(kinds), EVENT)
        events["kind"], events["row"] = kinds, np.where(kinds, np.cumsum(kinds), np.cumsum(1 - kinds)) - 1
        return Batch(
            self._decoder.instances(values[INSTANCES]).table, self._decoder.labels(values[LABELS]).table, events
        )


def _measure(count: int, rows: int) -> dict[str, float]:
    usual, full = _Shard(), _Shard()
    with closing(usual.folder), closing(full.folder):
        full.fill(count)
        on_disk = sum(path.stat().st_size for path in full.folder.path.glob("*.*"))
        in_kafka = on_disk + sum(len(part.read()) for part in full.engine.parts() if not part.name.startswith(FILES))
        late = random.Random(0).sample(range(count), (ROUNDS + 1) * rows)
        rounds = [
            (usual.work(usual.stream.labelled(rows)), full.work(full.stream.answering(late[at :: ROUNDS + 1])))
            for at in range(ROUNDS + 1)
        ]
    prompt, scattered = np.sum(rounds[1:], axis=0) / (ROUNDS * rows) * 1e6  # the first compiles, and grows the models
    statistics = full.engine.statistics(0)
    if (statistics["labels"]["joined"], statistics["memory"]["waiting"]) != (len(late), count):
        raise RuntimeError(f"Not every label has joined: {statistics['labels']}")
    return {
        "Waiting": count,
        "Peak memory (GB)": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9,
        "Bytes each on disk": on_disk / count,
        "In a snapshot": in_kafka / count,
        "CPU, labels 250 late (µs)": float(prompt[0]),
        "In no order (µs)": float(scattered[0]),
        "Clock, 250 late (µs)": float(prompt[1]),
        "Clock, in no order (µs)": float(scattered[1]),
    }


def waiting(_: str, results: Results, size: float) -> None:
    count = round(WAITING * size)
    with ProcessPoolExecutor(1, get_context("spawn")) as process:  # whose memory is this figure's alone
        row = process.submit(_measure, count, min(ROUND_ROWS, count // 10)).result()
    results.add("Waiting instances", {**row})
    results.at_most(f"Peak memory with {count:,} waiting", 1.5, row["Peak memory (GB)"], " GB")
    share = 100 * row["CPU, labels 250 late (µs)"] / row["In no order (µs)"]
    results.at_least("Throughput by CPU beside the usual, labels in no order", 50, share, "%")
