"""The Engine over a file or a list of documents, with no broker."""

from stream_app.backtest.in_memory import Backtest, backtest

__all__ = ["Backtest", "backtest"]
