"""Puts a carried prediction in terms of its model's classes, in the order of the model's steps.

What a message leaves open is settled here, where the model has just two classes: the other class's probability, the
label that goes with a lone `{"fraud": 0.01}`, and which class a bare score belongs to.
"""

import math
from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array, Record, part, record
from stream_app.core.compiled.hashing import ABSENT, look_up
from stream_app.core.instance_records import NO_CLASS, THE_CARRIED, THE_DENIED, is_denial, keep_share
from stream_app.core.state.layout import RecordArray
from stream_app.core.steps import insert_ranked
from stream_app.engine.models.admission import name_hashes
from stream_app.engine.models.directory import Directory, code_key
from stream_app.events.batch import BARE, DENIED, Carried

# The first two classes that a model has met, as labels or as carried predictions.
PAIR = record(
    met=np.int32,  # how many; 3 for more than two
    codes=(np.int32, (2,)),
    two_from=np.int64,  # the numbers of the events that brought the second class and the third
    two_until=np.int64,
    bare_count=(np.float64, (2,)),  # these four are of the bare scores that came beside each class
    bare_sum=(np.float64, (2,)),
    bare_lowest=(np.float32, (2,)),
    bare_highest=(np.float32, (2,)),
)
PAIRS_LAYOUT = RecordArray(PAIR, "met codes two_from two_until bare_count bare_sum bare_lowest bare_highest", "model")
CARRIED_ROW = record(start=np.int64, stop=np.int64, confidence=np.float32, kind=np.int8)
CARRIED_ENTRY = record(class_hash=np.uint64, probability=np.float32)


class CarriedArrays(NamedTuple):
    """A table's `Carried`, in few enough arrays to be cheap to pass."""

    rows: Array  # CARRIED_ROW; empty where no row carries a prediction
    entries: Array  # CARRIED_ENTRY


NOTHING_CARRIED = CarriedArrays(np.zeros(0, CARRIED_ROW), np.zeros(0, CARRIED_ENTRY))


def carried_arrays(carried: Carried) -> CarriedArrays:
    if not carried.labels.names:
        return NOTHING_CARRIED
    rows, entries = np.empty(len(carried.kinds), CARRIED_ROW), np.empty(len(carried.probabilities), CARRIED_ENTRY)
    rows["start"], rows["stop"] = carried.starts[:-1], carried.starts[1:]
    rows["confidence"], rows["kind"] = carried.confidences, carried.kinds
    entries["class_hash"] = name_hashes(carried.classes.names)[carried.classes.codes]
    entries["probability"] = carried.probabilities
    return CarriedArrays(rows, entries)


@part
def meet(pair: Record, code: int, sequence: int) -> None:
    if pair.met > 2 or (pair.met > 0 and pair.codes[0] == code) or (pair.met > 1 and pair.codes[1] == code):
        return
    if pair.met < 2:
        pair.codes[pair.met], pair.two_from = code, sequence
    else:
        pair.two_until = sequence
    pair.met += 1


@part
def other_class(pair: Record, code: int, sequence: int) -> int:
    """The one class besides `code` that the model had met by that event, or NO_CLASS."""
    if pair.met < 2 or sequence < pair.two_from or (pair.met > 2 and sequence >= pair.two_until):
        return NO_CLASS
    return pair.codes[1] if pair.codes[0] == code else pair.codes[0] if pair.codes[1] == code else NO_CLASS


@part
def _bare_confidence(pair: Record, code: int, score: float) -> float:
    """A bare score is the probability of the class beside it, unless that class keeps coming with low scores.

    A rare class with a low threshold does so honestly. It is told apart by its scores overlapping the other's.
    """
    if pair.met > 2:
        return score
    own = 0 if pair.codes[0] == code else 1
    counts, sums, other = pair.bare_count, pair.bare_sum, 1 - own
    pair.bare_lowest[own] = min(pair.bare_lowest[own], score) if counts[own] else score
    pair.bare_highest[own] = max(pair.bare_highest[own], score)
    counts[own], sums[own] = counts[own] + 1, sums[own] + score
    is_low = sums[own] < counts[own] / 2 and sums[own] * counts[other] <= sums[other] * counts[own]
    is_the_others = is_low and (counts[own] >= counts[other] or pair.bare_highest[own] <= pair.bare_lowest[other])
    return 1 - score if is_the_others else score


@part
def _rank_listed(step: Record, entries: Array, directory: Directory, ranking: Array) -> None:
    for entry in entries:
        code = look_up(directory.table, code_key(step.model, entry.class_hash))
        if code != ABSENT and directory.codes[code].number != NO_CLASS:
            number = directory.codes[code].number
            step.carried_count = insert_ranked(ranking, step.carried_count, number, entry.probability)


@part
def _rank_if_unlisted(step: Record, number: int, probability: float, ranking: Array) -> None:
    for rank in range(step.carried_count):
        if ranking[rank].label == number:
            return
    if number != NO_CLASS:
        step.carried_count = insert_ranked(ranking, step.carried_count, number, np.float32(probability))


@part
def describe_carried(
    step: Record, instance: Record, row: Record, entries: Array, pair: Record, directory: Directory, ranking: Array
) -> None:
    """For the PREDICT step of an instance that carries a prediction."""
    meet(pair, instance.carried, step.sequence)
    other, confidence = other_class(pair, instance.carried, step.sequence), 1.0 * row.confidence
    is_denied = row.kind == DENIED and other == NO_CLASS
    if row.kind == BARE:
        confidence = _bare_confidence(pair, instance.carried, confidence)
    elif row.kind == DENIED and not is_denied:
        instance.carried, other, confidence = other, instance.carried, 1 - confidence
    number = directory.codes[instance.carried].number
    step.carried_class = NO_CLASS if is_denied else number
    step.carried_confidence = 1 - confidence if is_denied else confidence
    if not math.isnan(confidence):
        _rank_listed(step, entries[row.start : row.stop], directory, ranking)
        _rank_if_unlisted(step, number, confidence, ranking)
        if other != NO_CLASS:
            _rank_if_unlisted(step, directory.codes[other].number, 1 - confidence, ranking)
        keep_share(instance, 0, THE_DENIED if is_denied else THE_CARRIED, confidence)
        instance.carried_shares = 1


@part
def keep_carried_runners_up(step: Record, instance: Record, ranking: Array, most: int) -> None:
    for rank in range(0 if is_denial(instance) else step.carried_count):
        if instance.carried_shares < most and ranking[rank].label != step.carried_class:
            keep_share(instance, instance.carried_shares, ranking[rank].label, ranking[rank].probability)
            instance.carried_shares += 1
