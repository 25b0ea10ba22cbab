"""A journal entry: a batch with what was emitted for it, or a command, and where the inputs stood afterwards."""

import numpy as np
import orjson

from stream_app.core.state.layout import (
    UNCHECKED,
    Fields,
    Json,
    Values,
)
from stream_app.core.state.packing import Tree, pack
from stream_app.core.state.upgrade import read
from stream_app.engine.engine import Engine
from stream_app.engine.journal import journal_entry
from stream_app.engine.outputs import Outputs
from stream_app.events.batch import Batch
from stream_app.kafka.control import Command
from stream_app.kafka.state_topic.records import POSITIONS_LAYOUT, Position

COMMAND_LAYOUT = Fields(text=Json(str), payload=Values(np.uint8, None))
LAYOUT = Fields(batch=UNCHECKED, command=UNCHECKED, positions=POSITIONS_LAYOUT)


def of_batch(batch: Batch, outputs: Outputs) -> Tree:
    return {"batch": journal_entry(batch, outputs)}


def of_command(command: Command) -> Tree:
    return {"command": COMMAND_LAYOUT.dump((command.text.decode(), np.frombuffer(command.payload or b"", np.uint8)))}


def packed(entry: Tree, positions: list[Position]) -> bytes:
    """An empty `entry` only moves the positions."""
    return pack(LAYOUT.dump((entry.get("batch"), entry.get("command"), list(map(list, positions)))))


def replay(data: bytes, engine: Engine) -> list[Position]:
    batch, command, positions = LAYOUT.load(read(data, "journal"))
    if batch is not None:
        engine.replay(batch)
    elif command is not None:
        text, payload = COMMAND_LAYOUT.load(command)
        engine.control(orjson.loads(text), payload.tobytes() or None)
    return positions
