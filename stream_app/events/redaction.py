"""Keeps the features that `features.allow` and `features.ignore` exclude out of dead letters.

A refused record may have them anywhere, so only what is known to be harmless stays.
"""

from collections.abc import Callable
from typing import Any

import orjson

from stream_app.events.batch import INSTANCE
from stream_app.events.decoding.cells import name_pattern
from stream_app.events.decoding.decoder import WHOLE_MESSAGE
from stream_app.settings.topology import Topology

WITHHELD = "[withheld]"
UNREADABLE = b"[withheld, as it may hold features that are excluded]"


def redacted(topology: Topology, kind: int, payload: bytes | None, is_mapped: bool = True) -> bytes | None:
    """`is_mapped` is for a record from Kafka, and not a document of the default shape."""
    settings, messages = topology.features, topology.messages if is_mapped else type(topology.messages)()
    if not payload or not (settings.allow or settings.ignore):
        return payload
    allowed, ignored = name_pattern(settings.allow or "*"), name_pattern(settings.ignore)
    paths = dict(messages.instances if kind == INSTANCE else messages.labels)
    if paths.pop("transform"):  # the paths say nothing of the record as it came
        return UNREADABLE
    features = paths.pop("features", None)

    def envelope(value: Any, path: str) -> Any:
        if path == features and isinstance(value, dict | list):
            return _kept(value, "", lambda name: bool(allowed.match(name)), ignored.match)
        if isinstance(value, dict) and any(str(it).startswith(f"{path}.") for it in (features, *paths.values())):
            return {key: envelope(inner, f"{path}.{key}") for key, inner in value.items()}
        return value if path in paths.values() and not isinstance(value, dict | list) else WITHHELD

    try:
        document = orjson.loads(payload)
        if not isinstance(document, dict):
            return UNREADABLE
        if features != WHOLE_MESSAGE:
            return orjson.dumps({key: envelope(value, key) for key, value in document.items()})
        return orjson.dumps(
            _kept(document, "", lambda name: bool(allowed.match(name)) or name in paths.values(), ignored.match)
        )
    except orjson.JSONDecodeError, orjson.JSONEncodeError, RecursionError:
        return UNREADABLE


def _kept(container: Any, prefix: str, is_allowed: Callable[[str], bool], is_ignored: Callable[[str], Any]) -> Any:
    """A list keeps its places, with null for what is excluded."""
    kept = {}
    is_object = isinstance(container, dict)
    are_texts = not is_object and all(isinstance(value, str) for value in container)
    for key, value in container.items() if is_object else enumerate(container):
        name = prefix.removesuffix(".") if are_texts else f"{prefix}{key}"
        if is_ignored(name):
            continue
        if isinstance(value, dict | list):
            if inner := _kept(value, f"{name}.", is_allowed, is_ignored):
                kept[key] = inner
        elif is_allowed(name):
            kept[key] = value
    return kept if is_object else [kept.get(at) for at in range(len(container) if kept else 0)]
