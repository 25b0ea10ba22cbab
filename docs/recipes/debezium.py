"""Transforms for two tables that Debezium captures with its default settings. See change-data-capture.md."""

import base64
import json
import re
from decimal import Decimal

AMOUNT_SCALE = 2  # of the column NUMERIC(12, 2); with schemas.enable=false the record does not say


def payment(record):
    """A new row of `payments` is an instance."""
    change = _payload(record)
    if change["op"] not in ("c", "r"):  # created, or read in a snapshot
        return None
    row = change["after"]
    return {"id": row["id"], "features": {"amount": _decimal(row["amount"], AMOUNT_SCALE), "shop": row["shop"]}}


def dispute(record, key):
    """A decided row of `disputes` is a label for the payment in its key. Deleting the row withdraws the payment."""
    change, id_ = _payload(record), _struct(key)["payment_id"]
    if change["op"] == "d":
        return {"id": id_, "withdraw": True}
    outcome = change["after"]["outcome"]
    return None if outcome is None else {"id": id_, "label": outcome}


def _payload(record):
    """Connect's JSON converter wraps each record with its schema, unless told not to."""
    return record["payload"] if "schema" in record else record


def _decimal(value, scale):
    """Connect's JSON has the unscaled number in base64. Avro's is a number already."""
    if not isinstance(value, str):
        return value
    return Decimal(int.from_bytes(base64.b64decode(value), signed=True)).scaleb(-scale)


def _struct(key):
    """The JSON converter writes an object, and the string converter `Struct{payment_id=7}`."""
    text = key.decode()
    return dict(re.findall(r"(\w+)=([^,}]*)", text)) if text.startswith("Struct{") else _payload(json.loads(text))
