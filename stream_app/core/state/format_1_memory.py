"""Format 1's short-term memory, which was pages of linked slots and blocks, as columns in the order of its queues."""

import struct
from collections.abc import Iterator
from typing import Any

import numpy as np
import xxhash

from stream_app.core.state.format_1_quality import with_shares
from stream_app.core.state.packing import Tree
from stream_app.errors import StateError

PAGE_ROWS, BLOCK_WORDS, TERM_WORDS = 1 << 14, 12, 3
QUEUES = {1: 0, 2: 1, 3: 2}  # waiting, answered and early, by their old numbers
EARLY, NONE = 2, -1
ROWS_AT_ONCE = 1 << 16
EARLY_LABEL = struct.Struct("<Qqihh")  # its class's hash, its offset and partition, and the lengths of its two names
COUNTS = (
    "sequence clock predicted history duplicate_instances joined duplicate_labels corrected withdrawn unmatched "
    "rejected_labels presumed held erasures expired_by_age over_max_waiting over_max_answered over_max_early "
    "over_max_megabytes over_max_gigabytes over_max_classes last_sweep late_labels thinned_labels expiry_debt"
)


def _table(rows: int, **columns: Any) -> Any:
    array = np.zeros(rows, np.dtype([(name, np.asarray(it).dtype) for name, it in columns.items()], align=True))
    for name, column in columns.items():
        array[name] = column
    return array


def _counts(rows: int, names: str, **known: Any) -> Any:
    return _table(rows, **{name: known.get(name, 0) for name in names.split()})


def _zeros(names: str, kind: Any) -> dict[str, Any]:
    return dict.fromkeys(names.split(), kind(0))


def migrate_head(head: Tree) -> None:
    """Only classes that had been learned still count towards `models.max_classes`."""
    memory, admission, directory = head["memory"], head["admission"], head["admission"]["directory"]
    models, codes, used = directory["models"], directory["codes"], len(admission["classes"])
    is_labelled = (codes["number"] != NONE) & (np.arange(len(codes)) < used)
    lateness = _zeros("timely late finds credit", float) | {"faded_at": 0}
    directory["codes"] = _table(
        len(codes), model=codes["model"], number=codes["number"], is_labelled=is_labelled, **lateness
    )
    lateness = {"slowest": np.int32(0), "half_life": 0.0, "late_weight": 0.0, "recent_labels": 0.0, "faded_at": 0}
    columns = {name: models[name] for name in models.dtype.names}
    directory["models"] = _table(len(models), **columns, labelled_codes=models["classes"], **lateness)
    counts = {name: memory["ledger"][name] for name in memory["ledger"].dtype.names}
    head["memory"] = {
        "counts": _counts(1, COUNTS, **counts, over_max_classes=admission["refused"].pop("max_classes")),
        "queues": _counts(4, "size feature_bytes charged_bytes"),
        "forgotten": _table(
            0, **_zeros("model term terms column", np.int32), number=np.float32(0), before=0, erasure=0
        ),
        "expired": _table(0, fingerprint=np.uint32(0), model=np.int32(0), **_zeros("position number", np.uint32)),
        "erasure_schedule": _counts(1, "done up_to began_at"),
        "segments": None,
        "entry": None,
        "format_1": {name: memory[name] for name in ("usage", "queues")}
        | {"models": admission["models"], "classes": admission["classes"]},
    }


def entries(head: Tree, pages: dict[str, Any]) -> Iterator[dict[str, Any]]:
    try:
        yield from _entries(head, pages)
    except (LookupError, TypeError, ValueError, AttributeError, struct.error) as error:
        raise StateError(f"The state is no whole snapshot of format 1: {error!r}.") from None


def _hash(name: str) -> int:
    return xxhash.xxh3_64_intdigest(name.encode()) | 1


def _entries(head: Tree, pages: dict[str, Any]) -> Iterator[dict[str, Any]]:
    def whole(name: str, used: str) -> Any:
        found = [pages.pop(f"{name}/{start}") for start in range(0, head["usage"][used][0], PAGE_ROWS)]
        return np.concatenate(found, dtype=found[0].dtype)

    if not head["usage"]["blocks"][0]:
        return
    tickets, outcomes, links, contents = (whole(name, "slots") for name in ("tickets", "outcomes", "links", "contents"))
    blocks, next_blocks = whole("blocks", "blocks"), whole("next_blocks", "blocks")
    owners, later = np.array(list(map(_hash, head["models"])), np.uint64), links["later"].tolist()
    for old, queue in QUEUES.items():
        slot, _, size = head["queues"][old].item()
        for start in range(0, size, ROWS_AT_ONCE):
            slots = []
            for _ in range(min(ROWS_AT_ONCE, size - start)):
                slots.append(slot)
                slot = later[slot]
            columns = {name: contents[name][slots] for name in ("id_length", "width", "term_count")}
            lengths = (
                (columns["id_length"].astype(np.int64) + 3) // 4 + columns["width"] + TERM_WORDS * columns["term_count"]
            )
            columns |= {name: outcomes[name][slots] for name in ("closed_at", "label")}
            columns |= {"instance_records": with_shares(tickets[slots]), "queue": queue}
            columns["owner"] = owners[tickets["model"][slots]]
            columns["words"] = _payloads(blocks, next_blocks, contents["first_block"][slots], lengths)
            yield _with_names(columns, lengths, head) if queue == EARLY else columns


def _payloads(blocks: Any, next_blocks: Any, firsts: Any, lengths: Any) -> Any:
    words, block, at = np.zeros(lengths.sum(), np.uint32), firsts, np.cumsum(lengths) - lengths
    while len(block):
        is_used = np.arange(BLOCK_WORDS) < lengths[:, None]
        words[(at[:, None] + np.arange(BLOCK_WORDS))[is_used]] = blocks[block][is_used]
        goes_on = lengths > BLOCK_WORDS
        block, at, lengths = next_blocks[block[goes_on]], at[goes_on] + BLOCK_WORDS, lengths[goes_on] - BLOCK_WORDS
    return words


def _with_names(columns: dict[str, Any], lengths: Any, head: Tree) -> dict[str, Any]:
    """An early label had the numbers of its model and its class, and now has their names."""
    data, payloads, records = columns["words"].tobytes(), [], columns["instance_records"]
    for row, (end, length) in enumerate(zip((4 * np.cumsum(lengths)).tolist(), lengths.tolist(), strict=True)):
        model, label = head["models"][records["model"][row]], head["classes"][columns["label"][row]]
        names, origin = (model + label).encode(), struct.unpack("<qq", data[end - 16 : end])
        rest = EARLY_LABEL.pack(_hash(label), *origin, len(model.encode()), len(label.encode())) + names
        rest += bytes(-len(rest) % 4)
        payloads.append(data[end - 4 * length : end - 16] + rest)
        columns["width"][row] = len(rest) // 4
    records["model"] = NONE
    return columns | {"label": NONE, "words": np.frombuffer(bytearray().join(payloads), np.uint32)}
