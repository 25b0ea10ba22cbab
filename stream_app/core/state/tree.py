"""State as plain data: JSON values and arrays, nested in dicts and lists."""

from typing import Any, TypeAlias, TypeVar

import numpy as np

from stream_app.errors import StateError

Tree: TypeAlias = Any
Arrays = TypeVar("Arrays")


def tree_of(value: Any) -> Tree:
    """A named tuple of arrays, nested or not, as dicts."""
    if hasattr(value, "_fields"):
        return {name: tree_of(part) for name, part in value._asdict().items()}
    return value


def shaped_like(template: Arrays, tree: Tree) -> Arrays:
    """The reverse of `tree_of`, taking the types from `template`."""
    kind: Any = type(template)
    if hasattr(template, "_fields"):
        return kind(*(shaped_like(getattr(template, name), tree[name]) for name in template._fields))
    if isinstance(template, np.ndarray):
        if tree.dtype != template.dtype:
            raise StateError(f"The state holds an array of {tree.dtype} where this version keeps {template.dtype}.")
        # Numba's dispatch is quick only for a dtype object that it has met before.
        return tree.view(template.dtype)
    return kind(tree)
