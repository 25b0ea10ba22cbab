"""Awkward JSON values, and ways to damage a document, its bytes or a stored tree."""

import copy
import json
import random
from collections.abc import Iterator
from typing import Any

import numpy as np

NUMBERS = [
    0,
    1,
    -1,
    2,
    0.5,
    -0.0,
    1e-320,
    3e38,
    1e308,
    2**31,
    2**53 + 1,
    2**63 - 1,
    2**64 - 1,
    10**30,
    1_800_000_000_000,
]
NUMBERS += [float("nan"), float("inf")]
TEXTS = [
    "",
    " ",
    "a",
    "null",
    "1e999",
    "007",
    "-",
    "é",
    "\0",
    "\x1f",
    "a.b",
    "*",
    "😀",
    "漢字",
    "สวัสดี",
    "\ud83d",
    '"<b>\\',
]
TEXTS += [
    "2027-01-04T10:00:00Z",
    "9999-99-99",
    "0001-01-01 00:00",
    "a@b.c",
    "4111111111111111",
    "a." * 400,
    "w " * 3000,
]


def any_value(rng: random.Random, depth: int = 0) -> Any:
    match rng.randrange(11 if depth < 3 else 5):
        case 0 | 1:
            return rng.choice(NUMBERS)
        case 2 | 3:
            return rng.choice(TEXTS)
        case 4:
            return rng.choice([None, True, False, rng.gauss(0, 10)])
        case 5 | 6:
            return [any_value(rng, depth + 1) for _ in range(rng.randrange(4))]
        case 7 | 8:
            return {rng.choice(TEXTS): any_value(rng, depth + 1) for _ in range(rng.randrange(4))}
        case 9:
            value: Any = 1
            for _ in range(rng.choice([60, 70, 300])):
                value = rng.choice([[value], {"a": value}])
            return value
    return rng.choice([[1.5] * 2500, {f"k{rng.randrange(10**5)}": 1 for _ in range(300)}, {"n" * 900: [1] * 90_000}])


def places_in(tree: Any, depth: int = 0) -> Iterator[tuple[Any, Any]]:
    """Each container, with each of its first keys."""
    keys = list(tree) if isinstance(tree, dict) else range(min(3, len(tree))) if isinstance(tree, list) else ()
    for key in keys[:40] if depth < 12 else ():
        yield tree, key
        yield from places_in(tree[key], depth + 1)


def damaged_tree(rng: random.Random, tree: Any) -> tuple[Any, str]:
    """With one part missing, added, of another type or of another shape. Also says which."""
    tree = copy.deepcopy(tree)
    container, key = rng.choice(list(places_in(tree)))
    part, how = container[key], rng.randrange(6)
    if how == 0:
        del container[key]
        return tree, f"without {key}"
    if how == 1 and isinstance(container, dict):
        container[rng.choice(TEXTS[:8])] = any_value(rng)
        return tree, f"with more beside {key}"
    container[key] = _reshaped(rng, part) if isinstance(part, np.ndarray) and how > 2 else any_value(rng)
    return tree, f"{key}: {getattr(part, 'shape', '')} to {getattr(container[key], 'shape', 'another value')}"


def _reshaped(rng: random.Random, array: np.ndarray) -> np.ndarray:
    if rng.random() < 0.2 or array.ndim == 0:
        return rng.choice([array.reshape(-1), array[None], np.zeros(array.shape, np.uint16)])
    axis = rng.randrange(array.ndim)
    length = rng.choice([0, 1, array.shape[axis] // 2, max(0, array.shape[axis] - 1), array.shape[axis] + 1])
    other = np.zeros([length if at == axis else size for at, size in enumerate(array.shape)], array.dtype)
    shared = tuple(map(slice, np.minimum(other.shape, array.shape)))
    other[shared] = array[shared]
    return other


def damaged_bytes(rng: random.Random, data: bytes) -> bytes:
    at = rng.randrange(len(data) + 1)
    return rng.choice(
        [data[:at], data[:at] + rng.randbytes(2) + data[at + 1 :], data[at:], data + data, rng.randbytes(9)]
    )


def damaged_record(rng: random.Random, document: Any) -> bytes:
    if rng.random() < 0.2:
        return damaged_bytes(rng, json.dumps(document).encode())
    return json.dumps(damaged_tree(rng, document)[0]).encode()
