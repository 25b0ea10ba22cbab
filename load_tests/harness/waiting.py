"""Waiting for another process."""

import time
from collections.abc import Callable

PATIENCE_SECONDS = 240  # a worker may have kernels to compile, on a busy machine


def wait_for[Value](check: Callable[[], Value | None], what: str, seconds: float = PATIENCE_SECONDS) -> Value:
    """The first true value of `check`."""
    started = time.monotonic()
    while not (value := check()):
        if (waited := time.monotonic() - started) > seconds:
            raise TimeoutError(f"Waited {seconds:.0f} s for {what}")
        time.sleep(min(0.1, 0.002 + waited / 5))
    return value
