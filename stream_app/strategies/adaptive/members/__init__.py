"""The members of the default strategy. `member.py` has their contract."""

from pkgutil import resolve_name
from typing import Any

# By the name in `strategy.without` and in stored state. They run in this order.
REGISTERED = {
    "linear": "linear:Linear",
    "network": "network:Network",
    "forest": "forest:Forest",
    "bayes": "bayes:ComplementBayes",
    "word-vectors": "word_vectors:WordVectors",
    "class-means": "class_means:ClassMeans",
    "trend": "trend:Trend",
    "last-labels": "last_labels:LastLabels",
    "echo": "echo:Echo",
}

MEMBERS: dict[str, Any] = {name: resolve_name(f"{__name__}.{place}") for name, place in REGISTERED.items()}
