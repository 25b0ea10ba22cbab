"""A model as a file of its own, from `models export` or `backtest --save`."""

from typing import Any, NamedTuple

from stream_app.core.state.layout import UNCHECKED, Count, Json, dump, layout_of, require, stored
from stream_app.core.state.packing import Tree, pack, unpack
from stream_app.core.state.upgrade import read
from stream_app.engine.compatibility import refuse_incompatible
from stream_app.engine.models.model import Model
from stream_app.errors import StateError
from stream_app.settings.topology import Topology

MARK = {"is": "reprise-model"}
NO_EXPORT = "This is not a model from `models export` or `backtest --save`."


@stored(
    name=Json(str),
    identity=Json(dict[str, Any]),
    classes=Json(list[str]),
    seen=Json(Count),
    version=Json(Count),
    model=UNCHECKED,
)
class Export(NamedTuple):
    name: str
    identity: dict[str, Any]
    classes: list[str]
    seen: int
    version: int
    model: Tree

    def packed(self) -> bytes:
        return pack(MARK | dump(self))

    def is_consistent(self) -> bool:
        return self.model is not None and len(set(self.classes)) == len(self.classes)


def is_export(tree: Tree) -> bool:
    return isinstance(tree, dict) and MARK.items() <= tree.items()


def open_export(data: bytes, topology: Topology) -> tuple[Export, Model]:
    """Raises StateError unless an Engine of this topology can run it."""
    try:
        tree = unpack(data)
    except StateError as error:
        raise StateError(f"{NO_EXPORT} {error}") from None
    if not is_export(tree):
        raise StateError(NO_EXPORT)
    export = layout_of(Export).load({key: part for key, part in read(data, "export").items() if key not in MARK})
    refuse_incompatible(export.identity, topology)
    model = Model(topology, export.model)
    require(model.classes <= len(export.classes), "lacks the names of some of its classes")
    return export, model
