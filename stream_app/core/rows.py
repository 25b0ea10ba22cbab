"""An instance as learners see it: a row of numbers and a list of terms.

Numbers are float32, one column for each numeric feature in order of first sight, NaN where missing. A row is
as wide as its model was when the instance came, so columns past its end are missing too.

Terms are categories, words, the keys of sparse bags, and the numbers past `features.max_columns`. Each occurs once
in a row. Their indices count up from 0 in order of first sight; past `features.max_terms`, new terms
share the indices of old ones by their hash.
"""

from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import record
from stream_app.core.state.layout import (
    RecordArray,
)

CATEGORY, WORD, BAG_KEY, NUMBER = range(4)
NO_COLUMN = -1

# `field` numbers the category, text or bag that the term came from. `value` is 1, a word's count, or a bag's value.
TERM = record(index=np.int32, value=np.float32, field=np.int16, kind=np.int16)
TERMS_LAYOUT = RecordArray(TERM, "index value field kind", None)


class TimeFeatures(NamedTuple):
    """The dates and times, which never alarm. Each is one from its first sight."""

    columns: frozenset[int] = frozenset()
    fields: frozenset[int] = frozenset()  # as terms number them


class Shape(NamedTuple):
    """How much room a model's arrays need. It may run ahead of the events, so it must never change a result."""

    columns: int = 0
    terms: int = 0
    fields: int = 0
    classes: int = 0
    overflow: int = 0  # numbers that are terms
    has_text_vectors: bool = False
    times: TimeFeatures = TimeFeatures()
    owners: tuple[int, ...] = ()  # by column: the first column of the same field, such as a vector or a time

    @property
    def sizes(self) -> tuple[int, int, int, int]:
        return self[:4]


class Column(NamedTuple):
    """Names a numeric feature in a drift event."""

    number: int


class Term(NamedTuple):
    """Names a category, a word or a bag's key in a drift event."""

    number: int


class TermField(NamedTuple):
    """Names a whole category, text or bag, by a term's `field`."""

    number: int
