"""Gives each instance with free text one vector: the mean, over its texts, of their words' pretrained vectors.

The tokenizer sees a word once, and a cache in RAM has its vector from then on. No word's own vector is ever stored.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array, fast_kernel, part, record, single
from stream_app.core.compiled.hashing import ABSENT, HASH_ENTRY, enter, hash_bytes, look_up
from stream_app.core.compiled.simd import prefetch
from stream_app.core.text_vectors import DIMENSIONS, VECTOR_SIZE, pack
from stream_app.events.columns import Texts, text_at
from stream_app.events.features.word_table import load_table
from stream_app.events.features.words import AT, has_digit_or_at_sign, is_unspaced, next_word
from stream_app.settings.engine import INSTALLED_VECTORS

CACHED_WORDS = 2**16  # 16 MB when full, and then it starts afresh
MOST_WORDS = 512  # of an instance, which bounds its cost
LONGEST_WORD, LONGEST_PHRASE = 64, 600  # bytes
SHORTEST_STEM = 3
END_OF_TEXT, END_OF_INSTANCE = -1, -2
WORDS_AHEAD, CACHE_LINE = 8, 64  # for prefetching

CACHED_WORD = record(start=np.int64, end=np.int64, is_phrase=np.bool_, scale=np.float32)  # in its first batch's texts
CACHE_USE = record(words=np.int64)


NO_TEXT_VECTORS = np.zeros((0, VECTOR_SIZE), np.uint16)


class FreeTexts(NamedTuple):
    """Of a table of cells."""

    starts: Array
    is_free_text: Array
    strings: Array
    texts: Texts


class WordCache(NamedTuple):
    use: Array
    table: Array  # from a word's hash to its place
    words: Array
    levels: Array  # int8[place, dimension], in units of the word's scale
    found: Array  # scratch: the places of some instances' words, with the two ENDs among them
    sums: Array  # scratch: of a text, and of an instance

    @classmethod
    def create(cls, words: int) -> WordCache:
        by_word = np.zeros(words, CACHED_WORD), np.zeros((words, DIMENSIONS), np.int8)
        scratch = np.zeros(16 * MOST_WORDS, np.int32), np.zeros((2, DIMENSIONS), np.float32)
        return cls(single(CACHE_USE), np.zeros(2 * words, HASH_ENTRY), *by_word, *scratch)


class Embedder:
    """The installed table loads with the first free text. Another loads at once, so that a wrong path shows."""

    def __init__(self, table_name: str) -> None:
        self._table_name = table_name
        if table_name != INSTALLED_VECTORS:
            load_table(table_name)

    @functools.cached_property
    def _cache(self) -> WordCache:
        return WordCache.create(CACHED_WORDS)

    def embed(self, source: FreeTexts, rows: Array) -> Array:
        """The packed vector of each of these rows of the table."""
        cache, vectors, start = self._cache, np.empty((len(rows), VECTOR_SIZE), np.uint16), 0
        mark = load_table(self._table_name).mark
        while start < len(rows):
            if cache.use["words"][0] + len(cache.found) > CACHED_WORDS:
                cache.use["words"], cache.table["hash"] = 0, 0
            known = int(cache.use["words"][0])
            count = _find_words(cache, source, rows[start:])
            self._look_up(source, slice(known, int(cache.use["words"][0])))
            _average(cache, mark, vectors[start : start + count])
            start += count
        return vectors

    def _look_up(self, source: FreeTexts, places: slice) -> None:
        if len(new := self._cache.words[places]):
            data = source.texts.data.data
            words = [str(data[start:end], "utf-8", "ignore") for start, end in new[["start", "end"]].tolist()]
            vectors = load_table(self._table_name).vectors_of(words, new["is_phrase"])
            new["scale"] = np.abs(vectors).max(axis=1) / 127
            self._cache.levels[places] = np.rint(vectors / np.maximum(1e-12, new["scale"][:, None]))


def compile_embedding() -> None:
    """With no table loaded."""
    source = FreeTexts(np.zeros(2, np.int64), np.zeros(0, np.bool_), np.zeros(0, np.int32), Texts.of([]))
    cache = WordCache.create(1)
    _average(cache, 0, np.zeros((_find_words(cache, source, np.zeros(1, np.int64)), VECTOR_SIZE), np.uint16))


@part
def _place_of(cache: WordCache, text: Array, start: int, end: int, offset: int) -> int:
    key = hash_bytes(0, text[start:end])
    place = look_up(cache.table, key)
    if place == ABSENT:
        place = cache.use[0].words
        cache.use[0].words += 1
        enter(cache.table, key, place)
        word = cache.words[place]
        word.start, word.end, word.is_phrase = offset + start, offset + end, is_unspaced(text, start)
    return place


@part
def _stem_length(code: Array) -> int:
    """The letters that a code begins with, as `sha` in `sha256`. An address has none."""
    letters = 0
    while letters < len(code) and not has_digit_or_at_sign(code[letters : letters + 1]):
        letters += 1
    for byte in code[letters:]:
        if byte == AT:
            return 0
    return letters if letters >= SHORTEST_STEM else 0


@part
def _find_in_text(cache: WordCache, text: Array, offset: int, used: int, most: int) -> int:
    """Numbers, codes and addresses have no meaning that a table knows, and could identify someone."""
    start, end, plain_until = next_word(text, 0, 0)
    while start < end and used < most - 1:
        following, following_end, plain_until = next_word(text, end, plain_until)
        is_phrase = is_unspaced(text, start)
        # The tokenizer finds the words of a script without spaces.
        while is_phrase and end == following < following_end and is_unspaced(text, end):
            end = following_end
            following, following_end, plain_until = next_word(text, end, plain_until)
        if has_digit_or_at_sign(text[start:end]):
            end = start + _stem_length(text[start:end])
        if start < end and (is_phrase or end - start <= LONGEST_WORD):
            cache.found[used] = _place_of(cache, text, start, min(end, start + LONGEST_PHRASE), offset)
            used += 1
        start, end = following, following_end
    cache.found[used] = END_OF_TEXT
    return used + 1


@fast_kernel
def _find_words(cache: WordCache, source: FreeTexts, rows: Array) -> int:
    """Fills `cache.found`, and gives each new word a place. Returns how many rows it had room for."""
    used = 0
    for at, row in enumerate(rows):
        if used + MOST_WORDS >= len(cache.found):
            return at
        most, texts = used + MOST_WORDS, 0
        for cell in range(source.starts[row], source.starts[row + 1]):
            texts += source.is_free_text[cell]
        for cell in range(source.starts[row], source.starts[row + 1]):
            if source.is_free_text[cell] and used < most:
                # Each text has its share of the words, so that a long body does not crowd out the subject.
                string, share = source.strings[cell], min(most, used + max(2, (most - used) // texts))
                used = _find_in_text(cache, text_at(source.texts, string), source.texts.starts[string], used, share)
                texts -= 1
        cache.found[used] = END_OF_INSTANCE
        used += 1
    return len(rows)


@part
def _standardise(values: Array) -> None:
    squares = np.float32(1e-12)
    for at in range(len(values)):
        squares += values[at] * values[at]
    gain = np.float32(math.sqrt(len(values) / squares))
    for at in range(len(values)):
        values[at] *= gain


@fast_kernel
def _average(cache: WordCache, mark: int, vectors: Array) -> None:
    text, instance, row = cache.sums[0], cache.sums[1], 0
    for turn, place in enumerate(cache.found):
        ahead = cache.found[min(turn + WORDS_AHEAD, len(cache.found) - 1)]
        prefetch(cache.words, ahead)
        for at in range(0, DIMENSIONS, CACHE_LINE):
            prefetch(cache.levels[0], ahead * DIMENSIONS + at)
        if place == END_OF_TEXT:
            _standardise(text)
            for at in range(DIMENSIONS):
                instance[at], text[at] = instance[at] + text[at], 0
        elif place == END_OF_INSTANCE:
            _standardise(instance)
            pack(instance, mark, vectors[row])
            for at in range(DIMENSIONS):
                instance[at] = 0
            row += 1
            if row == len(vectors):
                return
        else:
            levels, scale = cache.levels[place], cache.words[place].scale
            for at in range(DIMENSIONS):
                text[at] += scale * np.float32(levels[at])
