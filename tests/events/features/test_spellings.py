import json
import random
import zlib

import pytest

from stream_app import Reprise
from stream_app.engine.engine import Engine
from stream_app.settings.loading import load_topology
from tests.commands import reprise
from tests.messages import instance, label, process, restored, snapshot

SECRETS = {
    "card": lambda rng: f"4{rng.randrange(10**15):015}",
    "address": lambda rng: f"holder{rng.randrange(10**5)}x@example.com",
    "network": lambda rng: f"10.{rng.randrange(9)}.{rng.randrange(9)}.{rng.randrange(99)}",
    "login": lambda rng: "".join(rng.choices("bdklmnrstaeiou", k=10)),
    "name": lambda rng: " ".join("".join(rng.choices("bdklmnrstaeiou", k=9)) for _ in range(2)),
}


def burst(values, place=lambda value: value):
    """The first value comes to make 40% of the instances."""
    rng, messages = random.Random(0), []
    for row in range(4000):
        value = values[0] if row > 3000 and rng.random() < 0.4 else rng.choice(values)
        messages += [instance(row, amount=rng.random(), who=place(value)), label(row, rng.random() < 0.3)]
    return messages


def secrets_of(kind, count):
    rng = random.Random(1)
    return [SECRETS[kind](rng) for _ in range(count)]


def stored(engine):
    parts = snapshot(engine)
    opened = [zlib.decompress(data) if name.startswith("idle") else data for name, data in parts.items()]
    return b"".join([*opened, engine.export_model("default")])


def spelled(secrets, data):
    return [word for secret in secrets for word in secret.split() if word.encode() in data]


def moved(events):
    return {change["feature"] for event in events for change in event["changed"]}


@pytest.mark.parametrize(
    ("kind", "count"), [("card", 500), ("card", 20), ("address", 20), ("network", 20), ("login", 300), ("name", 20)]
)
def test_an_event_names_the_field_and_the_digest_and_nothing_spells_the_value(kind, count):
    secrets, engine = secrets_of(kind, count), Engine(load_topology("default", {"models.checkpoint_every": 1000}))
    events = process(engine, burst(secrets)).drift_events
    assert spelled(secrets, json.dumps(events).encode() + stored(engine)) == []
    digests = {line.split()[0] for line in reprise("digest", secrets[0]).out.splitlines()}
    assert {name[4:] for name in moved(events) if name.startswith("who")} & digests


def test_nor_is_a_key_that_is_an_identifier_spelled():
    secrets, engine = secrets_of("card", 20) + secrets_of("address", 20), Engine(load_topology("default", {}))
    events = process(engine, burst(secrets, lambda value: {value: 1})).drift_events
    assert any(name.startswith("who.#") for name in moved(events))
    assert spelled(secrets, json.dumps(events).encode() + stored(engine)) == []


def test_the_few_values_of_a_plain_category_are_spelled():
    assert "who=books" in moved(Reprise().process(burst(["books", *"abcdefghij"])).drift_events)


def test_a_revealed_field_is_spelled_until_it_is_revealed_no_more():
    secrets, engine = secrets_of("card", 200), Engine(load_topology("default", {"features.reveal": "who"}))
    assert f"who={secrets[0]}" in moved(process(engine, burst(secrets)).drift_events)
    assert spelled(secrets, stored(engine)) == secrets
    assert spelled(secrets, stored(restored(engine, load_topology("default", {})))) == []


@pytest.mark.parametrize("settings", [{"features.ignore": "who"}, {"features.allow": "amount"}])
def test_a_field_that_is_excluded_later_loses_its_spellings_in_an_idle_model_too(settings):
    values, engine = ["amsterdam", "rotterdam"], Engine(load_topology("static", {"models.max_in_memory": 1}))
    process(engine, burst(values)[:200])
    process(engine, [instance(0, "other", amount=1)])
    assert spelled(values, stored(engine)) == values
    assert spelled(values, stored(restored(engine, load_topology("static", settings)))) == []


def test_a_category_loses_its_spellings_when_it_turns_out_to_have_hundreds_of_values():
    logins, engine = secrets_of("login", 300), Engine(load_topology("static", {}))
    process(engine, [instance(row, who=logins[row % 3]) for row in range(50)])
    assert spelled(logins, stored(engine)) == logins[:3]
    process(engine, [instance(login, who=login) for login in map(str.upper, logins)])
    assert spelled(logins, stored(engine)) == []
