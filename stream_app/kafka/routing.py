"""Which shard a model, and so an event, belongs to."""

import functools
import struct

import numpy as np

from stream_app.core.compiled import Array
from stream_app.events.batch import ACCEPTED, INSTANCE, LABEL, REJECTED
from stream_app.events.decoding.decoder import Decoded, Rejection
from stream_app.settings.topology import Topology

MURMUR_SEED, MURMUR_FACTOR, WORD = 0x9747B28C, 0x5BD1E995, 0xFFFFFFFF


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
        is_own = np.ones(len(events), bool)
        for kind, decoded in ((INSTANCE, instances), (LABEL, labels)):
            owners = self._owners(decoded)
            if self._is_keyed:
                self._reject_strays(decoded, owners)
            else:
                is_own[events["kind"] == kind] = owners == self._shard
                if self._shard != 0:
                    decoded.rejections.clear()
        return events if self._is_keyed else events[is_own]

    def _owners(self, decoded: Decoded) -> Array:
        codes, names = decoded.table.models
        of_name = np.array([shard_of(name, self._shards) for name in names], np.int32)
        owners = np.full(len(codes), self._shard if self._is_keyed else 0)
        is_readable = decoded.table.status == ACCEPTED
        owners[is_readable] = of_name[codes[is_readable]]
        return owners

    def _reject_strays(self, decoded: Decoded, owners: Array) -> None:
        for row in np.flatnonzero(owners != self._shard).tolist():
            decoded.table.status[row] = REJECTED
            decoded.rejections[row] = Rejection(
                "wrong_partition",
                f"keyed_by_model is set, and this record's model belongs to shard {owners[row]}, which does not read "
                "this partition. Key records by their model, with the murmur2 partitioner.",
            )
