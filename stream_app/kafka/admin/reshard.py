"""Moving an application's state to another number of shards, while its workers are stopped.

The new snapshots are written beside the old state, where they count for nothing. Then one transaction gives every
partition its new manifest, so an interruption leaves the old state or the new, whole.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from functools import partial

from confluent_kafka import KafkaException, TopicPartition

from stream_app.engine.engine import Engine
from stream_app.errors import BrokerError, RepriseError, UnavailableError
from stream_app.kafka import clients
from stream_app.kafka.admin.catching_up import catch_up, furthest, lagging
from stream_app.kafka.ends import Ends
from stream_app.kafka.lease import Lease
from stream_app.kafka.pacing import Throttle
from stream_app.kafka.positions import Position
from stream_app.kafka.routing import Routing, shard_of
from stream_app.kafka.state_topic.read_only import check_stored_state, read_state
from stream_app.kafka.state_topic.reader import StateReader
from stream_app.kafka.state_topic.recovery import Stored, recover, without_engine
from stream_app.kafka.state_topic.segment_cache import SegmentCache
from stream_app.kafka.state_topic.writer import StateWriter
from stream_app.kafka.topic_watch import TopicWatch
from stream_app.kafka.topics import Cluster, control_topic, state_topic
from stream_app.kafka.transactions import Transactions, Writes
from stream_app.settings.topology import Topology
from stream_app.state_folder import ShardFolder, TemporaryFolder

LEAVING_SECONDS = 10  # a killed worker stays in its group for its session timeout


def reshard(topology: Topology, shards: int, say: Callable[[str], None]) -> None:
    cluster = Cluster(topology)
    has_topic = cluster.partitions(state_topic(topology))
    if not (found := has_topic and read_state(topology, 0, StateReader.manifest)):
        raise BrokerError(
            f"{topology.name} has no state on {clients.servers(topology)}. Give this command the workers' topology."
        )
    if found[1].settings["routing"]["shards"] == shards:
        say(f"{topology.name} has {shards} shards already.")
        return
    check_stored_state(topology, cluster)
    Cluster(topology.model_copy(update={"shards": shards})).check_inputs()
    deadline = time.monotonic() + LEAVING_SECONDS
    while workers := cluster.workers():
        if time.monotonic() > deadline:
            raise RepriseError(f"Stop the workers first: {workers} of them are in the group {topology.name}.")
        time.sleep(0.5)
    with closing(TemporaryFolder(topology)) as folder, closing(clients.consumer(topology)) as outsider:
        worker = topology.worker.model_copy(update={"state_dir": str(folder.made())})
        topology, metadata = topology.model_copy(update={"worker": worker}), outsider.consumer_group_metadata()
        try:
            _Resharding(topology, shards, cluster, metadata, say).run()
        except KafkaException as error:
            raise UnavailableError(
                f"Kafka failed, or a worker has started: {error.args[0].str()}. The state is whole. Run this again."
            ) from None
    say(f"{topology.name} now has {shards} shards. Start its workers with shards={shards}.")


class _Resharding:
    def __init__(
        self, topology: Topology, shards: int, cluster: Cluster, group_metadata: bytes, say: Callable[[str], None]
    ) -> None:
        self._old, self._new = topology, topology.model_copy(update={"shards": shards})
        self._cluster, self._group_metadata, self._say = cluster, lambda: group_metadata, say
        self._topics = TopicWatch(topology, cluster)

    def run(self) -> None:
        while True:
            with ExitStack() as self._clients:
                self._ends = self._clients.enter_context(closing(Ends(self._old)))
                self._transactions = [self._fenced(shard) for shard in range(self._old.shards)]
                engines, stored = zip(*map(self._recovered, range(self._old.shards)), strict=True)
                self._topics.look()
                positions = furthest([it.positions for it in stored], self._topics.origins)
                behind = [n for n, it in enumerate(stored) if lagging(it.positions, self._own(self._old, n, positions))]
                if not behind:
                    return self._replace(list(stored), self._moved(list(engines)), positions)
            for shard in behind:
                self._say(f"Shard {shard} stopped before the others, and catches up with them")
                catch_up(self._old, shard, self._own(self._old, shard, positions), self._group_metadata, self._topics)

    def _fenced(self, shard: int) -> Transactions:
        transactions = self._clients.enter_context(closing(Transactions(self._old, Lease(shard), self._group_metadata)))
        transactions.fence()
        return transactions

    def _reader(self, shard: int) -> closing[StateReader]:
        return closing(StateReader(self._old, shard, self._ends.of([(state_topic(self._old), shard)])[0], lambda: None))

    def _recovered(self, shard: int) -> tuple[Engine, Stored]:
        self._say(f"Reading shard {shard}")
        folder = self._clients.enter_context(closing(ShardFolder(self._old, shard)))
        with self._reader(shard) as reader:
            return recover(self._old, reader, self._clients.enter_context(closing(SegmentCache(folder, reader))))

    def _own(self, topology: Topology, shard: int, positions: list[Position]) -> list[Position]:
        reads = Routing(topology, shard).reads
        return [it for it in positions if it.topic == control_topic(topology) or reads(it.partition)]

    def _moved(self, engines: list[Engine]) -> list[Engine]:
        folders = [self._clients.enter_context(closing(TemporaryFolder(self._old))) for _ in range(self._new.shards)]
        new, lines, moved = [Engine(self._new, folder) for folder in folders], Throttle(10), 0
        for count in Engine.reshard(engines, new, partial(shard_of, shards=self._new.shards)):
            moved += count
            lines.run(partial(self._say, f"Moved {moved:,} instances and labels so far"))
        return new

    def _replace(self, stored: list[Stored], engines: list[Engine], positions: list[Position]) -> None:
        """Kafka cannot remove a partition, so one that is left over gets an empty shard."""
        partitions = self._cluster.widen(state_topic(self._old), len(engines))
        self._ends = self._clients.enter_context(closing(Ends(self._old)))  # only new clients know the new partitions
        for shard in range(len(stored), partitions):
            self._transactions.append(self._fenced(shard))
            with self._reader(shard) as reader:
                stored.append(without_engine(reader))
        writers = []
        for shard in range(partitions):
            is_used = shard < len(engines)
            self._say(f"Writing shard {shard}" if is_used else f"Emptying partition {shard}")
            stored[shard].positions = self._own(self._new, shard, positions) if is_used else []
            writers.append(
                writer := StateWriter(self._new, shard, stored[shard], self._transactions[shard], self._ends)
            )
            stored[shard].stamps = {}
            snapshot = writer.begin_snapshot(engines[shard] if is_used else Engine(self._new))
            while not snapshot.is_sent:
                writer.send_slice(snapshot)
        self._transactions[-1].commit(self._conclusions(writers, positions), [])

    def _conclusions(self, writers: list[StateWriter], positions: list[Position]) -> Iterator[Writes]:
        """A worker that starts now waits for this transaction. One that started sooner has fenced a producer."""
        yield from [writer.conclusion()[0] for writer in writers]
        self._transactions[-1].flush()
        control = control_topic(self._old)
        offset = max([0, *(it.offset for it in positions if it.topic == control)])
        for transactions in self._transactions[:-1]:
            transactions.commit([], [TopicPartition(control, 0, offset)])
