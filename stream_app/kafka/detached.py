"""For librdkafka's calls that may never return once a broker has restarted."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from queue import SimpleQueue
from typing import Any


class DetachedThread:
    """Runs calls in turn, and can be left behind in one. An executor's thread would keep the process from ending."""

    def __init__(self) -> None:
        self._calls = SimpleQueue[Callable[[], None] | None]()
        threading.Thread(target=self._work, name="detached", daemon=True).start()

    def submit(self, call: Callable[..., Any], *arguments: Any) -> Future[Any]:
        outcome = Future[Any]()
        self._calls.put(partial(_settle, outcome, call, *arguments))
        return outcome

    def end(self) -> None:
        """After the calls that it has been given."""
        self._calls.put(None)

    def _work(self) -> None:
        for call in iter(self._calls.get, None):
            call()


def _settle(outcome: Future[Any], call: Callable[..., Any], *arguments: Any) -> None:
    try:
        outcome.set_result(call(*arguments))
    except Exception as error:
        outcome.set_exception(error)
