"""What short-term memory will take on a worker's disk and on the brokers, judged by a sample of instances."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from stream_app.engine.memory.limits import GIGABYTE
from stream_app.engine.memory.store import HEADER_WORDS, KEY_BYTES, LEAST_CHARGE, TERM_WORDS, WORD_BYTES
from stream_app.events.batch import Instances
from stream_app.kafka.admin.findings import OK, WARNING, Finding
from stream_app.settings.topology import Topology
from stream_app.state_folder import state_dir

DAY = 86_400_000
SHORTEST_SAMPLE = 1000  # milliseconds, for its rate to mean anything


@dataclass
class Footprint:
    instances: int = 0
    bytes: int = 0
    times: dict[int, list[int]] = field(default_factory=dict)  # by partition

    def add(self, table: Instances) -> None:
        """Without a model's schema, a string that spells no number is taken for its words."""
        cells = table.cells
        is_number = np.isfinite(cells.numbers)
        spaces = np.concatenate(([0], np.cumsum(cells.texts.data == ord(" "))))[cells.texts.starts]
        terms = (1 + np.diff(spaces)[cells.strings[~is_number & (cells.strings >= 0)]]).sum()
        words = len(table.status) * HEADER_WORDS + is_number.sum() + TERM_WORDS * terms
        self.instances += len(table.status)
        self.bytes += int(WORD_BYTES * words + table.ids.starts[-1]) + KEY_BYTES * len(table.status)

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
            text = f"At the sample's {1000 * rate:,.1f} a second, a shard holds {lasts / DAY:,.1f} days of them."
            advice = " That is less than labelling.silence_after, so raise the bound or the number of shards."
            yield Finding(WARNING, "memory", text + advice) if lasts < wait else Finding(OK, "memory", text)
