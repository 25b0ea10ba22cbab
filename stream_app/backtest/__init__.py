"""The Engine over a file or a list of documents, with no broker."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stream_app.backtest.in_memory import Backtest, backtest

__all__ = ["Backtest", "backtest"]


def __getattr__(name: str) -> Any:
    """The command line imports the readers' options from this package, and must not wait for NumPy."""
    if name not in __all__:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.in_memory"), name)
