"""Numbers a shard's models and classes, so that kernels can find them.

A class gets a *code*, unique in the shard, when an instance carries it or a label of it meets its instance. It gets a
*class number* in its model when a label of it is first learned, and that is what strategies see.
"""

from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array, Record, inline_kernel, kernel, record
from stream_app.core.compiled.hashing import ABSENT, HASH_TABLE_LAYOUT, combine, look_up
from stream_app.core.state.layout import (
    RecordArray,
    Values,
    stored,
)
from stream_app.events.batch import ACCEPTED, FOREIGN_INSTANCE, INSTANCE, LABEL, TICK
from stream_app.events.columns import NO_NAME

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
    labelled_codes=np.int32,
    slowest=np.int32,  # from here on, see `memory/lateness.py`: the code of which the fewest labels join
    half_life=np.float64,  # in instances; 0 until a label has come too late
    late_weight=np.float64,  # how many labels the last such one stood for
    recent_labels=np.float64,
    faded_at=np.int64,
)

CODE = record(
    model=np.int32,
    number=np.int32,
    is_labelled=np.bool_,  # if not, it has only been carried, or come too late
    timely=np.float64,  # recent labels that joined, those that came too late, and those of them found in the sample
    late=np.float64,
    finds=np.float64,
    credit=np.float64,  # towards learning the next one, while the class is thinned
    faded_at=np.int64,
)

NO_MODEL = -1
NO_HASH = np.uint64(0)  # no name has it

# What the join needs of an event's names. Only an instance makes a model, and only the join makes a class.
ADMITTED = record(
    owner=np.uint64,  # the hash of its model's name
    class_hash=np.uint64,  # of a label's class, or of an instance's carried prediction
    model=np.int32,  # of an instance of this shard's
    model_name=np.int32,  # these two are places among the table's models and then its classes
    class_name=np.int32,
    is_accepted=np.bool_,
)

# Events by their kind and by the status of their row.
KINDS, STATUSES = 2, 3


@stored(
    table=HASH_TABLE_LAYOUT,
    models=RecordArray(
        MODEL,
        "seen version drift_events learnable_from classes codes silence_code mode labelled_codes "
        "slowest half_life late_weight recent_labels faded_at",
        None,
    ),
    codes=RecordArray(CODE, "model number is_labelled timely late finds credit faded_at", None),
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
    models: Array  # by row: an index in `model_hashes`, or negative
    model_hashes: Array
    classes: Array  # by row: an index in `class_hashes`, or negative
    class_hashes: Array


@inline_kernel
def code_key(model: int, name_hash: int) -> int:
    return combine(model, name_hash)


@inline_kernel
def _read_names(table: NameHashes, row: int, admitted: Record) -> None:
    model, label = table.models[row], table.classes[row]
    admitted.owner = NO_HASH if model == NO_NAME else table.model_hashes[model]
    admitted.class_hash = NO_HASH if label == NO_NAME else table.class_hashes[label]
    admitted.model_name, admitted.class_name = model, NO_NAME if label == NO_NAME else len(table.model_hashes) + label


@kernel
def admit(
    directory: Directory,
    instances: NameHashes,
    labels: NameHashes,
    events: Array,
    admitted: Array,
    start: int,
    is_full: bool,
) -> int:
    """Fill `admitted` from `start`. Stops at an instance of a new model, and returns its index.

    Where the shard `is_full` of models, a label of a new one could never join, and stops it too.
    """
    for at in range(start, len(events)):
        kind, row, event = events[at].kind, events[at].row, admitted[at]
        event.model, event.is_accepted = NO_MODEL, False
        if kind == TICK:
            continue
        table = instances if kind in (INSTANCE, FOREIGN_INSTANCE) else labels
        if not 0 <= row < len(table.status):
            raise IndexError("An event names a row that its table lacks")
        if table.status[row] == ACCEPTED:
            _read_names(table, row, event)
            if kind == INSTANCE:
                event.model = look_up(directory.table, event.owner)
                if event.model == ABSENT:
                    return at
            needs_room = is_full and kind == LABEL and event.owner != NO_HASH
            if needs_room and look_up(directory.table, event.owner) == ABSENT:
                return at
            event.is_accepted = True
        if kind in (INSTANCE, LABEL):
            directory.intake[kind, table.status[row]] += 1
    return len(events)
