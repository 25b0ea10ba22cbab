"""Runs the encoding kernel for a shard: prepares each table, and makes room when the kernel asks for it."""

import functools
import re
from operator import itemgetter

import numpy as np
import xxhash

from stream_app.core.compiled import Array, grown, single
from stream_app.core.compiled.kernels import unchecked
from stream_app.core.rows import TERM
from stream_app.core.state.layout import (
    Count,
    Fields,
    Json,
)
from stream_app.core.state.packing import Tree
from stream_app.core.values import NO_EXTRAS, Extras
from stream_app.events.batch import INSTANCE, NO_TIMES, Cells
from stream_app.events.columns import Texts
from stream_app.events.decoding.cells import name_pattern
from stream_app.events.decoding.flattening import NESTING, dotted
from stream_app.events.features.dates import MOMENT, TIME_COLUMNS, TIME_NAME
from stream_app.events.features.embedding import NO_TEXT_VECTORS, Embedder, FreeTexts
from stream_app.events.features.encoding import DIGITS, FILL, NAME, SPAN, CellSource, EncodedRows, encode, room_for
from stream_app.events.features.identifiers import masked_name
from stream_app.events.features.schema import ENCODING_TOTALS, TYPE_NAMES, UNDECIDED, Schema, with_more_room
from stream_app.settings.engine import NO_VECTORS, Features

FIELD_SEED, GROUP_SEED = 1, 2

COUNTED = ("unreadable", "over_max_columns", "over_max_terms")
LAYOUT = Fields(unreadable=Json(Count), over_max_columns=Json(Count), over_max_terms=Json(Count))


class Encoder:
    def __init__(self, settings: Features, has_text_vectors: bool = False, extras: Extras = NO_EXTRAS) -> None:
        self._embedder = (
            Embedder(settings.word_vectors) if has_text_vectors and settings.word_vectors != NO_VECTORS else None
        )
        types = [(name_pattern([name]), TYPE_NAMES.index(kind)) for name, kind in settings.types.items()]
        types.reverse()  # of two that match, the later wins
        describe = functools.partial(_describe_name, types, name_pattern(settings.reveal))
        self._describe = functools.lru_cache(maxsize=2**16)(describe)
        self._cells: Cells | None = None
        self._names: list[str] | None = None  # of the last table, which the next mostly shares
        self.rows = EncodedRows(
            spans=np.zeros(0, SPAN),
            numbers=np.zeros(0, np.float32),
            terms=np.zeros(0, TERM),
            text_rows=np.zeros(0, np.int64),
            fill=single(FILL),
            places=np.zeros(settings.max_terms, np.int32),
            digits=np.zeros(DIGITS, np.uint8),
            totals=single(
                ENCODING_TOTALS,
                max_columns=settings.max_columns,
                max_terms=settings.max_terms,
                has_word_table=bool(self._embedder),
            ),
            moment=single(MOMENT),
        )
        self.rows.totals["fixed_extras"], self.rows.totals["extras_per_value"] = extras

    def begin(self, cells: Cells, events: Array, models: Array, times: Array = NO_TIMES) -> None:
        """Start on a batch, with each event's model. The rows of the one before are overwritten."""
        if cells is not self._cells and len(cells.starts) > 1:
            self._cells, self._source = cells, self._source_of(cells, times)
        if len(events) > len(self.rows.spans):
            self.rows = self.rows._replace(spans=np.zeros(len(events), SPAN), text_rows=np.zeros(len(events), np.int64))
        self._events, self._models = events, models
        self.rows.fill[0] = (0, 0, 0)

    def encode(self, schema: Schema, order: Array, start: int, stop: int) -> Schema:
        """Encode one model's events, `order[start:stop]`. Returns its schema, which may have moved."""
        while (start := unchecked(encode)(schema, self._source, self._events, order, start, stop, self.rows)) < stop:
            room = room_for(self._source, int(self._events[order[start]]["row"]))
            schema = with_more_room(schema, room, self.rows.totals[0])
            numbers, terms, _ = self.rows.fill.item()
            self.rows = self.rows._replace(
                numbers=grown(self.rows.numbers, numbers + schema.counts[0]["columns"] + TIME_COLUMNS * room.fields),
                terms=grown(self.rows.terms, terms + room.terms),
            )
        return schema

    def text_vectors(self) -> Array:
        """Those that the batch's spans point to, once every model's events are encoded."""
        count = self.rows.fill.item()[2]
        if not (count and self._embedder):
            return NO_TEXT_VECTORS
        source = self._source
        texts = FreeTexts(source.starts, source.is_free_text, source.strings, source.texts)
        return self._embedder.embed(texts, self.rows.text_rows[:count])

    def rows_until(self, schema: Schema, model: int, event: int) -> int:
        """How many rows the model's schema had seen at an event of this batch. It has seen the whole batch by now."""
        is_later = (self._models[event + 1 :] == model) & (self._events["kind"][event + 1 :] == INSTANCE)
        return int(schema.counts["rows"][0]) - int(np.count_nonzero(is_later))

    def counts(self) -> dict[str, int]:
        return {name: int(self.rows.totals[0][name]) for name in COUNTED}

    def state(self) -> Tree:
        return LAYOUT.dump(self.counts().values())

    def restore(self, state: Tree) -> None:
        for name, count in zip(COUNTED, LAYOUT.load(state), strict=True):
            self.rows.totals[name] = count

    def _source_of(self, cells: Cells, times: Array) -> CellSource:
        codes, names = cells.names
        if names != self._names:
            descriptions = list(map(self._describe, names))
            described = np.fromiter(map(itemgetter(0), descriptions), NAME, len(names))
            self._names, self._described = names, (described, Texts.of(list(map(itemgetter(1), descriptions))))
        by_cell = np.empty(len(codes), np.int32), np.zeros(len(codes), np.bool_)
        return CellSource(
            cells.starts, codes, cells.numbers, cells.strings, cells.texts, *self._described, *by_cell, times
        )


def _describe_name(
    types: list[tuple[re.Pattern[str], int]], revealed: re.Pattern[str], name: str
) -> tuple[tuple[int, int, int, bool, bool], str]:
    """Its NAME, and the spelling to store."""
    path, (parent, _, key) = dotted(name), name.rpartition(NESTING)
    declared = next((kind for pattern, kind in types if pattern.match(path)), UNDECIDED)
    is_revealed = bool(revealed.match(path))
    spelling = path if is_revealed else masked_name(parent, key)
    return (field_hash(path), group_hash(parent), declared, is_revealed, bool(TIME_NAME.search(path))), spelling


def field_hash(path: str) -> int:
    return _hash(path, FIELD_SEED)


def group_hash(path: str) -> int:
    """Fields and groups share a table. A seed alone would not part them: on short texts, xxh3 only XORs it in."""
    return _hash(f"the members of {NESTING}{path}", GROUP_SEED)


def _hash(text: str, seed: int) -> int:
    return xxhash.xxh3_64_intdigest(text.encode(), seed) | 1
