"""The attributes that each paper chose. Both looked at the whole stream to choose them, which a product cannot."""

import functools
import gzip
import re
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import snowballstemmer
from scipy import sparse, special
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from stream_app.core.compiled import Array

Rows = list[dict[str, Any]]
ADDRESS = re.compile(r"[\w.'+-]+@[\w.-]+\w")
ENRON_TERMS = 3400


def read_rows(folder: Path, stream: str) -> Rows:
    with gzip.open(folder / f"{stream}.jsonl.gz") as lines:
        return [{"features": row["features"], "label": row["label"]} for row in map(orjson.loads, lines)]


def write_rows(folder: Path, stream: str, rows: Rows) -> None:
    (folder / f"{stream}.jsonl.gz").write_bytes(gzip.compress(b"\n".join(map(orjson.dumps, rows)), 1))


def _words(text: str) -> list[str]:
    return [word for word in re.findall(r"[a-z]{2,}", text.lower()) if word not in ENGLISH_STOP_WORDS]


def _entropy(counts: Array) -> Array:
    """In nats, times the number of instances."""
    return special.entr(counts).sum(axis=-1) - special.entr(counts.sum(axis=-1))


def _gains(is_present: Any, labels: list[str]) -> tuple[Array, Array]:
    """Of each term's presence, and the counts [term, present or absent, class]."""
    classes = np.unique(labels, return_inverse=True)[1]
    whole = np.bincount(classes).astype(float)
    present = is_present.T @ np.eye(len(whole))[classes]
    sides = np.stack([present, whole - present], axis=1)
    return _entropy(whole) - _entropy(sides).sum(axis=1), sides


def gain_ratios(is_present: Any, labels: list[str]) -> Array:
    """WEKA first discretises an attribute, and so gives 0 where Fayyad and Irani's criterion refuses the cut."""
    gains, sides = _gains(is_present, labels)
    whole, count = sides[0].sum(axis=0), len(labels)
    by_side = (np.count_nonzero(sides, axis=2) * _entropy(sides) / np.maximum(1, sides.sum(axis=2))).sum(axis=1)
    cost = np.log(3.0 ** len(whole) - 2) - len(whole) * _entropy(whole) / count + by_side
    return np.where(gains > cost, gains / np.maximum(1e-9, _entropy(sides.sum(axis=2))), 0)


def enron_attributes(rows: Rows) -> Rows:
    """Kmieciak and Stefanowski, 5.2: addresses and words, but no stop word or word of one mail, by gain ratio."""
    bags = [
        Counter(
            f"{field}:{term}"
            for field, text in row["features"].items()
            for term in (_words(text) if field in ("subject", "body") else ADDRESS.findall(text.lower()))
        )
        for row in rows
    ]
    vectoriser = DictVectorizer()
    is_present = sparse.csr_array(vectoriser.fit_transform(bags) > 0)
    mails = is_present.sum(axis=0)
    ratios = gain_ratios(is_present, [row["label"] for row in rows]) - (mails < 2)
    kept = set(vectoriser.get_feature_names_out()[np.lexsort((-mails, -ratios))[:ENRON_TERMS]])
    return [
        row | {"features": {term: count for term, count in bag.items() if term in kept}}
        for row, bag in zip(rows, bags, strict=True)
    ]


def newsgroup_attributes(rows: Rows, count: int, choice: str) -> Rows:
    """Gama and Kosina, 4.2: Boolean stems, without numbers, that occur in 10 posts or more.

    That leaves far more than their `count`, and they do not say how they chose. So `choice` is `frequency` or `gain`.
    """
    stem = functools.cache(snowballstemmer.stemmer("porter").stemWord)
    bags = [dict.fromkeys(map(stem, _words(f"{it['features']['subject']} {it['features']['body']}")), 1) for it in rows]
    vectoriser = DictVectorizer()
    is_present = sparse.csr_array(vectoriser.fit_transform(bags))
    posts = is_present.sum(axis=0)
    merits = posts if choice == "frequency" else _gains(is_present, [row["label"] for row in rows])[0] * (posts >= 10)
    kept = vectoriser.get_feature_names_out()[np.argsort(-merits, kind="stable")[:count]].tolist()
    return [row | {"features": {word: int(word in bag) for word in kept}} for row, bag in zip(rows, bags, strict=True)]
