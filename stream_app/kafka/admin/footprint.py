"""What short-term memory will take on a worker's disk and on the brokers, judged by a sample of instances."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from stream_app.core.durations import DAY_MS
from stream_app.core.strategy import Traits
from stream_app.core.text_vectors import VECTOR_SIZE
from stream_app.core.values import MOST_VALUES, MOST_WORDS
from stream_app.engine.memory.limits import GIGABYTE
from stream_app.engine.memory.store import HEADER_WORDS, KEY_BYTES, LEAST_CHARGE, TERM_WORDS, WORD_BYTES
from stream_app.events.batch import Instances
from stream_app.kafka.admin.findings import OK, WARNING, Finding
from stream_app.settings.topology import Topology
from stream_app.state_folder import state_dir

SHORTEST_SAMPLE = 1000  # milliseconds, for its rate to mean anything


@dataclass
class Footprint:
    instances: int = 0
    bytes: int = 0
    times: dict[int, list[int]] = field(default_factory=dict)  # by partition

    def add(self, table: Instances, traits: Traits) -> None:
        """Without a model's schema, a string that spells no number is taken for its words."""
        cells = table.cells
        is_number = np.isfinite(cells.numbers)
        spaces = np.concatenate(([0], np.cumsum(cells.texts.data == ord(" "))))[cells.texts.starts]
        is_text, rows = ~is_number & (cells.strings >= 0), len(table.status)
        terms = 1 + np.diff(spaces)[cells.strings[is_text]]
        owners = np.repeat(np.arange(rows), np.diff(cells.starts))[is_text]
        values = np.bincount(owners[terms <= MOST_WORDS]).clip(max=MOST_VALUES).sum()
        vectors = traits.reads_text_vectors * len(np.unique(owners[terms > MOST_WORDS]))
        extras = traits.extras.fixed * rows + traits.extras.per_value * values + VECTOR_SIZE * vectors
        words = rows * HEADER_WORDS + is_number.sum() + TERM_WORDS * terms.sum() + extras // 2
        self.instances += rows
        self.bytes += int(WORD_BYTES * words + table.ids.starts[-1]) + KEY_BYTES * rows

    def findings(self, topology: Topology) -> Iterator[Finding]:
        if not self.instances:
            return
        memory, size = topology.memory, self.bytes / self.instances
        by_bytes = int(memory.max_gigabytes * GIGABYTE / max(size, LEAST_CHARGE))
        kept = min(by_bytes, memory.max_waiting + memory.max_answered)
        yield Finding(
            OK,
            "memory",
            f"An instance takes about {size:,.0f} bytes. Each shard grows to {kept:,} of them, which is "
            f"{kept * size / GIGABYTE:,.1f} GB in {state_dir(topology)} and as much in each replica of the state "
            "topic (memory.max_gigabytes). Allow for half as much again.",
        )
        spans = [(len(times) - 1, max(times) - min(times)) for times in self.times.values()]
        if rate := sum(count / span for count, span in spans if span >= SHORTEST_SAMPLE):
            lasts, wait = min(by_bytes, memory.max_waiting) / rate, topology.labelling.silence_after or 0
            text = f"At the sample's {1000 * rate:,.1f} a second, a shard holds {lasts / DAY_MS:,.1f} days of them."
            advice = " That is less than labelling.silence_after, so raise the bound or the number of shards."
            yield Finding(WARNING, "memory", text + advice) if lasts < wait else Finding(OK, "memory", text)
