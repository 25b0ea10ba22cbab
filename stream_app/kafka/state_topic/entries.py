"""A journal entry: a batch with what was emitted for it, or a command, and where the inputs stood afterwards."""

import numpy as np
import orjson

from stream_app.core.state.packing import pack, unpack
from stream_app.core.state.tree import Tree
from stream_app.engine.engine import Engine
from stream_app.engine.journal import journal_entry
from stream_app.engine.outputs import Outputs
from stream_app.events.batch import Batch
from stream_app.kafka.control import Command
from stream_app.kafka.state_topic.records import Position


def of_batch(batch: Batch, outputs: Outputs) -> Tree:
    return {"batch": journal_entry(batch, outputs)}


def of_command(command: Command) -> Tree:
    return {"command": command.text.decode(), "payload": np.frombuffer(command.payload or b"", np.uint8)}


def packed(entry: Tree, positions: list[Position]) -> bytes:
    """An empty `entry` only moves the positions."""
    return pack({**entry, "positions": list(map(list, positions))})


def replay(data: bytes, engine: Engine) -> list[Position]:
    entry = unpack(data)
    if "batch" in entry:
        engine.replay(entry["batch"])
    elif "command" in entry:
        engine.control(orjson.loads(entry["command"]), entry["payload"].tobytes() or None)
    return [Position(*position) for position in entry["positions"]]
