"""The terms that members keep weights for. Each has a slot, and when the slots reach their bound the rarest are pruned.

Weights take terms x classes x ensembles, so the bound is in bytes, and more classes or concepts leave fewer slots.
"""

from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array, grown, part, record, single
from stream_app.core.compiled.arrays import resized
from stream_app.core.state.layout import NOT_STORED, RecordArray, Values, stored

NO_SLOT = 0  # its weights stay zero
BYTES_PER_WEIGHT = 18  # three float32 for a term in one class of one ensemble, and spare room for classes
FEWEST_SLOTS = 256
PRUNED_SHARE = 4  # a pruning frees one slot in this many: more keeps more terms, and prunes more often
DECAY = 0.9  # of the counts, at each pruning: lower frees the slots of past terms sooner, and loses rare true ones

SLOT = record(term=np.int32, count=np.float32)  # labels with that term
SLOT_USE = record(used=np.int64, pruned=np.int64)


@stored(
    max_bytes=NOT_STORED,
    use=RecordArray(SLOT_USE, "used pruned", 1),
    slots=RecordArray(SLOT, "term count", None),
    slot_of_term=Values(np.int32, None),
)
class TermSlots(NamedTuple):
    max_bytes: int
    use: Array
    slots: Array
    slot_of_term: Array

    @classmethod
    def create(cls, max_bytes: int) -> TermSlots:
        return cls(max_bytes, single(SLOT_USE, used=1), np.zeros(1, SLOT), np.zeros(0, np.int32))

    def is_consistent(self) -> bool:
        used = int(self.use["used"][0])
        terms = self.slots["term"][1:used]
        has_terms = bool(((terms >= 0) & (terms < len(self.slot_of_term))).all())
        return (
            0 < used <= len(self.slots)
            and has_terms
            and bool(((self.slot_of_term >= 0) & (self.slot_of_term < used)).all())
        )

    def reserved(self, terms: int) -> TermSlots:
        return self if terms <= len(self.slot_of_term) else self._replace(slot_of_term=grown(self.slot_of_term, terms))

    def with_room(self, terms: Array, weights: int) -> tuple[TermSlots, Array | None]:
        """For a label with these terms. After a pruning, also returns the old slot of each new one."""
        most, used = capacity(self, weights), int(self.use["used"][0])
        new = min(most // PRUNED_SHARE, int(np.count_nonzero(self.slot_of_term[terms["index"]] == NO_SLOT)))
        if used + new <= most:
            return self._replace(slots=resized(self.slots, min(most, max(used + new, 16, used * 3 // 2)))), None
        # Of equally rare terms, the newer ones stay.
        ranked = np.argsort(self.slots["count"][1:used], kind="stable") + 1
        kept = np.append(NO_SLOT, np.sort(ranked[1 - (most - most // PRUNED_SHARE) :]))
        self.slots["count"] *= DECAY
        self.use["pruned"] += used - len(kept)
        pruned = self.keeping(kept)
        return pruned._replace(slots=resized(pruned.slots, most)), kept

    def keeping(self, kept: Array) -> TermSlots:
        slots, slot_of_term = self.slots[kept], np.zeros_like(self.slot_of_term)
        slot_of_term[slots["term"][1:]], self.use["used"] = np.arange(1, len(kept)), len(kept)
        return self._replace(slots=slots, slot_of_term=slot_of_term)


@part
def capacity(term_slots: TermSlots, weights: int) -> int:
    """`weights` is the number of classes times the number of ensembles."""
    return max(FEWEST_SLOTS, term_slots.max_bytes // (BYTES_PER_WEIGHT * weights))


@part
def takes_terms(term_slots: TermSlots, terms: Array, weights: int) -> bool:
    """Gives a label's terms their slots. False, with nothing changed, if `with_room` must come first."""
    use, most, new = term_slots.use[0], capacity(term_slots, weights), 0
    for term in terms:
        new += term_slots.slot_of_term[term.index] == NO_SLOT
    end = use.used + min(new, most // PRUNED_SHARE)
    if end > min(most, len(term_slots.slots)):
        return False
    for term in terms:
        if term_slots.slot_of_term[term.index] == NO_SLOT and use.used < end:
            term_slots.slot_of_term[term.index], term_slots.slots[use.used].term = use.used, term.index
            use.used += 1
        term_slots.slots[term_slots.slot_of_term[term.index]].count += 1
    return True
