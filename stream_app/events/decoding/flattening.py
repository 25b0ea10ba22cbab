"""Nested objects and lists as flat features with dotted names."""

import functools
from collections.abc import Iterable
from typing import Any

import numpy as np

from stream_app.events.rejections import (
    MAX_DEPTH,
    MAX_FEATURES,
    MAX_NAME_LENGTH,
    NAME_CHARACTERS,
    NAME_CHARACTERS_PER_FEATURE,
    NAMES_TOO_LONG,
    TOO_DEEP,
    TOO_MANY_FEATURES,
    RejectedError,
    too_long,
)

# Stands for the dot between an object and its key. Bags are inferred by object, and a key may have dots of its own.
NESTING = "\x1f"
CONTAINERS = (dict, list, tuple, np.ndarray)
PLAIN = {float, int, bool, str, type(None)}


def dotted(name: str) -> str:
    return name.replace(NESTING, ".")


class Flat:
    """One instance's features. A name recurs for each text in a list."""

    def __init__(self, features: Any) -> None:
        self.names: list[str] = []
        self.values: list[Any] = []
        self._name_room = NAME_CHARACTERS
        self._add("", features, depth=2)

    def _add(self, name: str, container: Any, depth: int) -> None:
        if isinstance(container, np.ndarray):
            container = np.atleast_1d(container).tolist()
        if depth > MAX_DEPTH:
            raise RejectedError(*TOO_DEEP)
        if len(name) > MAX_NAME_LENGTH:
            raise RejectedError(*too_long("name of a feature"))
        if len(self.values) + len(container) > MAX_FEATURES:
            raise RejectedError(*TOO_MANY_FEATURES)
        self._name_room += len(container) * (NAME_CHARACTERS_PER_FEATURE - len(name))
        if self._name_room < 0:
            raise RejectedError(*NAMES_TOO_LONG)
        values = container.values() if isinstance(container, dict) else container
        kinds = set(map(type, values))
        names = _names_in(name, container, kinds)
        if kinds <= PLAIN:
            self.names += names
            self.values += values
            return
        for inner, value in zip(names, values, strict=True):
            if isinstance(value, CONTAINERS):
                self._add(dotted(inner), value, depth + 1)
            else:
                self.names.append(inner)
                self.values.append(value)
        if len(self.values) > MAX_FEATURES:
            raise RejectedError(*TOO_MANY_FEATURES)


def _names_in(name: str, container: Any, kinds: set[type]) -> Iterable[str]:
    prefix = name and name + NESTING
    if isinstance(container, dict):
        return [f"{prefix}{key}" for key in container]
    if kinds == {str}:
        return [name] * len(container)
    return _vector_names(prefix, len(container))


@functools.lru_cache(maxsize=16)
def _vector_names(prefix: str, length: int) -> list[str]:
    return [f"{prefix}{index}" for index in range(length)]
