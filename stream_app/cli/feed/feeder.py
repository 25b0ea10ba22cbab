"""A feed: looks at the file and the topics, and then sends the schedule's events at the right pace."""

import threading
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field

import orjson
from confluent_kafka import KafkaException

from stream_app.backtest.files.rows import RowReader
from stream_app.backtest.files.schedule import Arrival, Schedule, Step
from stream_app.cli.feed.consumer import FeedConsumer, explained
from stream_app.cli.feed.sender import Sender, values_of
from stream_app.cli.feed.stamps import Stamps
from stream_app.core.compiled import Array
from stream_app.errors import RepriseError
from stream_app.events.batch import INSTANCE
from stream_app.events.decoding.column_table import ColumnTable
from stream_app.events.decoding.decoder import Decoder
from stream_app.events.decoding.fields import without
from stream_app.settings.topology import Topology
from stream_app.strategies import strategy_class

LONGEST_WAIT_FOR_CLOCK = 60
QUIET_SECONDS = 5
SENDS_A_SECOND = 20
LONGEST_CATCH_UP = 2  # seconds of rows. After a longer pause it goes on at its rate, and not in a burst


@dataclass
class Feeder:
    topology: Topology
    arrival: Arrival
    say: Callable[[str], None]
    rate: float | None = None  # rows a second
    ahead: int = 20  # rows that may be sent before the requests about them are in
    show: Callable[[str], None] = lambda progress: None
    stop: threading.Event = field(default_factory=threading.Event)

    def feed_file(self, open_reader: Callable[[], RowReader]) -> Sender:
        """Reads the file twice, so that nothing is sent of one that cannot be read to its end."""
        try:
            with closing(FeedConsumer(self.topology)) as consumer:
                contents = consumer.contents()
                rows, stamps = self._survey(open_reader(), contents.instances), Stamps(contents.newest_stamp)
                if not (self.rate or self.arrival.requested):
                    self._wait_for_clock(stamps.make_room(2 * rows) / 1000)
                return self.feed(open_reader(), stamps, consumer if self.arrival.requested else None)
        except KafkaException as error:
            raise explained(error, self.topology) from None

    def feed(self, reader: RowReader, stamps: Stamps, consumer: FeedConsumer | None = None) -> Sender:
        """With a `consumer`, it keeps in step with the worker and answers its requests."""
        schedule = Schedule(self.arrival, reader.used, self.topology.seed, self.topology.memory.max_waiting)
        singly = strategy_class(self.topology.strategy.kind).traits.asks_about_past
        sender, self._began = Sender(self.topology, stamps), time.monotonic()
        if consumer:
            consumer.follow_requests()
        for rows in reader:
            sender.refuse(rows.dead_letters)
            for step in schedule.steps(rows, singly=singly, at_least=self.ahead):
                self._send(sender, step, rows.instances)
                if consumer:
                    sender.flush()
                    schedule.request(consumer.wait_for_worker(self.say))
            if self.stop.is_set():
                return sender
        quiet_at = time.monotonic() + QUIET_SECONDS
        while True:
            for step in schedule.last_steps():
                self._send(sender, step, ColumnTable({}, 0))
            sender.flush()
            if not consumer or time.monotonic() > quiet_at:
                return sender
            if requests := consumer.requests(0.1):
                schedule.request(requests)
                quiet_at = time.monotonic() + QUIET_SECONDS

    def _send(self, sender: Sender, step: Step, instances: ColumnTable) -> None:
        for events in self._slices(step.events):
            early = self._began + sender.sent[INSTANCE] / self.rate - time.monotonic() if self.rate else 0
            self._began += max(0, -early - LONGEST_CATCH_UP)
            if self.stop.wait(early):
                return
            if self.rate or self.arrival.requested:
                sender.stamps.make_room(len(events))
            sender.send(events, instances, step.labels)
            self.show(f"{sender.sent[INSTANCE]:,} instances sent")

    def _slices(self, events: Array) -> list[Array]:
        size = max(1, int(self.rate / SENDS_A_SECOND)) if self.rate else len(events)
        return [events[start : start + size] for start in range(0, len(events), size)]

    def _survey(self, reader: RowReader, earlier: list[bytes]) -> int:
        """Counts the rows, and compares them with the instances of the same ids that the topic holds."""
        table = Decoder(self.topology).instances(earlier).table
        held = dict(zip(table.ids.tolist(), earlier, strict=True))
        repeats = []
        for rows in reader:
            self.show(f"{reader.count:,} rows read")
            ids = list(map(str, rows.instances.values("id"))) if held else []
            known = [row for row, id in enumerate(ids) if id in held]
            values = values_of(self.topology, INSTANCE, rows.instances.take(known))
            repeats += [
                _is_same(value, held[ids[row]], self.topology) for row, value in zip(known, values, strict=True)
            ]
        if not reader.count:
            raise RepriseError("The file has no rows.")
        if not all(repeats) and "id" not in reader.used:
            raise RepriseError(
                "The instances topic has other rows under this file's row numbers, so a worker would drop these as "
                "duplicates and give their labels to the wrong rows. Tell them apart, as in --id-prefix march-"
            )
        if repeats:
            self.say("The topic already has ids of this file. A worker that remembers them skips them as duplicates.")
        for note in reader.notes():
            self.say(f"Note: {note}")
        return reader.count

    def _wait_for_clock(self, seconds: float) -> None:
        if seconds > LONGEST_WAIT_FOR_CLOCK:
            self.say(
                "The topics' newest record leaves too few milliseconds to stamp each event apart. Labels may reach the "
                f"worker later than in a backtest; for its exact order, use new topics or wait {seconds:,.0f} s."
            )
        elif seconds > 0:
            self.say(f"Waiting {seconds:.1f} s, so that the file's stamps fit between the topics' newest and now.")
            self.stop.wait(seconds)


def _is_same(value: bytes, held: bytes, topology: Topology) -> bool:
    """Apart from the time, which `value` does not carry."""
    try:
        document = orjson.loads(held)
    except orjson.JSONDecodeError:
        return False
    return isinstance(document, dict) and orjson.loads(value) == without(document, topology.messages.instances.time)
