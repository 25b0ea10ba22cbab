"""Unicode has several spellings of much text, and a Mac, a browser and a database may each send another."""

import re
import unicodedata
from collections.abc import Mapping

# Normalising takes time by the square of a run of combining marks, so a long text goes in parts that end at a space.
PARTS = re.compile(r".{1,256}(?:\s|\Z)|.{256}", re.DOTALL)
INVISIBLE = re.compile("[\N{SOFT HYPHEN}\N{WORD JOINER}\N{ZERO WIDTH NO-BREAK SPACE}\ufe00-\ufe0f]")


def composed(name: str) -> str:
    """NFC, which changes nothing that can be seen. Classes are shown, so they get no more than this."""
    return unicodedata.normalize("NFC", name)


def class_names(spellings: list[str], aliases: Mapping[str, str]) -> list[str]:
    names = list(map(composed, spellings))
    return list(map(aliases.get, names, names, strict=False))


def all_folded(texts: list[str]) -> list[str]:
    """Features' values: NFKC, which also joins full-width letters and ligatures to the plain ones, in lower case."""
    plain = texts if all(map(str.isascii, texts)) else [text if text.isascii() else _compatible(text) for text in texts]
    return list(map(str.lower, map(str.strip, plain)))


def _compatible(text: str) -> str:
    return "".join([unicodedata.normalize("NFKC", part) for part in PARTS.findall(INVISIBLE.sub("", text))])
