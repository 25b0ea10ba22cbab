"""Which concept and which regime of the inputs held when: the link that lets unlabelled instances vote."""

from dataclasses import dataclass, field
from itertools import pairwise

KEPT_SPANS = 128
SHORTEST_OVERLAP = 64


@dataclass
class Timeline:
    """Each list holds [first position, number], oldest first."""

    stays: list[list[int]] = field(default_factory=lambda: [[0, 1]])
    visits: list[list[int]] = field(default_factory=lambda: [[0, 0]])
    # Where changes began that one kind of evidence has announced, and that the other has yet to find.
    told_by_inputs: list[int] = field(default_factory=list)
    told_by_labels: list[int] = field(default_factory=list)

    def begin_stay(self, position: int, concept: int) -> None:
        self.stays = [*self.stays[-KEPT_SPANS:], [max(position, self.stays[-1][0]), concept]]

    def begin_visit(self, position: int, regime: int) -> None:
        self.visits = [*self.visits[-KEPT_SPANS:], [position, regime]]

    def rename(self, concept: int, successor: int) -> None:
        self.stays = [[position, successor if number == concept else number] for position, number in self.stays]

    def concept_of(self, regime: int, labelled_until: int) -> int | None:
        """The concept that labels found in the regime's last two visits, unless they found different ones."""
        found = []
        stays = list(pairwise([*self.stays, [labelled_until, 0]]))
        for (start, number), (stop, _) in reversed(list(pairwise(self.visits))):
            if number == regime and len(found) < 2:
                overlap, concept = max((min(stop, end) - max(start, first), held) for (first, held), (end, _) in stays)
                found += [concept] * (overlap >= SHORTEST_OVERLAP)
        return found[0] if len(set(found)) == 1 else None

    def is_news(self, evidence: str, began: int, earliest: int, latest: int) -> bool:
        """Note a change that began between these positions. False if the other kind of evidence has announced it."""
        own, other = self.told_by_inputs, self.told_by_labels
        if evidence == "labels":
            own, other = other, own
        if told := [position for position in other if earliest <= position <= latest]:
            other.remove(told[0])
            return False
        own[:] = [*own[-KEPT_SPANS:], began]
        return True
