"""Drift events, label requests and unmatched labels, spelled out as messages."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import orjson

from stream_app.core.instance_records import REQUEST_REASONS
from stream_app.core.strategy import Change
from stream_app.engine.memory.early_labels import EarlyLabel
from stream_app.engine.memory.join_state import AMBIGUOUS, ONE_CLASS_TOO_MANY
from stream_app.engine.outputs import Message, Refusal
from stream_app.events.batch import LABEL
from stream_app.events.features.names import feature_name
from stream_app.events.features.schema import Schema
from stream_app.settings.topology import Topology

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
LATEST_EXPIRY = 253_402_300_799_000  # milliseconds: the last second of 9999, where Python's dates end


def _short(number: float | None) -> float | None:
    return float(f"{number:.6g}") if number is not None and math.isfinite(number) else None


def _coarse(number: float) -> float | None:
    """The mean of a number that hardly varies is the number itself, which may be a card, an account or a place."""
    return float(f"{number:.{4 if abs(number) < 1e5 else 3}g}") if math.isfinite(number) else None


def _whole(number: int | None) -> int | None:
    return None if number is None else int(number)


def plain_event(kind: str, position: int, concept: int | None, **details: Any) -> Message:
    """A drift event without its `event_id` and `model`, in which nothing has moved."""
    return {
        "kind": kind,
        "evidence": "labels",
        "position": int(position),
        "began_position": None,
        "action": "none",
        "from_concept": _whole(concept),
        "to_concept": _whole(concept),
        "error_before": None,
        "error_after": None,
        "changed": [],
    } | details


def change_event(change: Change, position: int, schema: Schema, rows: int, classes: Sequence[str]) -> Message:
    changed = [
        {"feature": feature_name(schema, feature, rows), "how": how, "before": _coarse(before), "after": _coarse(after)}
        | ({} if label is None else {"class": classes[label]})
        for feature, how, before, after, label in change.changed
    ]
    return plain_event(
        change.kind,
        position,
        change.from_concept,
        evidence=change.evidence,
        began_position=_whole(change.began_position),
        action=change.action,
        to_concept=int(change.to_concept),
        error_before=_short(change.error_before),
        error_after=_short(change.error_after),
        changed=changed,
        **({} if change.label is None else {"class": classes[change.label]}),
        **({"overturns": True} if change.overturns else {}),
    )


def label_request(id_: str, model: str, reason: int, time: int, expire_after: int | None) -> Message:
    expires_at = None
    if expire_after is not None:
        moment = EPOCH + timedelta(milliseconds=min(time + expire_after, LATEST_EXPIRY))
        expires_at = moment.isoformat(timespec="seconds").replace("+00:00", "Z")
    return {"id": id_, "model": model, "reason": REQUEST_REASONS[reason], "expires_at": expires_at}


def why_refused(kind: int, topology: Topology) -> tuple[str, str]:
    """The reason and the detail for a kind of match that is a refused label."""
    if kind == AMBIGUOUS:
        return "ambiguous_label", "It names no model, and instances of several models have its id."
    if kind == ONE_CLASS_TOO_MANY:
        return (
            "too_many_classes",
            f"There are already {topology.models.max_classes:,}, which is the limit models.max_classes.",
        )
    return (
        "unmatched_label",
        "Its instance never came, or had expired, within the limits memory.max_early and memory.early_age.",
    )


def refused_label(kind: int, label: EarlyLabel, topology: Topology) -> Refusal:
    """One that waited, so that its record is long gone."""
    message: Message = {"id": label.id} | ({} if label.model is None else {"model": label.model})
    message |= {"withdraw": True} if label.label is None else {"label": label.label}
    return Refusal(LABEL, label.partition, label.offset, *why_refused(kind, topology), orjson.dumps(message))
