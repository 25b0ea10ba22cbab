"""Which shard a model, and so an event, belongs to."""

import functools
import struct

import numpy as np

from stream_app.core.compiled import Array
from stream_app.engine.memory.index import shards_of_ids
from stream_app.events.batch import (
    ACCEPTED,
    FOREIGN_INSTANCE,
    FOREIGN_LABEL,
    INSTANCE,
    LABEL,
    REJECTED,
    Instances,
    Labels,
)
from stream_app.events.columns import NO_NAME
from stream_app.events.decoding.decoder import DEFAULT_MODEL, Decoded, Rejection
from stream_app.settings.topology import Topology

MURMUR_SEED, MURMUR_FACTOR, WORD = 0x9747B28C, 0x5BD1E995, 0xFFFFFFFF
IGNORED = -1  # in place of an event's kind


def murmur2(data: bytes) -> int:
    """The hash of Java's default partitioner, which confluent-kafka does not offer apart from producing."""
    whole = len(data) // 4 * 4
    mixed = MURMUR_SEED ^ len(data)
    for (word,) in struct.iter_unpack("<I", data[:whole]):
        word = word * MURMUR_FACTOR & WORD
        mixed = (mixed * MURMUR_FACTOR ^ (word ^ word >> 24) * MURMUR_FACTOR) & WORD
    if whole < len(data):
        mixed = (mixed ^ int.from_bytes(data[whole:], "little")) * MURMUR_FACTOR & WORD
    mixed = (mixed ^ mixed >> 13) * MURMUR_FACTOR & WORD
    return mixed ^ mixed >> 15


@functools.lru_cache(maxsize=1 << 16)
def shard_of(model: str, shards: int) -> int:
    return (murmur2(model.encode()) & 0x7FFFFFFF) % shards


class Routing:
    def __init__(self, topology: Topology, shard: int) -> None:
        self._shard, self._shards, self._is_keyed = shard, topology.shards, topology.keyed_by_model

    def reads(self, partition: int) -> bool:
        return not self._is_keyed or partition % self._shards == self._shard

    def owns(self, model: str | None) -> bool:
        """Shard 0 takes what names no model."""
        return self._shard == (0 if model is None else shard_of(model, self._shards))

    def own_events(self, events: Array, instances: Decoded, labels: Decoded) -> Array:
        """Leaves in each `rejections` those that this shard must report, a record in the wrong partition included."""
        if self._shards == 1:
            return events
        if self._is_keyed:
            for decoded in (instances, labels):
                self._reject_strays(decoded)
            return events
        kinds = events["kind"].copy()
        kinds[events["kind"] == INSTANCE] = self._instance_kinds(instances.table)
        kinds[events["kind"] == LABEL] = self._label_kinds(labels.table)
        if self._shard != 0:
            instances.rejections.clear()
            labels.rejections.clear()
        own = events[kinds != IGNORED]
        own["kind"] = kinds[kinds != IGNORED]
        return own

    def _instance_kinds(self, table: Instances) -> Array:
        """Every shard knows the ids of `default`, as those come first for a label without a model."""
        is_default = np.array([name == DEFAULT_MODEL for name in table.models.names], bool)[table.models.codes]
        is_remembered = (table.status == ACCEPTED) & (is_default | self._counts_labels_of(table))
        return np.where(
            self._owners(table, 0) == self._shard, INSTANCE, np.where(is_remembered, FOREIGN_INSTANCE, IGNORED)
        )

    def _label_kinds(self, table: Labels) -> Array:
        is_readable, is_by_id = table.status == ACCEPTED, self._counts_labels_of(table)
        is_unnamed = is_readable & (table.models.codes == NO_NAME)
        is_counted = np.where(is_unnamed, is_by_id, self._owners(table, 0) == self._shard)
        return np.where(is_counted, LABEL, np.where(is_unnamed | (is_readable & is_by_id), FOREIGN_LABEL, IGNORED))

    def _counts_labels_of(self, table: Instances | Labels) -> Array:
        return shards_of_ids(table.ids, self._shards) == self._shard

    def _owners(self, table: Instances | Labels, otherwise: int) -> Array:
        of_name = np.array([*(shard_of(name, self._shards) for name in table.models.names), otherwise], np.int32)
        return np.where(table.status == ACCEPTED, of_name[table.models.codes], otherwise)

    def _reject_strays(self, decoded: Decoded) -> None:
        """A label without a model is for the shard that reads it."""
        owners = self._owners(decoded.table, self._shard)
        for row in np.flatnonzero(owners != self._shard).tolist():
            decoded.table.status[row] = REJECTED
            decoded.rejections[row] = Rejection(
                "wrong_partition",
                f"keyed_by_model is set, and this record's model belongs to shard {owners[row]}, which does not read "
                "this partition. Key records by their model, with the murmur2 partitioner.",
            )
