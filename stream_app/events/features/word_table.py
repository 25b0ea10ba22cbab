"""A table of pretrained token vectors, and the tokenizer that goes with it. Neither needs a network.

The installed one is WordLlama's `l2_supercat` (D. Lee Miller, 2024; MIT licence).
"""

import functools
from importlib.metadata import distribution
from itertools import chain
from pathlib import Path

import numpy as np
import xxhash

from stream_app.core.compiled import Array
from stream_app.core.text_vectors import DIMENSIONS
from stream_app.errors import SettingsError
from stream_app.events.columns import starts_of
from stream_app.settings.engine import INSTALLED_VECTORS

INSTALLED_FILES = "tokenizers/l2_supercat_tokenizer_config.json", "weights/l2_supercat_256.safetensors"
FOLDER_FILES = "tokenizer.json", "model.safetensors"  # as Model2Vec and Sentence Transformers save them
MOST_PIECES = 4  # a word of more tokens is a rare name or a code, which its tokens would only spell
SAMPLED_TOKENS = 4096


class WordTable:
    def __init__(self, tokenizer_path: Path, table_path: Path) -> None:
        from safetensors import safe_open
        from tokenizers import Tokenizer

        self._tokenizer = Tokenizer.from_file(str(tokenizer_path))
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        tokens = self._tokenizer.get_vocab_size()
        with safe_open(table_path, "np") as file:
            slices = [file.get_slice(name) for name in sorted(file.keys())]
            tables = [it for it in slices if len(it.get_shape()) == 2 and it.get_shape()[0] >= tokens]
            if not tables:
                raise ValueError(f"{table_path.name} has no matrix with a row for each of {tokens} tokens")
            self._vectors = tables[0][:tokens, : min(DIMENSIONS, tables[0].get_shape()[1])]
        if not np.isfinite(self._vectors).all():
            raise ValueError(f"{table_path.name} has values that are not finite")
        # Four bits go furthest where every dimension has the same spread.
        sample = self._vectors[:: 1 + tokens // SAMPLED_TOKENS].astype(np.float32)
        self._gains = 1 / np.maximum(1e-12, np.sqrt(np.mean(sample**2, axis=0)))
        digest = xxhash.xxh3_64_intdigest(self._vectors.data, xxhash.xxh3_64_intdigest(tokenizer_path.read_bytes()))
        self.mark = 1 + digest % 0xFFFF  # tells its vectors from another table's, wherever its files lie

    def vectors_of(self, words: list[str], are_phrases: Array) -> Array:
        """The sum of each word's tokens. Lengths weigh the words, and their roots weigh them better for classifying."""
        pieces = [self._tokenizer.encode(word, add_special_tokens=False).ids for word in words]
        starts = starts_of(map(len, pieces), len(words))
        kept = np.flatnonzero((np.diff(starts) > 0) & (are_phrases | (np.diff(starts) <= MOST_PIECES)))
        tokens, vectors = np.fromiter(chain(*pieces), np.int64), np.zeros((len(words), DIMENSIONS), np.float32)
        for at in kept.tolist():
            vectors[at, : len(self._gains)] = self._vectors[tokens[starts[at] : starts[at + 1]]].sum(0, np.float32)
        vectors[:, : len(self._gains)] *= self._gains
        return vectors / np.maximum(1e-12, (vectors**2).sum(axis=1, keepdims=True)) ** 0.25


@functools.cache
def load_table(name: str) -> WordTable:
    """`name` is the setting `features.word_vectors`. Shards share the table."""
    if name == INSTALLED_VECTORS:
        folder, files = Path(str(distribution("wordllama").locate_file("wordllama"))), INSTALLED_FILES
    else:
        folder, files = Path(name).expanduser(), FOLDER_FILES
    if not all((folder / file).is_file() for file in files):
        raise SettingsError(f"features.word_vectors: {folder} must be a folder that holds {' and '.join(files)}.")
    try:
        return WordTable(*(folder / file for file in files))
    except Exception as error:  # both libraries raise plain exceptions
        raise SettingsError(f"features.word_vectors: the table in {folder} cannot be read: {error}") from None
