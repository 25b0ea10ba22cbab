"""Bringing stopped shards to the same place in their inputs, so that their models can share a shard."""

from collections.abc import Callable, Mapping
from contextlib import closing

from stream_app.events.batch import INSTANCE, LABEL
from stream_app.events.decoding.decoder import Decoder
from stream_app.events.registry import parsers
from stream_app.kafka.lease import Lease
from stream_app.kafka.merge import UNREAD
from stream_app.kafka.positions import Position, still_valid
from stream_app.kafka.shard import Shard
from stream_app.kafka.topic_watch import TopicWatch
from stream_app.kafka.topics import INPUT_ROLES
from stream_app.settings.topology import Topology


def furthest(of_shards: list[list[Position]], origins: Mapping[str, str]) -> list[Position]:
    positions = sorted(position for own in of_shards for position in still_valid(own, origins))
    return list({(position.topic, position.partition): position for position in positions}.values())


def lagging(positions: list[Position], targets: list[Position]) -> bool:
    offsets = {(position.topic, position.partition): position.offset for position in positions}
    return any(offsets.get((target.topic, target.partition), UNREAD) < target.offset for target in targets)


def catch_up(
    topology: Topology, number: int, targets: list[Position], group_metadata: Callable[[], bytes], topics: TopicWatch
) -> None:
    """It predicts and commits as a worker would, and reads nothing past the targets."""
    decoder, new_parsers = Decoder(topology), [parsers(topology, role) for role in INPUT_ROLES]
    with closing(Shard(topology, Lease(number), [])) as shard:
        shard.open(group_metadata, topics, until=targets)
        positions: list[Position] = []
        while lagging(positions, targets):
            if (window := shard.next_window()) is None:
                continue
            if window.command:
                shard.obey(window, window.command)
            else:
                instances, labels, _ = window.merged
                shard.learn(
                    window,
                    decoder.instances(instances.values, instances.keys, new_parsers[INSTANCE]()),
                    decoder.labels(labels.values, labels.keys, new_parsers[LABEL]()),
                )
            positions = window.positions
        shard.finish()
