"""One round of each fuzz. A round raises if the Engine does, or if it is the worse for what it was given."""

import functools
import json
import random
from collections import Counter
from typing import Any

import numpy as np
import orjson

from load_tests.fuzz.values import any_value, damaged_bytes, damaged_record, damaged_tree
from stream_app.core.state.packing import pack, unpack
from stream_app.engine.engine import Engine
from stream_app.engine.journal import journal_entry
from stream_app.engine.outputs import Outputs
from stream_app.events.batch import EVENT, INSTANCE, LABEL, Batch
from stream_app.events.decoding.decoder import Decoder
from stream_app.events.features.forgetting import hashed_value
from stream_app.events.redaction import redacted
from stream_app.kafka.control import Command
from stream_app.settings.loading import load_topology

SETTINGS = {"models.checkpoint_every": 50, "memory.resident_megabytes": 0.05, "features.ignore": "secret"}
FORGOTTEN = hashed_value("shop", "p").model_dump(mode="json")


def usual_rows(rng: random.Random, first: int, count: int) -> list[tuple[int, dict[str, Any]]]:
    """The concept changes every 150 rows."""
    rows = []
    for id_ in range(first, first + count):
        x, shop = rng.gauss(0, 1), rng.choice("pqrs")
        features = {"x": x, "shop": shop, "card": f"c{rng.randrange(200)}", "memo": f"{shop} note {rng.randrange(9)}"}
        features |= {"v": [x, 1], "bag": {f"k{rng.randrange(40)}": 1}, "at": f"2027-01-{1 + id_ % 28:02}T10:00:00Z"}
        carried = {"label": "a", "probabilities": {"a": 0.7, "b": 0.3}}
        rows.append((INSTANCE, {"id": id_, "model": "m", "features": features, "prediction": carried}))
        truth = "abc"[(x > 0) ^ (id_ // 150 % 2) if id_ % 20 else 2]
        rows.append((LABEL, {"id": id_ - 5, "model": "m", "label": truth, "withdraw": id_ % 50 == 0}))
    return rows


def process(engine: Engine, rows: list[tuple[int, Any]], times: list[int] | None = None) -> tuple[Batch, Outputs]:
    records: tuple[list[bytes], list[bytes]] = [], []
    events = []
    for at, (kind, record) in enumerate(rows):
        events.append((kind, len(records[kind]), times[at] if times else at, 0, at))
        records[kind].append(record if isinstance(record, bytes) else orjson.dumps(record))
    decoder = Decoder(engine.topology)
    decoded = decoder.instances(records[INSTANCE]), decoder.labels(records[LABEL])
    for kind, (_, rejections) in enumerate(decoded):
        orjson.dumps([str(redacted(engine.topology, kind, records[kind][row])) for row in rejections])
    batch = Batch(decoded[INSTANCE].table, decoded[LABEL].table, np.array(events, EVENT))
    outputs = engine.process(batch)
    assert not outputs.failures, outputs.failures[0]
    for prediction in map(orjson.loads, outputs.predictions.messages()):
        assert all(0 <= share <= 1 for share in prediction["probabilities"].values()), prediction
    orjson.dumps([outputs.drift_events, outputs.label_requests])
    return batch, outputs


def restored(engine: Engine) -> Engine:
    statistics = engine.statistics()
    assert all(2 * statistics[kind]["in"] == sum(statistics[kind].values()) for kind in ("instances", "labels"))
    return Engine.restore(engine.topology, [(part.name, part.read()) for part in engine.parts()])


@functools.cache
def trained(topology: str) -> Engine:
    engine = Engine(load_topology(topology, SETTINGS))
    process(engine, usual_rows(random.Random(0), 0, 500))
    return engine


def messages(rng: random.Random, topology: str) -> Counter[str]:
    engine = restored(trained(topology)) if rng.random() < 0.5 else Engine(trained(topology).topology)
    follower = restored(engine)
    rows = [(kind, damaged_record(rng, it) if rng.random() < 0.4 else it) for kind, it in usual_rows(rng, 500, 60)]
    times = sorted(rng.choice([0, 1, 10**9, 1_800_000_000_000, 4 * 10**12]) + at for at in range(len(rows)))
    batch, outputs = process(engine, rows, times)
    follower.replay(unpack(pack(journal_entry(batch, outputs))))
    later = usual_rows(rng, 560, 20)
    served = [process(restored(it), later)[1].predictions.messages() for it in (engine, follower)]
    assert served[0] == served[1]
    return Counter(records=len(rows), refused=int(batch.instances.status.sum() + batch.labels.status.sum()))


def commands(rng: random.Random, topology: str) -> Counter[str]:
    engine, fates = restored(trained(topology)), Counter[str]()
    for number in range(8):
        action = rng.choice(["freeze", "unfreeze", "rollback", "import", "forget"])
        command = {"action": action, "model": "m", "id": str(number), "version": rng.choice([None, 0, 400])}
        payload = rng.choice([None, json.dumps(FORGOTTEN).encode(), damaged_record(rng, FORGOTTEN)])
        text = damaged_record(rng, command) if rng.random() < 0.7 else orjson.dumps(command)
        fates[obey(engine, Command(number, text, payload))] += 1
    process(restored(engine), usual_rows(rng, 500, 20))
    return fates


def obey(engine: Engine, command: Command) -> str:
    try:
        arguments = command.arguments()
    except ValueError:
        return "dead letters"
    [event] = orjson.loads(orjson.dumps(engine.control(arguments, command.payload).drift_events))
    return "applied" if event["applied"] else "refused"


def model_files(rng: random.Random, topology: str) -> Counter[str]:
    """Most are given a right checksum, so that they reach the checks behind it."""
    engine, file = Engine(trained(topology).topology), trained(topology).export_model("m")
    tree, how = damaged_tree(rng, unpack(file))
    try:
        file = (
            rng.choice([damaged_bytes(rng, file), orjson.dumps(any_value(rng))]) if rng.random() < 0.1 else pack(tree)
        )
    except orjson.JSONEncodeError:
        return Counter()
    try:
        fate = obey(engine, Command(0, b'{"action": "import", "model": "m"}', file))
        process(engine, usual_rows(rng, 500, 250 if fate == "applied" else 1))
        restored(engine)
    except Exception as error:
        error.add_note(f"The file was changed so: {how}")
        raise
    return Counter([fate])


TARGETS = {"messages": messages, "commands": commands, "model-files": model_files}
