"""Reprise classifies a stream whose labels come late, rarely or never."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stream_app.api import Reprise

__all__ = ["Reprise"]


def __getattr__(name: str) -> Any:
    """Imports the API on first use, so that `reprise --help` need not wait for NumPy and Numba."""
    if name != "Reprise":
        raise AttributeError(name)
    from stream_app.api import Reprise

    return Reprise
