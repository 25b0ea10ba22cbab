"""Where a shard stands in its inputs, and whether that still means anything."""

import logging
from collections.abc import Mapping
from typing import NamedTuple

log = logging.getLogger(__name__)


class Position(NamedTuple):
    """An input partition's next unmerged offset, and the time of its last merged record."""

    topic: str
    partition: int
    offset: int
    time: int
    origin: str = ""  # the ids of the cluster and of the topic, apart by a slash; empty where they are unknown
    history_end: int = 0  # records before this offset are learned with no output


def is_recreated(before: str, now: str) -> bool:
    """Between two origins. A copy of a topic on another cluster has another id too, and may well have its offsets."""
    return bool(before and now) and before != now and before.rpartition("/")[0] == now.rpartition("/")[0]


def still_valid(positions: list[Position], origins: Mapping[str, str]) -> list[Position]:
    """Leaves out those in a topic that has been deleted and created again."""
    recreated = set()
    for topic, before in {position.topic: position.origin for position in positions}.items():
        if is_recreated(before, now := origins.get(topic, "")):
            log.warning("The topic %s was deleted, with any unread records. Reading the new one from its start.", topic)
            recreated.add(topic)
        elif before and now and before != now:
            log.warning("The topic %s is now on another cluster. Taking it for a copy with the same offsets.", topic)
    return [position for position in positions if position.topic not in recreated]
