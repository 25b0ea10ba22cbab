"""Small generated streams of messages, and ways to put them through an Engine."""

import random

import numpy as np
import orjson

from stream_app.engine.engine import Engine
from stream_app.events.batch import EVENT, INSTANCE, LABEL, NO_LIMIT, TICK, Batch
from stream_app.events.decoding.decoder import Decoder

WORDS = {"a": ["refund", "card", "late", "the", "my"], "b": ["login", "reset", "password", "the", "my"]}


def instance(id_, model="default", **features):
    return {"id": id_, "model": model, "features": features}


def label(id_, value, model="default"):
    return {"id": id_, "model": model, "label": value}


def withdrawal(id_, model="default"):
    return {"id": id_, "model": model, "withdraw": True}


def is_label(message):
    return "label" in message or "withdraw" in message


def eventful_stream(seed, rows=900, models=("default",), is_by_id=False):
    """Two concepts that alternate, with features of every type, and labels late, early, repeated or changed.

    With `is_by_id`, some labels name no model, and some instances are withdrawn.
    """
    rng, timed = random.Random(seed), []
    for row in range(rows):
        model, concept, side = rng.choice(models), row * 3 // rows % 2, rng.choice("ab")
        features = {
            "x": rng.gauss(3 * (side == "a") + 4 * concept, 1),
            "noise": rng.choice([rng.random(), None, "n/a"]),
            "shop": rng.choice([side, side, f"shop{row // 50}"]),
            "memo": " ".join(rng.choices(WORDS[side], k=4)),
            "bag": {f"w{rng.randrange(60)}": 1 for _ in range(3)},
        } | ({"late": rng.random()} if row > rows // 2 else {})
        truth = "c" if row > rows // 2 and rng.random() < 0.05 else "ab"[(side == "a") == concept]
        carried = {"prediction": {"label": "ab"[side == "a"], "probabilities": rng.uniform(0.5, 1)}}
        timed += [
            (row + 40 * again, instance(row, model, **features) | carried) for again in range(1 + (row % 37 == 0))
        ]
        named = None if is_by_id and row % 4 == 0 else model
        for answer in rng.choices([[truth], [], [truth, truth], ["a", truth]], [20, 2, 1, 1])[0]:
            timed.append((row + rng.choice([-2.5, 0.5, 10.5, 10.5, 10.5, 30.5]), label(row, answer, named)))
        if is_by_id and row % 23 == 0:
            timed.append((row + (-1.5, 5.5, 20.5)[row % 3], withdrawal(row, named)))
    return [message for _, message in sorted(timed, key=lambda pair: pair[0])]


def batch_of(topology, messages, times=None, complete_until=NO_LIMIT):
    """From the wire. A message may be raw bytes, taken for an instance, or None for a tick."""
    records, events = ([], []), []
    for at, message in enumerate(messages):
        kind = TICK if message is None else LABEL if isinstance(message, dict) and is_label(message) else INSTANCE
        events.append((kind, 0 if kind == TICK else len(records[kind]), at if times is None else times[at], 0, at))
        if kind != TICK:
            records[kind].append(message if isinstance(message, bytes) else orjson.dumps(message))
    decoder = Decoder(topology)
    tables = decoder.instances(records[INSTANCE]).table, decoder.labels(records[LABEL]).table
    return Batch(*tables, np.array(events, EVENT), complete_until)


def process(engine, messages, times=None, complete_until=NO_LIMIT):
    return engine.process(batch_of(engine.topology, messages, times, complete_until))


def snapshot(engine):
    return {part.name: part.read() for part in engine.parts()}


def restored(engine, topology=None):
    return Engine.restore(topology or engine.topology, snapshot(engine).items())


def assert_balanced(statistics):
    for account in (statistics["instances"], statistics["labels"]):
        assert 2 * account["in"] == sum(account.values()), account
