"""Labels that come after their instance has expired, and what they would make a model believe.

If one class is slower than another, expiry lets only the quick one be learned. So a sample of the expired ids is kept,
which tells what share of each class's labels still joins, and the quick classes are thinned to the slowest one's share.
"""

import math

import numpy as np

from stream_app.core.compiled import Array, Record, part, record
from stream_app.core.compiled.hashing import combine

# An id goes to level n with probability 2**-(n + 1), and overwrites one place there, so the sample reaches back
# billions of expiries. More places notice a rare class's late labels sooner, and each adds 320 bytes to a snapshot.
LEVELS, PLACES = 20, 4096
EXPIRED = record(fingerprint=np.uint32, model=np.int32, position=np.uint32, number=np.uint32)
LOW_WORD = (1 << 32) - 1
NOT_FOUND = -1

# Counts halve this often within the labels' delay: enough to forget a class that has stopped, in about that delay.
HALVINGS_PER_DELAY, SHORTEST_HALF_LIFE = 8, 1000
FEWEST_FINDS = 8  # of a class's late labels in the sample, before they change anything
DEVIATIONS = 2  # the estimates are taken this far towards leaving things alone
TOLERATED_RATIO = 0.5  # of two classes' shares that join. Higher corrects a smaller bias, and gives up labels sooner.
LEAST_SLOW_SHARE = 0.1  # of a model's labels. Among several classes, a rarer one is not worth the others' labels.


@part
def _place(key: int) -> tuple[int, int]:
    """With the fingerprint."""
    mixed = combine(2, key)
    bits, level = np.int64(mixed >> np.uint64(32)), 0
    while level < LEVELS - 1 and bits // PLACES >> level & 1:
        level += 1
    return level * PLACES + bits % PLACES, np.int64(mixed & np.uint64(LOW_WORD)) | 1  # type: ignore[return-value]


@part
def note_expired(sample: Array, key: int, instance: Record, number: int) -> None:
    """`number` counts the shard's expiries."""
    place, fingerprint = _place(key)
    kept = sample[place]
    kept.fingerprint, kept.model = fingerprint, instance.model
    kept.position, kept.number = instance.position & LOW_WORD, number & LOW_WORD


@part
def find_expired(sample: Array, key: int) -> int:
    place, fingerprint = _place(key)
    return place if sample[place].fingerprint == fingerprint else NOT_FOUND


@part
def take_weight(kept: Record, number: int) -> float:
    """How many late labels this one stands for: one over the chance that its id has lasted in the sample."""
    since, chance = (number - np.int64(kept.number)) & LOW_WORD, 0.0
    for level in range(LEVELS):
        share = 0.5 ** min(level + 1, LEVELS - 1)
        chance += share * math.exp(-since * share / PLACES)
    kept.fingerprint = 0
    return 1 / chance


@part
def _age(model: Record, code: Record) -> None:
    fading = 0.5 ** ((model.seen - code.faded_at) / model.half_life)
    code.timely, code.late, code.finds = code.timely * fading, code.late * fading, code.finds * fading
    code.faded_at = model.seen
    model.recent_labels *= 0.5 ** ((model.seen - model.faded_at) / model.half_life)
    model.faded_at = model.seen


@part
def _highest_share(model: Record, code: Record) -> float:
    """Of the class's labels that join. 1 where it is no reason to thin the others."""
    is_one_of_two = model.labelled_codes + (not code.is_labelled) <= 2
    if code.finds < FEWEST_FINDS or not (is_one_of_two or code.late >= LEAST_SLOW_SHARE * model.recent_labels):
        return 1.0
    return code.timely / (code.timely + code.late * (1 - DEVIATIONS / math.sqrt(code.finds)))


@part
def count_late(model: Record, codes: Array, code: int, kept: Record, weight: float) -> None:
    if model.half_life == 0:
        model.slowest = code
    delay = (model.seen - np.int64(kept.position)) & LOW_WORD
    model.half_life, model.late_weight = max(SHORTEST_HALF_LIFE, delay / HALVINGS_PER_DELAY), weight
    own, slowest = codes[code], codes[model.slowest]
    _age(model, own)
    _age(model, slowest)
    own.late, own.finds, model.recent_labels = own.late + weight, own.finds + 1, model.recent_labels + weight
    if _highest_share(model, own) < _highest_share(model, slowest):
        model.slowest = code


@part
def is_learned(model: Record, codes: Array, code: int) -> bool:
    """Counts a label that has joined."""
    if model.half_life == 0:
        return True
    own, slowest = codes[code], codes[model.slowest]
    _age(model, own)
    _age(model, slowest)
    own.timely, model.recent_labels = own.timely + 1, model.recent_labels + 1
    most_late = own.late + DEVIATIONS * model.late_weight * (1 + math.sqrt(own.finds))
    ratio = _highest_share(model, slowest) * (own.timely + most_late) / own.timely
    if ratio >= TOLERATED_RATIO:
        return True
    own.credit += ratio
    is_due = own.credit >= 1
    own.credit -= is_due
    return is_due
