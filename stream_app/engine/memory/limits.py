"""The settings that bound short-term memory, as the join reads them."""

from stream_app.core.compiled import Array, single
from stream_app.engine.memory.join_state import LIMITS, NEVER
from stream_app.engine.models.admission import name_hash
from stream_app.events.decoding.decoder import DEFAULT_MODEL
from stream_app.settings.topology import Topology

MEGABYTE, GIGABYTE = 1 << 20, 1 << 30
FOREIGN_SHARE = 1 / 3  # of the bytes. More keeps the counts of labels exact for longer, at the cost of instances.
FOREIGN_BYTES_PER_FEATURE_BYTE = 8  # an id alone is charged about this many times the least that an instance is
# A lower bound or a shorter age can make a month's instances due at once, and a batch holds in RAM all that it expires.
MOST_EXPIRED_AT_ONCE = 1_000_000


def limits_of(topology: Topology) -> Array:
    memory = topology.memory
    ages = {"waiting_age": memory.waiting_age, "early_age": memory.early_age}
    ages["silence_after"] = topology.labelling.silence_after
    features, charged = memory.max_megabytes * MEGABYTE, int(memory.max_gigabytes * GIGABYTE)
    return single(
        LIMITS,
        max_waiting=memory.max_waiting,
        max_answered=memory.max_answered,
        max_early=memory.max_early,
        max_foreign=topology.shards * (memory.max_waiting + memory.max_answered + memory.max_early),
        max_feature_bytes=features,
        max_charged_bytes=charged,
        max_foreign_bytes=min(int(charged * FOREIGN_SHARE), features * FOREIGN_BYTES_PER_FEATURE_BYTE),
        max_classes=topology.models.max_classes,
        max_expiry_debt=MOST_EXPIRED_AT_ONCE,
        default_owner=name_hash(DEFAULT_MODEL),
        **{name: NEVER if age is None else age for name, age in ages.items()},
    )
