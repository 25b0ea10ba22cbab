"""A shard's input: reads its partitions and the control topic, and hands out merged windows."""

import logging
import math
import time
from collections import Counter
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from confluent_kafka import OFFSET_BEGINNING, KafkaError, Message, TopicPartition

from stream_app.core.compiled import Array
from stream_app.errors import BrokerError, UnavailableError
from stream_app.events.batch import EVENT, INSTANCE, NO_LIMIT, TICK
from stream_app.kafka import clients
from stream_app.kafka.completeness import Completeness, has_age_limit, now_in_milliseconds
from stream_app.kafka.control import Command, Commands
from stream_app.kafka.delivery import DeliveryCheck
from stream_app.kafka.ends import Ends
from stream_app.kafka.failures import raise_if_lasting
from stream_app.kafka.headers import named_headers
from stream_app.kafka.lease import Lease
from stream_app.kafka.merge import UNREAD, Input, Merge, Merged, Records
from stream_app.kafka.positions import Position, is_recreated, still_valid
from stream_app.kafka.routing import Routing
from stream_app.kafka.stalls import Stall
from stream_app.kafka.topic_watch import TopicWatch
from stream_app.kafka.topics import control_topic, input_topics
from stream_app.settings.topology import Topology

log = logging.getLogger(__name__)

READ_AT_ONCE = 1024  # few enough to stay in the CPU's cache while their fields are picked out
WAIT_SECONDS = 0.25
IDLE_COMMIT_SECONDS = 1


class Window(NamedTuple):
    """What one transaction deals with: a command, or else merged events."""

    merged: Merged
    command: Command | None
    complete_until: int
    positions: list[Position]  # where every input stands after it
    is_history: bool


