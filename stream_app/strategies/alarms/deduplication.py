"""One event for one change, though both the inputs and the labels may find it."""

from dataclasses import dataclass, field

from stream_app.core.compiled import Array

REMEMBERED = 128
SAME_CHANGE = 400  # inputs that shift again within this many instances are still on their way


@dataclass
class Announced:
    """Where changes began that one kind of evidence has told of, and that the other has yet to find."""

    by_inputs: list[int] = field(default_factory=list)
    by_labels: list[int] = field(default_factory=list)
    last_shift: int = -SAME_CHANGE

    def is_news_from_inputs(self, began: int) -> bool:
        is_sequel, self.last_shift = began - self.last_shift < SAME_CHANGE, began
        return not is_sequel and _is_news(self.by_inputs, self.by_labels, began, began - 64, began + 256)

    def is_news_from_labels(self, before: Array, after: Array) -> bool:
        """Labels place a change less exactly: somewhere from the last few entries `before` it to the last `after`."""
        began = int(after["position"].min())
        earliest = int(before["position"][-30:].min(initial=began)) - 32
        return _is_news(self.by_labels, self.by_inputs, began, earliest, int(after["position"].max()))


def _is_news(own: list[int], other: list[int], began: int, earliest: int, latest: int) -> bool:
    if told := [position for position in other if earliest <= position <= latest]:
        other.remove(told[0])
        return False
    own[:] = [*own[-REMEMBERED:], began]
    return True
