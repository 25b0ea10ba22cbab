"""Steering a model by hand: freeze, unfreeze, rollback, export, import and forget."""

from typing import Any

from xxhash import xxh3_64_hexdigest

from stream_app.core.compiled.hashing import ABSENT
from stream_app.engine.compatibility import identity_of
from stream_app.engine.messages import plain_event
from stream_app.engine.models.directory import FAILED, FROZEN, RUNNING
from stream_app.engine.models.exports import Export, open_export
from stream_app.engine.models.forgetting import forget
from stream_app.engine.outputs import Message
from stream_app.engine.shard_state import ShardState
from stream_app.errors import RepriseError

REMEMBERED_COMMANDS = 1000


def number_of(shard: ShardState, name: str) -> int:
    number = shard.admission.find(name)
    if number == ABSENT:
        raise RepriseError(f"There is no model {name!r}.")
    return number


def export_model(shard: ShardState, name: str) -> bytes:
    number = number_of(shard, name)
    record = shard.admission.directory.models[number]
    identity, classes = identity_of(shard.topology), shard.admission.classes_of(number)
    return Export(name, identity, classes, record["seen"], record["version"], shard.cache.peek(number).state()).packed()


def apply_command(shard: ShardState, command: dict[str, Any], payload: bytes | None) -> Message:
    """Returns the `control` event. A command that cannot be applied changes nothing, and its event says why."""
    action, name = str(command.get("action")), str(command.get("model"))
    details = {"command": action, "command_id": command.get("id"), "applied": True}
    digest = _digest(command, payload)
    try:
        if digest in shard.commands:
            details["repeated"] = True
            raise RepriseError("This command has been applied before, and is not applied again.")
        if action not in ACTIONS:
            raise RepriseError(f"The command must be one of {', '.join(ACTIONS)}.")
        details["detail"] = ACTIONS[action](shard, name, command, payload)
        if command.get("id") is not None:
            shard.commands = [*shard.commands[1 - REMEMBERED_COMMANDS :], digest]
    except RepriseError as error:
        details |= {"applied": False, "detail": str(error)}
    shard.cache.end_turn(0)
    number = shard.admission.find(name)
    if number == ABSENT:
        return {"event_id": f"{name}-0", "model": name} | plain_event("control", 0, None, **details)
    record, concept = shard.admission.directory.models[number], shard.scores.serving[number]["concept"]
    return shard.announce(number, plain_event("control", record["seen"], concept, **details))


def _digest(command: dict[str, Any], payload: bytes | None) -> str:
    fields = " ".join(f"{command.get(name)!s:.2000}" for name in ("id", "action", "model", "version"))
    return xxh3_64_hexdigest(ascii(fields).encode() + (payload or b""))


def _freeze(shard: ShardState, name: str, *_: Any) -> str:
    shard.admission.directory.models[number_of(shard, name)]["mode"] = FROZEN
    return "It predicts and is scored, and learns nothing."


def _unfreeze(shard: ShardState, name: str, *_: Any) -> str:
    shard.admission.directory.models[number_of(shard, name)]["mode"] = RUNNING
    return "It learns again."


def _roll_back(shard: ShardState, name: str, command: dict[str, Any], _: Any) -> str:
    number = number_of(shard, name)
    record, kept = shard.admission.directory.models[number], shard.cache.checkpoints.versions(number)
    version = command.get("version")
    if version is None:
        version = max((checkpoint for checkpoint in kept if checkpoint < record["version"]), default=None)
    if version not in [0, *kept]:
        raise RepriseError(f"There is no such checkpoint. It can go back to version {', '.join(map(str, [*kept, 0]))}.")
    shard.cache.use(number).roll_back(shard.cache.checkpoints.state_at(number, int(version)) if version else None)
    shard.cache.checkpoints.drop_after(number, version)
    record["version"] = version
    if record["mode"] == FAILED:
        record["mode"] = RUNNING
    return f"It is back at version {version}."


def _import(shard: ShardState, name: str, _: Any, payload: bytes | None) -> str:
    return import_model(shard, payload or b"", name)


def import_model(shard: ShardState, data: bytes, name: str | None = None) -> str:
    """Under its own name, unless it is given another."""
    exported, model = open_export(data, shard.topology)
    name = exported.name if name is None else name
    number = shard.admission.model(name)
    if number == ABSENT:
        raise RepriseError("The shard has as many models as models.max_models allows.")
    shard.admission.renumber(number, exported.classes)
    shard.make_room()
    shard.cache.replace(number, model)
    record = shard.admission.directory.models[number]
    # Positions never go back, for the strategy that comes in or for the instances that wait.
    record["seen"] = record["learnable_from"] = max(record["seen"], exported.seen)
    record["version"] = exported.version
    if record["mode"] == FAILED:
        record["mode"] = RUNNING
    return f"It is now version {exported.version} of {exported.name!r}."


def _forget(shard: ShardState, name: str, _: Any, payload: bytes | None) -> str:
    return forget(shard, payload)


ACTIONS = {"freeze": _freeze, "unfreeze": _unfreeze, "rollback": _roll_back, "import": _import, "forget": _forget}
