"""Reading a shard's state without owning it: nothing is written, and the owner is not disturbed."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from confluent_kafka import KafkaException

from stream_app.engine.engine import Engine
from stream_app.errors import DiskError, StateError, UnavailableError
from stream_app.kafka.ends import Ends
from stream_app.kafka.failures import raise_if_lasting
from stream_app.kafka.state_topic.compatibility import check_compatible
from stream_app.kafka.state_topic.reader import StateReader
from stream_app.kafka.state_topic.records import NO_MANIFEST, Manifest
from stream_app.kafka.state_topic.recovery import Stored, recover
from stream_app.kafka.state_topic.segment_cache import SegmentCache
from stream_app.kafka.topic_watch import state_was_deleted
from stream_app.kafka.topics import Cluster, state_topic
from stream_app.settings.topology import Topology
from stream_app.state_folder import TemporaryFolder

TRIES = 6


def load_engine(topology: Topology, shard: int) -> Engine:
    """A copy of a shard's Engine as last committed."""
    return read_state(topology, shard, lambda reader: copy_of_shard(topology, reader)[0])


def copy_of_shard(topology: Topology, reader: StateReader) -> tuple[Engine, Stored]:
    """Of its segments, it fetches the keys and what the journal touches. The files go with the Engine."""
    with closing(SegmentCache(TemporaryFolder(topology), reader)) as disk:
        try:
            return recover(topology, reader, disk)
        except OSError as error:
            raise DiskError(str(error)) from None


def check_stored_state(topology: Topology, cluster: Cluster | None = None) -> None:
    """Raises StateError if the state is gone, too new or does not fit `topology`. It reads only the manifests."""
    cluster = cluster or Cluster(topology)
    topic = state_topic(topology)

    def stored() -> list[Manifest]:
        shards = range(min(topology.shards, cluster.partitions(topic)))
        return [found[1] for shard in shards if (found := read_state(topology, shard, StateReader.manifest))]

    # A shard commits its first manifest before its first offsets, and another worker may just have done both.
    if not (manifests := stored()) and cluster.has_input_offsets() and not (manifests := stored()):
        raise state_was_deleted(topic)
    for manifest in manifests:
        check_compatible(manifest.settings, topology)


def read_state[Reading](topology: Topology, shard: int, read: Callable[[StateReader], Reading]) -> Reading:
    """The owner may replace a snapshot, and compaction remove it, while it is read.

    So damage, or finding nothing, counts only once a second look meets the same manifest.
    """
    previous = None
    for _ in range(TRIES):
        with read_only_reader(topology, shard) as reader:
            offset = NO_MANIFEST
            try:
                offset = reader.manifest_offset
                reading = read(reader)
                if offset != NO_MANIFEST or offset == previous or not reader.end:
                    return reading
            except StateError:
                if offset == previous:
                    raise
            previous = offset
    raise UnavailableError(f"The state of shard {shard} is replaced faster than it can be read from here. Try again.")


@contextmanager
def read_only_reader(topology: Topology, shard: int) -> Iterator[StateReader]:
    """It reads what has been settled, and waits for no open transaction."""
    topic = state_topic(topology)
    try:
        with closing(Ends(topology, only_settled=True)) as ends:
            [end] = ends.of([(topic, shard)])
        with closing(StateReader(topology, shard, end, step=lambda: None)) as reader:
            yield reader
    except KafkaException as error:
        raise_if_lasting(error.args[0], f"read the topic {topic}", topology.name)
        raise UnavailableError(f"Cannot read {topic}: {error.args[0].str()}") from None
