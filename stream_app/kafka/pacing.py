"""How much a shard does at once, and how often it stops for chores."""

import time
from collections.abc import Callable

WINDOW_SECONDS = 0.15
FEWEST_EVENTS, MOST_EVENTS = 64, 32_768
WORK_PER_CHORE = 50


class WindowSize:
    """Under backlog a window should be long beside its commit, and short beside anyone's patience."""

    def __init__(self) -> None:
        self.events = 1024

    def adapt(self, events: int, seconds: float) -> None:
        if events == self.events or seconds > WINDOW_SECONDS:
            fitting = int(events * WINDOW_SECONDS / max(seconds, 1e-6))
            # Halving at most, so that one slow step, such as a kernel's compilation, is soon forgotten.
            self.events = min(max(fitting, self.events // 2, FEWEST_EVENTS), 2 * self.events, MOST_EVENTS)


class Throttle:
    """Runs a chore at most once in `seconds`, and less often if it is dear."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._next_at = 0.0

    def run(self, chore: Callable[[], None]) -> None:
        if time.monotonic() >= self._next_at:
            started = time.thread_time()
            chore()
            self._next_at = time.monotonic() + max(self._seconds, WORK_PER_CHORE * (time.thread_time() - started))
