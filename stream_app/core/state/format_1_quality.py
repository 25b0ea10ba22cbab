"""Format 1 kept no probability but the served class's, so the figures that need them start afresh."""

from typing import Any

import numpy as np

from stream_app.core.state.packing import Tree

SHARES, SOURCES = 4, 2


def _with_fields(array: Any, **fields: Any) -> Any:
    """With more fields, all zero, and with the new types of any that it has."""
    types = {name: array.dtype[name] for name in array.dtype.names} | fields
    extended = np.zeros(array.shape, np.dtype(list(types.items()), align=True))
    for name in array.dtype.names:
        extended[name] = array[name]
    return extended


def _blank(shape: Any, **fields: Any) -> Any:
    return np.zeros(shape, np.dtype(list(fields.items()), align=True))


def with_shares(records: Any) -> Any:
    return _with_fields(records, carried_shares="i1", share_classes=("i2", (SHARES,)), share_odds=("u2", (SHARES,)))


def migrate_head(head: Tree) -> None:
    scores, pair = head["scores"], (2,)
    models, codes = len(scores["serving"]), len(scores["classes"])
    bare = {
        "bare_count": ("f8", pair),
        "bare_sum": ("f8", pair),
        "bare_lowest": ("f4", pair),
        "bare_highest": ("f4", pair),
    }
    scores |= {
        "serving": _with_fields(scores["serving"], labelled_classes="i8"),
        "hits": _with_fields(scores["hits"], ranked="i8", loss="f8"),
        "windows": _with_fields(scores["windows"], labelled="i4", right="i4", ranked="i4", loss="f4"),
        "totals": _blank((models, SOURCES), answered="f8", ranked="f8"),
        "pairs": _blank(models, met="i4", codes=("i4", pair), two_from="i8", two_until="i8", **bare),
        "classes": _with_fields(scores["classes"], null="i8"),
        "estimates": _blank(codes, served="f8", right="f8", expected="f8", halved_at="i8", has_label="?"),
    }
    head["class_windows"], head["has_carried"] = [0, 0], True  # as a waiting instance may have


def migrate_journalled(entry: Tree) -> Tree:
    carried, predictions = entry["batch"]["instances"]["carried"], len(entry["served"])
    rows = len(carried["confidences"])
    carried |= {
        "kinds": np.zeros(rows, np.int8),
        "starts": np.zeros(rows + 1, np.int64),
        "classes": {"codes": np.zeros(0, np.int32), "names": []},
        "probabilities": np.zeros(0, np.float32),
    }
    shape = predictions, SHARES
    return entry | {"share_classes": np.zeros(shape, np.int16), "share_odds": np.zeros(shape, np.uint16)}
