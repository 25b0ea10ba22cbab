"""What a strategy asks of a detector that watches a learner's errors."""

from typing import Protocol

from stream_app.core.compiled.methods import compiled_method

IN_CONTROL, WARNING, OUT_OF_CONTROL = range(3)


class Detector(Protocol):
    """A `@stored` named tuple of arrays and settings, whose `observe` is compiled. A drift brings a new one."""

    @compiled_method
    def observe(self, is_wrong: bool) -> tuple[int, int]:
        """The status after one more label, and how many of the latest labels seem to be from after a change."""
