"""Strategies put learners, detectors and concepts together. Each is imported only when a topology names its kind."""

from pkgutil import resolve_name
from typing import Any

# kind: (its settings in stream_app.settings, its class in this package)
STRATEGIES: dict[str, tuple[str, str]] = {
    "adaptive": ("adaptive:AdaptiveSettings", "adaptive:Adaptive"),
    "monitor": ("adaptive:MonitorSettings", "monitor:Monitor"),
    "two-layer": ("two_layer:TwoLayerSettings", "two_layer:TwoLayer"),
    "leaf-shift": ("trees:LeafShiftSettings", "leaf_shift:LeafShift"),
    "retraining": ("trees:RetrainingSettings", "retraining:Retraining"),
}


def settings_class(kind: Any) -> Any:
    if kind not in list(STRATEGIES):
        raise ValueError(f"kind must be one of {', '.join(STRATEGIES)}")
    return resolve_name(f"stream_app.settings.{STRATEGIES[kind][0]}")


def strategy_class(kind: str) -> Any:
    return resolve_name(f"{__name__}.{STRATEGIES[kind][1]}")
