"""Infers each field's type from the values so far. A type may change, which to a learner is a new feature."""

import math

import numpy as np

from stream_app.core.compiled import Array, Record, inline_kernel, kernel
from stream_app.events.features.schema import AS_BAG_KEY, AS_CATEGORY, AS_NUMBER, AS_TEXT, AS_TIME
from stream_app.events.features.words import has_several_words, is_null_word, spells_fraction

# An object is a sparse bag when most of its keys are absent, or when it is wide and mostly zero.
FEWEST_BAG_KEYS = 16
WIDE = 64
ABSENT_SHARE, ZERO_SHARE, HYSTERESIS = 0.5, 0.75, 0.1
LARGEST_COUNT = 100
FEWEST_TO_PROVE = 16

# Free text has more words than this on average. A name, a town or a category with a space in it has no more.
SHORT_TEXT = 3
MOST_WORDINESS, LEAST_WORDINESS = 256, 4

LARGEST_NUMBER = 1e18  # its square still fits a float32
WILD_FACTOR, WILD_AFTER = 1e6, 30


@inline_kernel
def is_numeric(field: Record) -> bool:
    return field.type in (AS_NUMBER, AS_BAG_KEY)


@inline_kernel
def _decide(field: Record) -> None:
    """By a clear majority, so that a stray value changes nothing."""
    if field.times > (1 if field.type == AS_TIME else 2) * (field.numbers + field.words):
        field.type = AS_TIME
    elif field.numbers > 2 * field.words:
        if not is_numeric(field):
            field.type = AS_NUMBER
    elif field.words > 2 * field.numbers or not is_numeric(field):
        field.type = AS_TEXT if field.has_spaces else AS_CATEGORY


@kernel
def observe_string(field: Record, number: float, text: Array) -> None:
    """Digits in quotes may be a number or a code, so they prove neither."""
    if field.is_declared or is_null_word(text):
        return
    if math.isnan(number):
        field.words += 1
        field.has_spaces = field.has_spaces or has_several_words(text)
    elif spells_fraction(text):
        field.numbers += 1
    _decide(field)


@inline_kernel
def is_free_text(field: Record, words: int) -> bool:
    """Counts a text's words, too. The sum is bounded, so that it follows a field whose use changes."""
    if words > 0:
        field.wordiness = min(MOST_WORDINESS, max(-MOST_WORDINESS, field.wordiness + words - SHORT_TEXT))
    return words > 0 and (field.is_declared or field.wordiness > LEAST_WORDINESS)


@inline_kernel
def observe_time(field: Record, order: int) -> None:
    field.times += 1
    field.date_order = order if order else field.date_order
    if not field.is_declared:
        _decide(field)


@inline_kernel
def observe_number(field: Record, number: float) -> None:
    if not math.isnan(number):
        field.numbers += 1
        if not field.is_declared and not is_numeric(field):
            _decide(field)


@inline_kernel
def observe_presence(field: Record, group: Record, number: float, row: int) -> None:
    """Count a numeric key, null or not, towards whether its object is a bag."""
    if not is_numeric(field):
        return
    if group.last_row != row:
        group.rows, group.last_row = group.rows + 1, row
    if not field.is_member:
        field.is_member, field.first_row = True, group.rows
        group.members += 1
    group.present += 1
    if number != 0:
        group.nonzero += 1
        field.nonzero += 1
        if number != 1 and math.isfinite(number):
            field.is_more_than_flag = True
            field.is_more_than_count |= (number < 0) | (number > LARGEST_COUNT) | (number != np.floor(number))


@inline_kernel
def judge_group(group: Record) -> None:
    places = group.rows * group.members
    slack = HYSTERESIS if group.is_sparse else 0.0
    mostly_absent = group.members >= FEWEST_BAG_KEYS and group.present < (1 - ABSENT_SHARE + slack) * places
    mostly_zero = group.members > WIDE and group.nonzero < (1 - ZERO_SHARE + slack) * places
    group.is_sparse = mostly_absent or mostly_zero


@inline_kernel
def judge_numeric(field: Record, group: Record) -> None:
    """In a bag, a key keeps a column only as a measurement that is nearly always there. Many flags are a bag too."""
    if field.is_declared or not is_numeric(field):
        return
    if group.is_sparse:
        has_column = field.type == AS_NUMBER and field.column >= 0
        is_usual = field.nonzero >= (ABSENT_SHARE - has_column * HYSTERESIS) * (group.rows - field.first_row + 1)
        is_number = field.is_more_than_count and is_usual and (has_column or field.nonzero >= FEWEST_TO_PROVE)
    else:
        is_number = field.is_more_than_flag or group.members <= WIDE
    field.type = AS_NUMBER if is_number else AS_BAG_KEY


@inline_kernel
def is_believable(field: Record, number: float) -> bool:
    """One value a million times the largest before it would spoil every mean and variance for good."""
    size = abs(number)
    if not size <= LARGEST_NUMBER:
        return False
    if size > field.largest:
        if field.nonzero > WILD_AFTER and size > WILD_FACTOR * field.largest > 0:
            field.largest *= 10  # so that a true change of scale is soon believed
            return False
        field.largest = np.float32(size)  # too coarse to give away a card number
    return True
