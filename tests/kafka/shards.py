"""The real Shard on a real broker, driven step by step in the test's own process, with no group and no Faust."""

import sys
from collections import defaultdict
from contextlib import closing

from confluent_kafka import Consumer

from load_tests.harness.traffic import STAMP
from load_tests.harness.waiting import wait_for
from stream_app import Reprise
from stream_app.events.batch import TICK
from stream_app.events.decoding.decoder import Decoder
from stream_app.kafka.admin.catching_up import lagging
from stream_app.kafka.lease import Lease
from stream_app.kafka.observer import Observer
from stream_app.kafka.positions import Position
from stream_app.kafka.routing import Routing
from stream_app.kafka.shard import Shard
from stream_app.kafka.state_topic.read_only import load_engine
from stream_app.kafka.topic_watch import TopicWatch
from stream_app.kafka.topics import Cluster
from stream_app.settings.loading import load_topology


def topology_of(app, *overrides):
    return load_topology(app.arguments[1], [*app.arguments[3::2], *overrides])


class DrivenShard(Observer):
    """Leaving its `with` block is a crash, unless `finish` came first."""

    def __init__(self, app, *overrides, number=0):
        self.topology = topology_of(app, *overrides)
        self.topics = TopicWatch(self.topology, Cluster(self.topology))
        self.events = self.commits = 0
        self.snapshots = []
        self.before_each_transaction = lambda: None
        with closing(Consumer({**app.client_settings, "group.id": self.topology.name})) as outsider:
            self._group_metadata = outsider.consumer_group_metadata()
        self._decoder = Decoder(self.topology)
        self._shard = Shard(self.topology, Lease(number), [self])
        self.finish = self._shard.finish

    def __enter__(self):
        self._shard.open(lambda: self.before_each_transaction() or self._group_metadata, self.topics)
        return self

    def __exit__(self, *_):
        self._shard.close()

    def step(self):
        window = self._shard.next_window()
        if window and window.command:
            self._shard.obey(window, window.command)
        elif window:
            instances, labels, events = window.merged
            self._shard.learn(window, self._decoder.instances(*instances[:2]), self._decoder.labels(*labels[:2]))
            self.events += int((events["kind"] != TICK).sum())

    def want_snapshot(self):
        self._shard._maintenance.wants_snapshot = True

    def limit_windows(self, events):
        self._shard._window_size.events, self._shard._window_size.adapt = events, lambda *_: None

    def run_until(self, check):
        def has_happened():
            for _ in range(4):
                if check():
                    return True
                self.step()
            return False

        wait_for(has_happened, "the shard", 60)

    def read(self, events):
        """Until it has committed this many more records."""
        total = self.events + events
        self.run_until(lambda: self.events >= total)

    def read_to_end(self, app):
        reads = Routing(self.topology, self._shard._number).reads
        ends = [
            Position(app.topic(role), partition, end, 0)
            for role in ("instances", "labels")
            for partition, end in enumerate(app.end_offsets(role))
            if end and reads(partition)
        ]
        self.run_until(lambda: not lagging(self._shard._writer.stored.positions, ends))

    def committed(self, shard, commit):
        self.commits += 1

    def snapshot(self, shard, written_bytes, state_bytes, seconds):
        self.snapshots.append((written_bytes, state_bytes))


def stored_statistics(app, *overrides, shard=0):
    """Once the last commit's markers have been written."""
    app.settle("state")
    return load_engine(topology_of(app, *overrides), shard).statistics()


def undisturbed(events, topology="default", settings=()):
    """What the Engine gives for these events with no broker in between."""
    documents = [event.document for event in events]
    return Reprise(topology, settings).process(documents, [document[STAMP] for document in documents])


def by_model(messages):
    grouped = defaultdict(list)
    for message in messages:
        grouped[message["model"]].append(message)
    return grouped


def by_id(messages):
    return sorted(messages, key=lambda message: int(message["id"]))


def patched_worker(code):
    """A `program` for `start_worker` that runs `code` first."""
    return [sys.executable, "-c", f"{code}\nfrom stream_app.cli import main\nmain()"]
