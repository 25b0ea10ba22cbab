"""The `kafka.*` keys that are Reprise's own to set."""

from typing import Any

_POSITIONS = "a shard's place in its inputs is part of its state"
RESERVED = {
    "auto.offset.reset": "worker.history says where a new application starts, and worker.skip_gaps passes a gap",
    "enable.auto.commit": _POSITIONS,
    "auto.commit.enable": _POSITIONS,
    "enable.auto.offset.store": _POSITIONS,
    "group.id": "the group is the setting `name`",
    "transactional.id": "the transactional ids start with the setting `name`",
    "isolation.level": "only committed records are read",
    "enable.partition.eof": "the merge needs to know where partitions end",
    "group.protocol": "shards are shared out by the classic protocol",
    "partition.assignment.strategy": "shards are shared out by cooperative-sticky",
    "allow.auto.create.topics": "a worker creates missing topics itself, with the right settings",
    "delivery.report.only.error": "the transaction confirms what was delivered",
    "queue.buffering.max.messages": "a whole transaction must fit in the queue",
    "queue.buffering.max.kbytes": "a whole transaction must fit in the queue",
    "error_cb": "errors go to the log",
    "logger": "errors go to the log",
}


def without_reserved_keys(table: dict[str, Any]) -> dict[str, Any]:
    for key in table:
        # librdkafka also takes a topic's settings under these prefixes.
        if reason := RESERVED.get(key.removeprefix("default.topic.config.").removeprefix("topic.")):
            raise ValueError(f"Remove kafka.{key}, which would be ignored: {reason}")
    return table
