"""Numbers a shard's models and classes, so that kernels can find them.

A class gets a *code*, unique in the shard, when it is first mentioned. It gets a *class number* in its model when a
label of it is first learned, and that is what strategies see.
"""

from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array, inline_kernel, kernel, record
from stream_app.core.compiled.hashing import ABSENT, HASH_TABLE_LAYOUT, combine, look_up
from stream_app.core.instance_records import NO_CLASS
from stream_app.core.state.layout import (
    RecordArray,
    Values,
    stored,
)
from stream_app.engine.memory.join import NO_MODEL
from stream_app.events.batch import ACCEPTED, INSTANCE, LABEL

RUNNING, FROZEN, FAILED = range(3)
MODES = ("running", "frozen", "failed")

MODEL = record(
    seen=np.int64,
    version=np.int64,
    drift_events=np.int64,
    learnable_from=np.int64,  # instances before this position were encoded for a model that an import replaced
    classes=np.int32,
    codes=np.int32,
    silence_code=np.int32,
    mode=np.int8,
)

CODE = record(model=np.int32, number=np.int32)

# Events by their kind and by the status of their row.
KINDS, STATUSES = 2, 3


@stored(
    table=HASH_TABLE_LAYOUT,
    models=RecordArray(MODEL, "seen version drift_events learnable_from classes codes silence_code mode", None),
    codes=RecordArray(CODE, "model number", None),
    class_codes=Values(np.int32, None, None),
    intake=Values(np.int64, KINDS, STATUSES),
)
class Directory(NamedTuple):
    table: Array  # from a name's hash to a model, and from a model and a name's hash to a code
    models: Array  # MODEL
    codes: Array  # CODE
    class_codes: Array  # int32[model, class number]
    intake: Array  # int64[kind, status]


class NameHashes(NamedTuple):
    """The models and classes that one table names."""

    status: Array
    models: Array  # by row: an index in `model_hashes`
    model_hashes: Array
    classes: Array  # by row: an index in `class_hashes`, or negative
    class_hashes: Array


@inline_kernel
def code_key(model: int, name_hash: int) -> int:
    return combine(model, name_hash)


@inline_kernel
def _admit_row(directory: Directory, table: NameHashes, row: int, admitted: Array, at: int) -> bool:
    """False if the row names a model or a class that is not known yet."""
    model = look_up(directory.table, table.model_hashes[table.models[row]])
    admitted[at].model = model
    if model == ABSENT or table.classes[row] < 0:
        return model != ABSENT
    admitted[at].code = look_up(directory.table, code_key(model, table.class_hashes[table.classes[row]]))
    return admitted[at].code != ABSENT


@kernel
def admit(
    directory: Directory, instances: NameHashes, labels: NameHashes, events: Array, admitted: Array, start: int
) -> int:
    """Fill `admitted` from `start`. Stops at an event with a new name, and returns its index."""
    for at in range(start, len(events)):
        kind, row = events[at].kind, events[at].row
        admitted[at].model, admitted[at].code = NO_MODEL, NO_CLASS
        if kind in (INSTANCE, LABEL):
            table = instances if kind == INSTANCE else labels
            if not 0 <= row < len(table.status):
                raise IndexError("An event names a row that its table lacks")
            if table.status[row] == ACCEPTED and not _admit_row(directory, table, row, admitted, at):
                return at
            directory.intake[kind, table.status[row]] += 1
    return len(events)
