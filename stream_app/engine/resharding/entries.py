"""Moves short-term memory, a segment at a time, and gives each new shard the ids that it must know of the others'."""

from collections.abc import Callable, Iterator

import numpy as np

from stream_app.core.compiled import Array
from stream_app.engine.memory.adoption import EntryColumns
from stream_app.engine.memory.early_labels import EarlyLabel
from stream_app.engine.memory.index import HASH_BITS
from stream_app.engine.memory.limits import limits_of
from stream_app.engine.memory.store import ANSWERED, EARLY, FOREIGN, WAITING
from stream_app.engine.models.admission import name_hash, name_hashes
from stream_app.engine.models.directory import NO_HASH, NO_MODEL
from stream_app.engine.resharding.models import Renumbering
from stream_app.engine.shard_state import ShardState
from stream_app.errors import RepriseError
from stream_app.events.decoding.decoder import DEFAULT_MODEL

Ordered = tuple[Array, EntryColumns]  # with a rising number for each entry


def move_entries(
    old: list[ShardState], new: list[ShardState], renumberings: list[Renumbering], shard_of: Callable[[str], int]
) -> Iterator[int]:
    """Yields how many it has just moved."""
    is_keyed = new[0].topology.keyed_by_model
    owners = np.concatenate([name_hashes(state.admission.model_names) for state in old])
    order = np.argsort(owners)
    owners, shards = owners[order], np.concatenate([it.shards for it in renumberings])[order]
    class_hashes = [name_hashes(state.admission.class_names) for state in new]
    for queue in (ANSWERED, WAITING, EARLY):
        for columns in _merged([_of_shard(*pair, queue) for pair in zip(old, renumberings, strict=True)]):
            counting, owner = columns.keys(len(new))[1], columns.contents["owner"]
            if queue == EARLY:
                homes = _homes_of_labels(columns, counting, len(new) if is_keyed else 0, shard_of)
            else:
                homes = shards[np.searchsorted(owners, owner)]
            for shard, state in enumerate(new):
                _adopt(state, columns.take(np.flatnonzero(homes == shard)))
                if is_keyed:
                    continue
                # As `Routing` would have had it: see `memory/join.py`.
                if queue == EARLY:
                    foreign = columns.take(np.flatnonzero((homes != shard) & (owner == NO_HASH)))
                else:
                    rows = np.flatnonzero(
                        (homes != shard) & ((counting == shard) | (owner == name_hash(DEFAULT_MODEL)))
                    )
                    foreign = _as_foreign(columns.take(rows, only_ids=True), homes[rows], class_hashes)
                foreign.outcomes["queue"] = FOREIGN
                _adopt(state, foreign)
            yield len(homes)
    for state in new:
        _refuse_if_overfull(state)


def _of_shard(state: ShardState, renumbering: Renumbering, queue: int) -> Iterator[Ordered]:
    """Nothing says when an instance was answered, so those of several shards are interleaved evenly."""
    done, size = 0, state.memory.store.queues[queue]["size"]
    for columns in state.memory.columns(queue):
        records, rows = columns.instance_records, len(columns.contents)
        records["model"] = np.append(renumbering.models, NO_MODEL)[records["model"]]
        records["carried"] = renumbering.of_codes(records["carried"])
        columns.outcomes["label"] = renumbering.of_codes(columns.outcomes["label"])
        yield (done + np.arange(rows)) / size if queue == ANSWERED else np.maximum.accumulate(records["time"]), columns
        done += rows


def _merged(sources: list[Iterator[Ordered]]) -> Iterator[EntryColumns]:
    heads = {source: head for source in sources if (head := next(source, None))}
    while heads:
        until, taken = min(order[-1] for order, _ in heads.values()), []
        for source, (order, columns) in list(heads.items()):
            count = int(np.searchsorted(order, until, "right"))
            taken.append((order[:count], columns.take(np.arange(count))))
            if count < len(order):
                heads[source] = order[count:], columns.take(np.arange(count, len(order)))
            elif head := next(source, None):
                heads[source] = head
            else:
                del heads[source]
        orders, parts = zip(*taken, strict=True)
        yield EntryColumns.joined(list(parts)).take(np.argsort(np.concatenate(orders), kind="stable"))


def _homes_of_labels(
    columns: EntryColumns, counting: Array, keyed_shards: int, shard_of: Callable[[str], int]
) -> Array:
    """With `keyed_by_model`, one that names no model is for the shard that reads its partition."""
    homes, contents = counting.copy(), columns.contents
    ends = np.cumsum((contents["id_length"].astype(np.int64) + 3) // 4 + contents["width"])
    for row, payload in enumerate(np.split(columns.words, ends[:-1])):
        label = EarlyLabel.of(payload, int(contents["id_length"][row]))
        if label.model is not None:
            homes[row] = shard_of(label.model)
        elif keyed_shards:
            homes[row] = label.partition % keyed_shards
    return homes


def _as_foreign(ids: EntryColumns, homes: Array, class_hashes: list[Array]) -> EntryColumns:
    """Another shard's instance has no model here, and the top of its class's hash for a label."""
    labels = ids.outcomes["label"]
    for shard, hashes in enumerate(class_hashes):
        rows = np.flatnonzero((homes == shard) & (labels >= 0))
        labels[rows] = hashes[labels[rows]] >> np.uint64(64 - HASH_BITS)
    ids.instance_records["model"] = NO_MODEL
    return ids


def _adopt(state: ShardState, columns: EntryColumns) -> None:
    if len(columns.contents):
        state.memory.adopt(columns)
        state.memory.prepare()


def _refuse_if_overfull(state: ShardState) -> None:
    limits, queues = limits_of(state.topology)[0], state.memory.store.queues
    for setting, used, most in (
        ("max_waiting", queues[WAITING]["size"], limits["max_waiting"]),
        ("max_early", queues[EARLY]["size"], limits["max_early"]),
        ("max_megabytes", queues[WAITING]["feature_bytes"], limits["max_feature_bytes"]),
        ("max_gigabytes", queues[WAITING]["charged_bytes"], limits["max_charged_bytes"]),
    ):
        if used > most:
            raise RepriseError(f"A shard would have more waiting than memory.{setting} allows. Raise that first.")
