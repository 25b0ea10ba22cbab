"""Declared layouts: the stored name, type and shape of everything in a model or a snapshot.

Stored names are matched to Python's fields by their order, so renaming a field changes nothing that is stored.
Loading checks a tree against its layout, as a kernel would index a wrong array out of bounds.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from itertools import repeat
from typing import Annotated, Any

import numpy as np
from pydantic import Field, TypeAdapter, ValidationError

from stream_app.core.state.packing import Tree
from stream_app.errors import StateError

Count = Annotated[int, Field(ge=0, lt=2**62)]
Lengths = dict[str, int]  # of the named axes that one load has met so far
Axis = int | str | None  # a length, a name for a length that arrays share, or any length


class LayoutError(StateError):
    def __init__(self, problem: str) -> None:
        super().__init__(problem)
        self.path: list[str] = []

    def __str__(self) -> str:
        return f"The state does not fit this version: {'.'.join(self.path) or 'it'} {self.args[0]}."


class Layout(ABC):
    def dump(self, value: Any) -> Tree:
        return value

    def load(self, tree: Tree, template: Any = None) -> Any:
        """`template` is a fresh value of this layout. It gives what is not stored."""
        return self.checked(tree, template, {})

    @abstractmethod
    def checked(self, tree: Tree, template: Any, lengths: Lengths) -> Any: ...


class Json(Layout):
    """A JSON value of a Python type, as in `Json(list[str])`. `Json(Any)` leaves the check to the value's owner."""

    def __init__(self, annotation: Any) -> None:
        self._adapter = TypeAdapter(annotation)

    def checked(self, tree: Tree, template: Any, lengths: Lengths) -> Any:
        try:
            return self._adapter.validate_python(tree)
        except ValidationError as error:
            raise LayoutError(f"has a wrong value ({error.errors()[0]['msg']})") from None


class Values(Layout):
    """An array of plain numbers, as in `Values(np.float32, "class", None)`."""

    def __init__(self, dtype: Any, *axes: Axis) -> None:
        self.dtype = self.stored_dtype = np.dtype(dtype)
        self.axes = axes

    def checked(self, tree: Tree, template: Any, lengths: Lengths) -> Any:
        if not isinstance(tree, np.ndarray) or tree.dtype != self.stored_dtype:
            raise LayoutError(f"is {getattr(tree, 'dtype', 'no array')}, and should be {self.stored_dtype}")
        expected = tuple(
            length if axis is None else lengths.setdefault(axis, length) if isinstance(axis, str) else axis
            for axis, length in zip(self.axes, tree.shape, strict=False)
        )
        if tree.ndim != len(self.axes) or tree.shape != expected:
            raise LayoutError(f"has the shape {tree.shape}, and should have {expected} by the axes {self.axes}")
        # Numba's dispatch is quick only for a dtype object that it has met before.
        return tree.view(self.dtype)


class RecordArray(Values):
    """An array of records. `names` holds their fields' stored names, in order and apart by spaces."""

    def __init__(self, dtype: np.dtype[Any], names: str, *axes: Axis) -> None:
        super().__init__(dtype, *axes)
        fields = zip(names.split(), dtype.names or (), strict=True)
        self.stored_dtype = np.dtype([(name, dtype[field]) for name, field in fields], align=True)

    def dump(self, value: Any) -> Tree:
        return value.view(self.stored_dtype)


class NotStored(Layout):
    """A setting or a workspace. It comes from the template, so a changed setting takes effect on a stored model."""

    def checked(self, tree: Tree, template: Any, lengths: Lengths) -> Any:
        return template


class OfTemplate(Layout):
    """One of several `stored` classes, such as the detector that the settings choose."""

    def dump(self, value: Any) -> Tree:
        return dump(value)

    def checked(self, tree: Tree, template: Any, lengths: Lengths) -> Any:
        return layout_of(type(template)).checked(tree, template, lengths)


NOT_STORED, OF_TEMPLATE, UNCHECKED = NotStored(), OfTemplate(), Json(Any)


class ListOf(Layout):
    """Any number of values of one layout, which share a template."""

    def __init__(self, item: Layout) -> None:
        self._item = item

    def dump(self, value: Any) -> Tree:
        return list(map(self._item.dump, value))

    def checked(self, tree: Tree, template: Any, lengths: Lengths) -> Any:
        require(isinstance(tree, list), "is no list")
        return [checked_part(str(at), self._item, item, template, lengths) for at, item in enumerate(tree)]


class OrFresh(Layout):
    """A `stored` class that a migration may leave as None, to start afresh."""

    def __init__(self, kind: type) -> None:
        self._layout = layout_of(kind)

    def dump(self, value: Any) -> Tree:
        return self._layout.dump(value)

    def checked(self, tree: Tree, template: Any, lengths: Lengths) -> Any:
        return template if tree is None else self._layout.checked(tree, template, lengths)


class Fields(Layout):
    """A tuple, stored as a mapping. Each keyword is a stored name, with a layout or a `stored` class."""

    def __init__(self, kind: Any = None, /, **fields: Layout | type) -> None:
        self._kind = kind
        self.fields = {name: it if isinstance(it, Layout) else layout_of(it) for name, it in fields.items()}
        self._names = {name for name, layout in self.fields.items() if layout is not NOT_STORED}

    def dump(self, value: Any) -> Tree:
        pairs = zip(self.fields.items(), value, strict=True)
        return {name: layout.dump(part) for (name, layout), part in pairs if layout is not NOT_STORED}

    def checked(self, tree: Tree, template: Any, lengths: Lengths) -> Any:
        if not isinstance(tree, dict):
            raise LayoutError("is no mapping")
        if tree.keys() != self._names:
            name = min(tree.keys() ^ self._names)
            raise LayoutError(f"lacks {name!r}" if name in self._names else f"has an unknown {name!r}")
        parts = zip(self.fields.items(), repeat(None) if template is None else template, strict=False)
        values = [checked_part(name, layout, tree.get(name), part, lengths) for (name, layout), part in parts]
        if self._kind is None:
            return tuple(values)
        value = self._kind(*values)
        require(not hasattr(value, "is_consistent") or value.is_consistent(), "has parts that contradict each other")
        return value


def checked_part(name: str, layout: Layout, tree: Tree, template: Any, lengths: Lengths) -> Any:
    try:
        return layout.checked(tree, template, lengths)
    except LayoutError as error:
        error.path.insert(0, name)
        raise


def require(condition: Any, problem: str) -> None:
    if not condition:
        raise LayoutError(problem)


_LAYOUTS: dict[type, Fields] = {}
STORED_FIELDS: dict[type, list[bool]] = {}


def stored[Kind: type](**fields: Layout | type) -> Callable[[Kind], Kind]:
    """Declares a named tuple's layout. A method `is_consistent` may check what shapes cannot, such as a count."""

    def declare(kind: Any) -> Any:
        if len(fields) != len(kind._fields):
            raise TypeError(f"The layout of {kind.__name__} must have an entry for each field")
        _LAYOUTS[kind] = Fields(kind, **fields)
        STORED_FIELDS[kind] = [layout is not NOT_STORED for layout in fields.values()]
        return kind

    return declare


def layout_of(kind: type) -> Fields:
    return _LAYOUTS[kind]


def dump(value: Any) -> Tree:
    return _LAYOUTS[type(value)].dump(value)


def load(tree: Tree, template: Any) -> Any:
    return _LAYOUTS[type(template)].load(tree, template)
