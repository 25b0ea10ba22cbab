"""Counts how many recent label requests were for much the same message, since one more would teach little.

A message's signature is a MinHash of its terms (Broder, 1997), or the signs of its numbers if it is an embedding.
"""

from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array, part, record, single
from stream_app.core.compiled.arrays import resized
from stream_app.core.rows import WORD, Shape
from stream_app.core.state.layout import NOT_STORED, RecordArray, Values, stored

REMEMBERED_REQUESTS = 128  # more space the requests for one message further apart, for more CPU
SIGNATURE_BYTES, SHARED_BYTES = 32, 15  # near-copies share this many: about half of their terms
FEWEST_WORDS, SIGNS = 3, 8 * SIGNATURE_BYTES
AVERSION = 6  # lower lets a message that is much less certain than the others be requested more often
MULTIPLIERS = np.random.RandomState(0).randint(2**31, size=SIGNATURE_BYTES).astype(np.uint32) * np.uint32(
    2
) + np.uint32(1)

REQUEST_COUNTS = record(requests=np.int64, fewest_copies=np.int64)
_SIGNATURE = np.zeros(SIGNATURE_BYTES, np.uint32)


@stored(
    counts=RecordArray(REQUEST_COUNTS, "requests fewest_copies", 1),
    signatures=Values(np.uint8, None, SIGNATURE_BYTES),
    signature=NOT_STORED,
)
class RecentRequests(NamedTuple):
    counts: Array
    signatures: Array
    signature: Array  # workspace

    @classmethod
    def create(cls) -> RecentRequests:
        return cls(single(REQUEST_COUNTS), np.zeros((0, SIGNATURE_BYTES), np.uint8), _SIGNATURE)

    def is_consistent(self) -> bool:
        return len(self.signatures) in (0, REMEMBERED_REQUESTS) and self.counts["requests"][0] >= 0

    def reserved(self, shape: Shape) -> RecentRequests:
        if shape.terms < FEWEST_WORDS and shape.columns < SIGNS:
            return self
        return self._replace(signatures=resized(self.signatures, REMEMBERED_REQUESTS))


@part
def _sign(numbers: Array, terms: Array, signature: Array) -> bool:
    """False if the instance is no message."""
    words = 0
    for term in terms:
        words += term.kind == WORD
    if words >= FEWEST_WORDS:
        for at in range(SIGNATURE_BYTES):
            signature[at] = 0xFFFFFFFF
        for term in terms:
            mixed = np.uint32(np.uint64(term.index + 1) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(29))
            for at in range(SIGNATURE_BYTES):
                signature[at] = min(
                    signature[at], np.uint32(np.uint32(mixed ^ mixed >> np.uint32(15)) * MULTIPLIERS[at])
                )
        for at in range(SIGNATURE_BYTES):
            signature[at] = signature[at] >> 8 & 0xFF
    elif len(numbers) >= SIGNS:
        for at in range(SIGNATURE_BYTES):
            signature[at] = 0
            for bit in range(8):
                signature[at] |= np.uint32(numbers[8 * at + bit] > 0) << bit
    return words >= FEWEST_WORDS or len(numbers) >= SIGNS


@part
def _count_copies(recent: RecentRequests) -> int:
    counts, copies = recent.counts[0], 0
    for signature in recent.signatures[: counts.requests]:
        shared = 0
        for at in range(SIGNATURE_BYTES):
            shared += signature[at] == recent.signature[at]
        copies += shared >= SHARED_BYTES
    counts.fewest_copies = min(copies, counts.fewest_copies)
    return copies


@part
def novelty_of(recent: RecentRequests, numbers: Array, terms: Array) -> float:
    """From 1 down towards 0, as it has more copies than other instances have. So a template that all share is free."""
    if not _sign(numbers, terms, recent.signature):
        return 1.0
    copies = _count_copies(recent)
    return ((1 + recent.counts[0].fewest_copies) / (1 + copies)) ** AVERSION


@part
def note_request(recent: RecentRequests, numbers: Array, terms: Array) -> None:
    if _sign(numbers, terms, recent.signature):
        _count_copies(recent)
        for at in range(SIGNATURE_BYTES):
            recent.signatures[recent.counts[0].requests % REMEMBERED_REQUESTS, at] = recent.signature[at]
        recent.counts[0].requests += 1
        recent.counts[0].fewest_copies += 1  # until an instance shows that not all are like this one
