"""One event for one change, though both the inputs and the labels may find it."""

from dataclasses import dataclass, field

REMEMBERED = 128
SAME_CHANGE = 128  # inputs that shift again within this many instances are still settling


@dataclass
class Announced:
    """Where changes began that one kind of evidence has told of, and that the other has yet to find."""

    by_inputs: list[int] = field(default_factory=list)
    by_labels: list[int] = field(default_factory=list)
    last_shift: int = -SAME_CHANGE

    def is_news_from_inputs(self, began: int) -> bool:
        is_sequel, self.last_shift = began - self.last_shift < SAME_CHANGE, began
        return not is_sequel and _is_news(self.by_inputs, self.by_labels, began, began - 64, began + 256)

    def is_news_from_labels(self, began: int, earliest: int, latest: int) -> bool:
        """Labels place a change less exactly: it began between these two positions."""
        return _is_news(self.by_labels, self.by_inputs, began, earliest - 32, latest)


def _is_news(own: list[int], other: list[int], began: int, earliest: int, latest: int) -> bool:
    if told := [position for position in other if earliest <= position <= latest]:
        other.remove(told[0])
        return False
    own[:] = [*own[-REMEMBERED:], began]
    return True
