"""Which settings stored state depends on. All the others may change between one run and the next."""

from typing import Any

from stream_app.errors import StateError
from stream_app.settings.topology import Topology


def _flat(prefix: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        return {prefix: value}
    return {key: leaf for name, inner in value.items() for key, leaf in _flat(f"{prefix}.{name}", inner).items()}


def identity_of(topology: Topology) -> dict[str, Any]:
    features = topology.features.model_dump(mode="json", include={"max_columns", "max_terms"})
    return _flat("strategy", topology.strategy.model_dump(mode="json")) | _flat("features", features)


def refuse_incompatible(stored: dict[str, Any], topology: Topology) -> None:
    """A setting that only one side knows was added or dropped by an upgrade, and is no obstacle."""
    present = identity_of(topology)
    differing = [key for key, value in stored.items() if present.get(key, value) != value]
    if differing:
        key = "strategy.kind" if "strategy.kind" in differing else differing[0]
        raise StateError(
            f"The state was written with {key} = {stored[key]!r}, and this topology has {present[key]!r}. "
            "Set it back, or start afresh under another `name`."
        )
