"""Columns of text that kernels can read."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import accumulate, count
from operator import methodcaller
from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array, view_kernel
from stream_app.core.state.layout import (
    Json,
    Values,
    stored,
)

NO_NAME = -1


# A Python string may hold half of a surrogate pair, which UTF-8 cannot.
_utf_8 = methodcaller("encode", "utf-8", "backslashreplace")


def encodable(texts: list[str]) -> list[str]:
    return texts if "".join(texts).isascii() else [_utf_8(text).decode() for text in texts]


def starts_of(lengths: Iterable[int], rows: int) -> Array:
    return np.fromiter(accumulate(lengths, initial=0), np.int64, rows + 1)


def are_starts(starts: Array, items: int) -> bool:
    return len(starts) > 0 and starts[0] == 0 and starts[-1] == items and bool((np.diff(starts) >= 0).all())


def are_codes(codes: Array, names: int) -> bool:
    return bool(codes.min(initial=0) >= NO_NAME and codes.max(initial=NO_NAME) < names)


def take_runs(starts: Array, rows: Array) -> tuple[Array, Array]:
    """For ragged data: the starts of `rows` once they stand together, and where their items are now."""
    lengths = starts[rows + 1] - starts[rows]
    taken = np.concatenate(([0], np.cumsum(lengths)))
    return taken, np.repeat(starts[rows] - taken[:-1], lengths) + np.arange(taken[-1])


def take_codes(codes: Array, rows: Array) -> tuple[Array, Array]:
    """For coded data: the codes of `rows`, renumbered without gaps, and the old codes that are left."""
    codes = codes[rows]
    named = codes != NO_NAME
    kept, codes[named] = np.unique(codes[named], return_inverse=True)
    return codes, kept


@stored(data=Values(np.uint8, None), starts=Values(np.int64, None))
class Texts(NamedTuple):
    """Texts end to end, in UTF-8."""

    data: Array  # uint8
    starts: Array  # int64, one more than there are texts

    @staticmethod
    def of(texts: Sequence[str]) -> Texts:
        joined = "".join(texts)
        sizes = map(len, texts if joined.isascii() else map(_utf_8, texts))
        return Texts(np.frombuffer(bytearray(_utf_8(joined)), np.uint8), starts_of(sizes, len(texts)))

    def is_consistent(self) -> bool:
        return are_starts(self.starts, len(self.data))

    def take(self, rows: Array) -> Texts:
        starts, places = take_runs(self.starts, rows)
        return Texts(self.data[places], starts)

    def pick(self, rows: Array) -> list[str]:
        """Costs time by the distance between the first and the last of `rows`, not by the whole column."""
        if len(rows) == 0:
            return []
        starts, stops = self.starts[rows], self.starts[rows + 1]
        first = starts.min()
        data = self.data[first : stops.max()].tobytes()
        spans = zip((starts - first).tolist(), (stops - first).tolist(), strict=True)
        return [data[start:stop].decode() for start, stop in spans]

    def tolist(self) -> list[str]:
        return self.pick(np.arange(len(self.starts) - 1))


@view_kernel
def text_at(texts: Texts, row: int) -> Array:
    return texts.data[texts.starts[row] : texts.starts[row + 1]]


@stored(codes=Values(np.int32, None), names=Json(list[str]))
class Names(NamedTuple):
    """A column with few distinct texts."""

    codes: Array  # int32: each row's index in `names`, or NO_NAME
    names: list[str]

    @staticmethod
    def of(values: list[str | None] | list[str], period: int = 1, default: str | None = None) -> Names:
        """Values often repeat with a known `period`, as the feature names of rows do, and are then coded just once."""
        repeats = len(values) // period if period else 0
        if repeats < 2 or values != values[:period] * repeats:
            period, repeats = len(values), 1
        numbering: defaultdict[str | None, int] = defaultdict(count().__next__)
        numbering[None] = numbering[default] if default and None in values[:period] else NO_NAME
        codes = np.fromiter(map(numbering.__getitem__, values), np.int32, period)
        return Names(
            codes if repeats == 1 else np.tile(codes, repeats), [name for name in numbering if name is not None]
        )

    def is_consistent(self) -> bool:
        return are_codes(self.codes, len(self.names))

    def take(self, rows: Array) -> Names:
        codes, kept = take_codes(self.codes, rows)
        return Names(codes, [self.names[code] for code in kept.tolist()])
