"""Runs the encoding kernel for a shard: prepares each table, and makes room when the kernel asks for it."""

import functools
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
from stream_app.events.batch import INSTANCE, Cells
from stream_app.events.columns import Texts
from stream_app.events.decoding.cells import name_pattern
from stream_app.events.decoding.flattening import NESTING, dotted
from stream_app.events.features.encoding import DIGITS, FILL, NAME, SPAN, CellSource, EncodedRows, encode, room_for
from stream_app.events.features.identifiers import masked_name
from stream_app.events.features.schema import ENCODING_TOTALS, TYPE_NAMES, UNDECIDED, Schema, with_more_room
from stream_app.settings.engine import Features

FIELD_SEED, GROUP_SEED = 1, 2

COUNTED = ("unreadable", "over_max_columns", "over_max_terms")
LAYOUT = Fields(unreadable=Json(Count), over_max_columns=Json(Count), over_max_terms=Json(Count))


class Encoder:
    def __init__(self, settings: Features) -> None:
        self._declared = [(name_pattern([name]), TYPE_NAMES.index(kind)) for name, kind in settings.types.items()]
        self._declared.reverse()  # of two that match, the later wins
        self._revealed = name_pattern(settings.reveal)
        self._describe = functools.lru_cache(maxsize=2**16)(self._describe_name)
        self._cells: Cells | None = None
        self.rows = EncodedRows(
            spans=np.zeros(0, SPAN),
            numbers=np.zeros(0, np.float32),
            terms=np.zeros(0, TERM),
            fill=single(FILL),
            places=np.zeros(settings.max_terms, np.int32),
            digits=np.zeros(DIGITS, np.uint8),
            totals=single(ENCODING_TOTALS, max_columns=settings.max_columns, max_terms=settings.max_terms),
        )

    def begin(self, cells: Cells, events: Array, models: Array) -> None:
        """Start on a batch, with each event's model. The rows of the one before are overwritten."""
        if cells is not self._cells:
            self._cells, self._source = cells, self._source_of(cells)
        if len(events) > len(self.rows.spans):
            self.rows = self.rows._replace(spans=np.zeros(len(events), SPAN))
        self._events, self._models, self._encode = events, models, encode
        self.rows.fill[0] = (0, 0)

    def encode(self, schema: Schema, order: Array, start: int, stop: int) -> Schema:
        """Encode one model's events, `order[start:stop]`. Returns its schema, which may have moved."""
        while (start := self._encode(schema, self._source, self._events, order, start, stop, self.rows)) < stop:
            room = room_for(self._source, int(self._events[order[start]]["row"]))
            schema = with_more_room(schema, room, self.rows.totals[0])
            numbers, terms = self.rows.fill.item()
            self.rows = self.rows._replace(
                numbers=grown(self.rows.numbers, numbers + schema.counts[0]["columns"] + room.fields),
                terms=grown(self.rows.terms, terms + room.terms),
            )
        self._encode = unchecked(encode)  # a batch's other models have the same types
        return schema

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

    def _source_of(self, cells: Cells) -> CellSource:
        codes, names = cells.names
        descriptions = list(map(self._describe, names))
        described = np.fromiter(map(itemgetter(0), descriptions), NAME, len(names))
        texts = Texts.of(list(map(itemgetter(1), descriptions)))
        fields = np.empty(len(codes), np.int32)
        return CellSource(cells.starts, codes, cells.numbers, cells.strings, cells.texts, described, texts, fields)

    def _describe_name(self, name: str) -> tuple[tuple[int, int, int, bool], str]:
        """Its NAME, and the spelling to store."""
        path, (parent, _, key) = dotted(name), name.rpartition(NESTING)
        declared = next((kind for pattern, kind in self._declared if pattern.match(path)), UNDECIDED)
        is_revealed = bool(self._revealed.match(path))
        spelling = path if is_revealed else masked_name(parent, key)
        return (field_hash(path), group_hash(parent), declared, is_revealed), spelling


def field_hash(path: str) -> int:
    return _hash(path, FIELD_SEED)


def group_hash(path: str) -> int:
    return _hash(path, GROUP_SEED)


def _hash(text: str, seed: int) -> int:
    return xxhash.xxh3_64_intdigest(text.encode(), seed) | 1
