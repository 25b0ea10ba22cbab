"""For librdkafka's calls that may never return once a broker has restarted."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any


def detached(call: Callable[..., Any], *arguments: Any) -> Future[Any]:
    """Runs on a thread that can be left behind. An executor's would keep the process from ending."""
    outcome = Future[Any]()

    def run() -> None:
        try:
            outcome.set_result(call(*arguments))
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name="detached", daemon=True).start()
    return outcome
