"""How much a shard does at once, and how often it stops for maintenance."""

import time
from collections.abc import Callable

WINDOW_SECONDS, LONGEST_WINDOW_SECONDS = 0.15, 0.3
FEWEST_EVENTS, SMALL_EVENTS, MOST_EVENTS = 64, 256, 32_768
# Each model in a window has a fixed cost, so a window of many is given more time and more events to spread it over.
SECONDS_PER_MODEL, EVENTS_PER_MODEL = 100e-6, 8
# Past this many, a window has too few events of each to spread anything. Models that take turns also refit in the same
# turn, at a millisecond each and with no warning, so such windows stay short.
MOST_MODELS_GROUPED, UNGROUPED_EVENTS, FEWEST_EVENTS_OF_EACH = 2500, 256, 4
WORK_PER_TASK = 50
# Predictions wait for each slice of a snapshot. While they keep up it is short, and under backlog it is longer.
SHORT_SLICE_SECONDS, LONG_SLICE_SECONDS = 0.01, 0.05


class WindowSize:
    """Under backlog a window should be long beside its commit, and short beside anyone's patience."""

    def __init__(self) -> None:
        self.events = FEWEST_EVENTS  # as each may make or wake a model
        self.slice_seconds = SHORT_SLICE_SECONDS

    def start_small(self) -> None:
        """Before a spell in which each event may cost much more."""
        self.events = min(self.events, SMALL_EVENTS)

    def after_maintenance(self, seconds: float) -> int:
        """The events of the next window. Predictions have already waited this long."""
        return FEWEST_EVENTS if seconds > WINDOW_SECONDS else self.events

    def adapt(self, events: int, models: int, seconds: float, all_models: int) -> None:
        self.slice_seconds = SHORT_SLICE_SECONDS if seconds < WINDOW_SECONDS / 2 else LONG_SLICE_SECONDS
        allowed = min(WINDOW_SECONDS + SECONDS_PER_MODEL * models, LONGEST_WINDOW_SECONDS)
        if events == self.events or seconds > allowed:
            fitting, most = int(events * allowed / max(seconds, 1e-6)), MOST_EVENTS + EVENTS_PER_MODEL * models
            # Halving at most, so that one slow step, such as a kernel's compilation, is soon forgotten.
            self.events = min(max(fitting, self.events // 2, FEWEST_EVENTS), 2 * self.events, most)
        if all_models > MOST_MODELS_GROUPED and events < FEWEST_EVENTS_OF_EACH * models:
            self.events = min(self.events, UNGROUPED_EVENTS)


class Throttle:
    """Runs a task at most once in `seconds`, and less often if it is dear."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._next_at = 0.0

    def run(self, task: Callable[[], None]) -> bool:
        if is_due := time.monotonic() >= self._next_at:
            started = time.thread_time()
            task()
            self._next_at = time.monotonic() + max(self._seconds, WORK_PER_TASK * (time.thread_time() - started))
        return is_due