class Source:
    def __init__(
        self,
        topology: Topology,
        lease: Lease,
        positions: list[Position],
        topics: TopicWatch,
        ends: Ends,
        until: list[Position] | None = None,
    ) -> None:
        """With `until`, the inputs end there."""
        self._until = until and {(it.topic, it.partition): it.offset for it in until}
        self._topology, self._lease, self._topics = topology, lease, topics
        self._routing = Routing(topology, lease.shard)
        topics.look()
        self._origins = {topic: topics.origins[topic] for topic in (*input_topics(topology), control_topic(topology))}
        is_opening = not positions and topology.worker.history != "predict"
        positions = still_valid(topics.opening_positions() if is_opening else positions, self._origins)
        self._stored = {(it.topic, it.partition): (it.offset, it.time, it.history_end) for it in positions}
        self._completeness = Completeness(ends, positions) if has_age_limit(topology) else None
        rules: dict[str, Any] = {"auto.offset.reset": "error"}
        self._consumer = clients.consumer(topology, **rules)
        self._merge = Merge()
        self._commands = Commands(topology, self._stored.get((control_topic(topology), 0), (UNREAD, 0))[0])
        self._readers: dict[tuple[str, int], Input | Commands] = {}
        self._known_partitions = dict.fromkeys(input_topics(topology), 0)
        self._paused: set[Input] = set()
        self._waited: dict[Input | Commands, float] = {}
        self._delivery, lease.undelivered = DeliveryCheck(ends), None
        self._assign(self._commands)
        self._add_new_partitions()
        self._last_positions, self._last_window_at = self.positions(), time.monotonic()
        if is_opening:  # where history ends is committed at once, or a restart would move it
            self._last_positions, self._last_window_at = [], -math.inf

    def next_window(self, most: int, waits: bool = True) -> Window | None:
        """Up to `most` events, or None, if it `waits` then only after a short wait for any."""
        self._add_new_partitions()
        while (sum(self._merge.releasable()) < most or self._has_outdated_end()) and self._read(most):
            pass
        deadline = time.monotonic() + WAIT_SECONDS * waits
        while not self._has_work() and (started := time.monotonic()) < deadline:
            # A partial `consume` waits out its timeout, so wait for one record and then take what is there.
            self._absorb(self._consumer.consume(1, deadline - started))
            self._read(most)
            self._count_wait(time.monotonic() - started)
        return self._window(most)

    def positions(self) -> list[Position]:
        commands, origins = self._commands, self._origins
        return [
            Position(commands.topic, commands.partition, commands.next_offset, 0, origins[commands.topic]),
            *(
                Position(it.topic, it.partition, it.next_offset, it.merged_time, origins[it.topic], it.history_end)
                for it in self._merge.inputs
            ),
        ]

    def lag(self) -> Counter[str]:
        """By topic: the offsets between each partition's next unmerged record and its end, as of the last fetch."""
        lag = Counter[str]()
        for source in self._merge.inputs:
            lag[source.topic] += max(0, self._known_end(source) - max(source.next_offset, 0))
        return lag

    def close(self) -> None:
        clients.close(self._consumer)

    def _has_outdated_end(self) -> bool:
        """More may have been fetched since a partition seemed to end, and the others must not overtake that."""
        return any(not it.has_backlog and self._known_end(it) > it.read_offset for it in self._merge.inputs)

    def _has_work(self) -> bool:
        return bool(len(self._commands)) or (not self._commands.has_backlog and any(self._merge.releasable()))

    def _window(self, most: int) -> Window | None:
        has_work = self._has_work()
        self._note_progress(has_work)
        if not has_work and time.monotonic() - self._last_window_at < IDLE_COMMIT_SECONDS:
            return None
        if has_work:
            self._topics.refresh()
        self._check_origins()
        command = self._commands.take() if len(self._commands) else None
        merged = self._merge.take(most if has_work and not command else 0)
        self._steer_reading()
        complete_until = self._completeness.until(self._merge.inputs, merged.events) if self._completeness else NO_LIMIT
        positions = self.positions()
        if not has_work:
            if self._completeness and not any(source.has_backlog for source in self._merge.inputs):
                merged = merged._replace(events=np.array([(TICK, 0, complete_until, 0, 0)], EVENT))
            # Markers of other producers' transactions move a position too, and retention may delete them later.
            elif positions == self._last_positions:
                return None
        self._last_positions, self._last_window_at = positions, time.monotonic()
        return Window(merged, command, complete_until, positions, has_work and self._is_history(merged.events))

    def _is_history(self, events: Array) -> bool:
        return any(
            (source.kind, source.partition) == (kind, partition) and offset < source.history_end
            for kind, _, _, partition, offset in events[:1].tolist()
            for source in self._merge.inputs
        )

    def _read(self, most: int) -> bool:
        """Takes about `most` of the records that have been fetched, and tells whether there may be more."""
        for _ in range(0, most, READ_AT_ONCE):
            if not (count := self._absorb(self._consumer.consume(READ_AT_ONCE, 0))):
                self._delivery.has_run_dry = True
                break
        self._steer_reading()
        return bool(count)

    def _absorb(self, messages: list[Message]) -> int:
        for topic, of_topic in groupby(messages, Message.topic):
            for partition, of_partition in groupby(of_topic, Message.partition):
                self._absorb_run(self._readers.get((topic, partition)), list(of_partition))  # type: ignore[arg-type]
        return len(messages)

    def _absorb_run(self, reader: Input | Commands | None, run: list[Message]) -> None:
        timestamps = np.fromiter(map(itemgetter(1), map(Message.timestamp, run)), np.int64, len(run))
        notices = [index for index in np.flatnonzero(timestamps < 0).tolist() if run[index].error()]
        start = 0
        for stop in [*notices, len(run)]:
            if start < stop and reader is not None:
                self._add_records(reader, run[start:stop], timestamps[start:stop])
            if stop < len(run):
                self._notice(reader, run[stop])
            start = stop + 1

    def _add_records(self, reader: Input | Commands, run: list[Message], timestamps: Any) -> None:
        self._waited.pop(reader, None)
        offsets = np.fromiter(map(Message.offset, run), np.int64, len(run))
        if repeated := int(offsets.searchsorted(reader.read_offset)):  # a resumed partition may deliver some again
            run, offsets, timestamps = run[repeated:], offsets[repeated:], timestamps[repeated:]
        if self._until and (kept := int(offsets.searchsorted(end := self._end_of(reader)))) < len(run):
            self._consumer.pause([TopicPartition(reader.topic, reader.partition)])
            self._add_records(reader, run[:kept], timestamps[:kept])
            reader.reach_end(end)
        elif isinstance(reader, Commands):
            for message in run:
                reader.add(message)
        elif run:
            # A key that is the model must not stand in for a missing id.
            keys: list[Any] = [None] * len(run) if self._topology.keyed_by_model else list(map(Message.key, run))
            names = self._topology.messages.headers if reader.kind == INSTANCE else ()
            headers = [named_headers(message, names) for message in run] if names else []
            records = Records(list(map(Message.value, run)), keys, headers)
            reader.add(records, offsets, timestamps, now_in_milliseconds())
            # Sooner than the notice of the partition's end, which comes with the next fetch.
            if reader.read_offset == self._known_end(reader):
                reader.reach_end(reader.read_offset)

    def _notice(self, reader: Input | Commands | None, notice: Message) -> None:
        error: Any = notice.error()
        if reader is not None and error.code() == KafkaError._PARTITION_EOF:
            reader.reach_end(min(notice.offset() or 0, self._end_of(reader)))
            self._waited.pop(reader, None)
        elif reader is not None and error.code() == KafkaError._AUTO_OFFSET_RESET:
            self._pass_gap(reader)
        else:
            raise_if_lasting(error, f"read the topic {notice.topic()}", self._topology.name)
            clients.log_trouble(error)

    def _pass_gap(self, reader: Input | Commands) -> None:
        self._topics.look()
        self._check_origins()
        place, wanted = TopicPartition(reader.topic, reader.partition), reader.read_offset
        first, end = self._consumer.get_watermark_offsets(place, timeout=10)
        if wanted != UNREAD and not first <= wanted <= end:
            gap = (
                f"Offsets {wanted} to {first - 1} of {reader.topic} partition {reader.partition} were deleted unread."
                if wanted < first
                else f"{reader.topic} partition {reader.partition} now ends at offset {end}, but was read to {wanted}."
            )
            if not self._topology.worker.skip_gaps:
                raise BrokerError(f"{gap} To go on from offset {first}, run once with --set worker.skip_gaps=true.")
            log.warning("%s Going on from offset %d.", gap, first)
            reader.read_offset = first
        self._consumer.incremental_unassign([place])
        self._assign(reader)

    def _check_origins(self) -> None:
        """librdkafka goes on in a topic's successor at the old offsets, so what it has fetched cannot be trusted."""
        for topic, origin in self._origins.items():
            if is_recreated(origin, self._topics.origins[topic]):
                raise UnavailableError(f"The topic {topic} has been created again.", "topic")

    def _note_progress(self, has_work: bool) -> None:
        if self._delivery.is_due:
            fetched = {place: self._known_end(it) for place, it in self._readers.items() if it not in self._paused}
            fault = self._delivery.fault(fetched)
            self._lease.undelivered = Stall("kafka", fault, self._lease.shard) if fault else None
        if not has_work and not any(reader.has_backlog for reader in self._readers.values()):
            self._lease.failure = None

    def _end_of(self, reader: Input | Commands) -> int:
        return self._until.get((reader.topic, reader.partition), UNREAD) if self._until else NO_LIMIT

    def _known_end(self, source: Input | Commands) -> int:
        return self._consumer.get_watermark_offsets(TopicPartition(source.topic, source.partition), cached=True)[1]

    def _count_wait(self, seconds: float) -> None:
        if not any(map(len, self._merge.inputs)) or self._has_work():
            return
        for reader in self._readers.values():
            if reader.has_backlog and reader not in self._paused:
                self._waited[reader] = self._waited.get(reader, 0) + seconds
        awaited = self._commands if self._commands.has_backlog else self._merge.awaited()
        if awaited is not None and self._waited.get(awaited, 0) * 1000 >= self._topology.worker.merge_wait:
            log.warning("%s partition %d delivers nothing. Going on without it.", awaited.topic, awaited.partition)
            if isinstance(awaited, Commands):
                awaited.has_backlog = False
            else:
                awaited.is_stalled = True

    def _steer_reading(self) -> None:
        """Pausing discards what was prefetched, so a paused partition stays so until most of its records are merged."""
        share = self._topology.worker.buffer_bytes // len(self._merge.inputs)
        for source in self._merge.inputs:
            if source.bytes > share and source not in self._paused:
                self._consumer.pause([TopicPartition(source.topic, source.partition)])
                self._paused.add(source)
                source.has_backlog = True
            elif source.bytes <= share // 4 and source in self._paused:
                self._consumer.resume([TopicPartition(source.topic, source.partition)])
                self._paused.remove(source)

    def _add_new_partitions(self) -> None:
        for kind, (topic, known) in enumerate(self._known_partitions.items()):
            # A stored position must outlive a broker's outdated count, or its partition would be read again.
            count = max(known, self._topics.partitions[topic], *(at + 1 for name, at in self._stored if name == topic))
            for partition in filter(self._routing.reads, range(known, count)):
                source = Input(kind, topic, partition, *self._stored.get((topic, partition), ()))
                self._merge.include(source)
                self._assign(source)
            self._known_partitions[topic] = count

    def _assign(self, reader: Input | Commands) -> None:
        self._readers[reader.topic, reader.partition] = reader
        offset = OFFSET_BEGINNING if reader.read_offset == UNREAD else reader.read_offset
        self._consumer.incremental_assign([TopicPartition(reader.topic, reader.partition, offset)])
