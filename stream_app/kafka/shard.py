"""One shard from its recovery to its hand-over or its first failed transaction. Every method blocks."""

import logging
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing

from stream_app.core.state.packing import Tree
from stream_app.engine.outputs import Outputs
from stream_app.events.batch import Batch
from stream_app.events.dead_letters import dead_letter
from stream_app.events.decoding.decoder import Decoded
from stream_app.kafka.control import FOR_EVERY_SHARD, Command
from stream_app.kafka.ends import Ends
from stream_app.kafka.lease import Lease
from stream_app.kafka.observer import Commit, Observer
from stream_app.kafka.outgoing import Document, dead_letters_of, output_writes
from stream_app.kafka.pacing import Throttle, WindowSize
from stream_app.kafka.positions import Position
from stream_app.kafka.reporting import reported_statistics
from stream_app.kafka.routing import Routing
from stream_app.kafka.source import Source, Window
from stream_app.kafka.state_topic import entries
from stream_app.kafka.state_topic.maintenance import Maintenance
from stream_app.kafka.state_topic.reader import StateReader
from stream_app.kafka.state_topic.recovery import recover
from stream_app.kafka.state_topic.segment_cache import SegmentCache
from stream_app.kafka.state_topic.writer import SnapshotCost, StateWriter
from stream_app.kafka.topic_watch import TopicWatch
from stream_app.kafka.topics import control_topic, state_topic
from stream_app.kafka.transactions import Transactions
from stream_app.settings.topology import Topology
from stream_app.state_folder import ShardFolder

log = logging.getLogger(__name__)


class Shard:
    def __init__(self, topology: Topology, lease: Lease, observers: Sequence[Observer]) -> None:
        self._topology, self._lease, self._observers = topology, lease, observers
        self._number = lease.shard
        self._routing = Routing(topology, lease.shard)
        self._window_size = WindowSize()
        self._window_started = 0.0
        self._reports, self._progress_lines = Throttle(1), Throttle(2)
        self._has_news, self._has_reported = True, False
        self._clients = ExitStack()

    def open(
        self, group_metadata: Callable[[], bytes], topics: TopicWatch, until: list[Position] | None = None
    ) -> None:
        """Fences first and restores second, so that nothing can be committed that this shard has not seen."""
        topology, started = self._topology, time.monotonic()
        self._report_recovery(0)
        transactions = self._clients.enter_context(closing(Transactions(topology, self._lease, group_metadata)))
        transactions.fence()
        ends = self._clients.enter_context(closing(Ends(topology)))
        [end] = ends.of([(state_topic(topology), self._number)])
        folder = self._clients.enter_context(closing(ShardFolder(topology, self._number)))
        with closing(StateReader(topology, self._number, end, self._lease.step_unless_ending)) as reader:
            disk = self._clients.enter_context(closing(SegmentCache(folder, reader)))
            self._engine, stored = recover(topology, reader, disk, self._report_recovery)
        for observer in self._observers if stored.manifest else ():
            observer.state_size(self._number, stored.state_bytes)
        self._writer = StateWriter(topology, self._number, stored, transactions, ends)
        self._maintenance = Maintenance(self._engine, self._writer, disk, self._report_snapshot)
        if not self._writer.is_manifest_current:
            self._maintenance.write_whole()
        disk.fill_in_background()
        source = Source(topology, self._lease, stored.positions, topics, ends, until)
        self._source = self._clients.enter_context(closing(source))
        seconds = time.monotonic() - started
        log.info("Shard %d is serving: recovered to journal entry %d in %.1f s", self._number, stored.number, seconds)
        for observer in self._observers:
            observer.recovered(self._number, seconds)

    def next_window(self) -> Window | None:
        self._lease.step()
        started = time.thread_time()
        # One task between two windows, so that their pauses do not add up. However slow the windows, both get turns.
        self._has_reported = not self._has_reported and self._reports.run(self._report)
        is_busy = self._has_reported or self._maintenance.advance(self._window_size)
        self._window_started = time.thread_time()
        events = self._window_size.after_maintenance(self._window_started - started)
        return self._source.next_window(events, waits=not is_busy)

    def learn(self, window: Window, instances: Decoded, labels: Decoded) -> None:
        events = self._routing.own_events(window.merged.events, instances, labels)
        batch = Batch(instances.table, labels.table, events, window.complete_until, window.is_history)
        started = time.thread_time()
        outputs = self._engine.process(batch)
        entry = entries.of_batch(batch, outputs) if len(events) else {}
        replay_seconds = time.thread_time() - started
        dead_letters = dead_letters_of(self._topology, window.merged, (instances, labels), batch, outputs)
        for failure in outputs.failures:
            log.error("Shard %d: %r", self._number, failure)
        self._commit(window, entry, Commit(batch, outputs, dead_letters, 0), replay_seconds)
        models = max(len(decoded.table.models.names) for decoded in (instances, labels))
        seconds, all_models = time.thread_time() - self._window_started, len(outputs.predictions.vocabulary.models)
        self._window_size.adapt(len(window.merged.events), models, seconds, all_models)

    def obey(self, window: Window, command: Command) -> None:
        started = time.thread_time()
        outputs, dead_letters = self._apply(command)
        entry = {} if outputs is None else entries.of_command(command)
        self._commit(window, entry, Commit(None, outputs, dead_letters, 0), time.thread_time() - started)
        if outputs is not None and outputs.drift_events[-1]["command"] == "forget":
            self._maintenance.wants_snapshot = True  # as the journal may hold the value

    def finish(self) -> None:
        """Leaves the next owner, which may be a newer version, no journal to replay."""
        self._report()
        self._maintenance.finish()

    def close(self) -> None:
        for observer in self._observers:
            observer.released(self._number)
        self._clients.close()

    def _apply(self, command: Command) -> tuple[Outputs | None, list[Document]]:
        try:
            arguments = command.arguments()
        except ValueError as error:
            place = control_topic(self._topology), 0, command.offset
            letter = dead_letter(*place, "not_a_command", str(error), command.text)
            return None, [letter] if self._routing.owns(None) else []
        if not (arguments["action"] in FOR_EVERY_SHARD or self._routing.owns(arguments["model"])):
            return None, []
        outputs = self._engine.control(arguments, command.payload)
        outputs.drift_events[-1]["shard"] = self._number
        return outputs, []

    def _commit(self, window: Window, entry: Tree, commit: Commit, replay_seconds: float) -> None:
        writes = output_writes(self._topology, commit.outputs, commit.dead_letters, window.merged.instances.headers)
        started = time.monotonic()
        self._writer.commit(entry, window.positions, writes, replay_seconds)
        commit = commit._replace(seconds=time.monotonic() - started)
        self._has_news = True
        for observer in self._observers:
            observer.committed(self._number, commit)

    def _report_snapshot(self, cost: SnapshotCost) -> None:
        self._has_news = True
        for observer in self._observers:
            observer.snapshot(self._number, *cost)

    def _report(self) -> None:
        """Only between transactions does the Engine hold nothing but committed work."""
        lag = self._source.lag()
        statistics = reported_statistics(self._engine) if self._has_news else None
        self._has_news = False
        for observer in self._observers:
            observer.lag(self._number, lag)
            if statistics is not None:
                observer.statistics(self._number, statistics)
            observer.inspect(self._number, self._engine)

    def _report_recovery(self, share: float) -> None:
        self._progress_lines.run(lambda: log.info("Shard %d is recovering: %.0f%%", self._number, 100 * share))
        for observer in self._observers:
            observer.recovering(self._number, share)
