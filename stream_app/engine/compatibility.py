"""The settings that shape stored state. All the others may change between one run and the next."""

from typing import Any

from stream_app.errors import StateError
from stream_app.settings.topology import Topology

FIXED = (
    "strategy.kind",
    "strategy.detector.kind",
    "strategy.learner.kind",
    "strategy.learner.estimator",
    "strategy.learner.term_places",
)
ONLY_GROWING = ("features.max_terms",)  # stored terms are numbered up to it


def _setting(section: Any, key: str) -> Any:
    for name in key.split("."):
        section = getattr(section, name, None)
    return section


def identity_of(topology: Topology) -> dict[str, Any]:
    return {key: value for key in FIXED + ONLY_GROWING if (value := _setting(topology, key)) is not None}


def refuse_incompatible(stored: dict[str, Any], topology: Topology) -> None:
    for key, present in identity_of(topology).items():
        before = stored.get(key, present)
        if before != present and not (key in ONLY_GROWING and isinstance(before, int) and before < present):
            raise StateError(
                f"The state was written with {key} = {before!r}, and this topology has {present!r}. "
                "Set it back, or start afresh under another `name`."
            )
