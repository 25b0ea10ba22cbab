"""Strategies put learners, detectors and concepts together. Each is imported only when a topology names its kind."""

from pkgutil import resolve_name
from typing import Any

# By `strategy.kind`, as in `settings.strategies.STRATEGY_SETTINGS`.
STRATEGIES = {
    "adaptive": "adaptive.strategy:Adaptive",
    "monitor": "monitor:Monitor",
    "two-layer": "papers.two_layer:TwoLayer",
    "leaf-shift": "papers.leaf_shift:LeafShift",
    "retraining": "papers.retraining:Retraining",
}


def strategy_class(kind: str) -> Any:
    return resolve_name(f"{__name__}.{STRATEGIES[kind]}")
