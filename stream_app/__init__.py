"""Reprise classifies a stream whose labels come late, rarely or never."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stream_app.api import Reprise
    from stream_app.scorer import Scorer

__all__ = ["Reprise", "Scorer"]

_MODULES = {"Reprise": "api", "Scorer": "scorer"}


def __getattr__(name: str) -> Any:
    """Imports the API on first use, so that `reprise --help` need not wait for NumPy and Numba."""
    if name not in _MODULES:
        raise AttributeError(name)
    return resolve_name(f"{__name__}.{_MODULES[name]}:{name}")
