"""Their records as they are: transforms, with the documented example, and headers."""

import base64
import json
import sys
from pathlib import Path

import pytest

from stream_app import Reprise
from stream_app.core.state.packing import pack, unpack
from stream_app.errors import SettingsError, StateError
from stream_app.events.batch import INSTANCE, SKIPPED
from stream_app.events.decoding.decoder import Decoder
from stream_app.events.redaction import redacted
from stream_app.settings.loading import load_topology
from tests.kafka.operating import command, failures
from tests.kafka.shards import DrivenShard, stored_statistics
from tests.schemas import assert_valid

RECIPES = Path(__file__).parents[2] / "docs" / "recipes"
DEBEZIUM = "messages.instances.transform=debezium:payment", "messages.labels.transform=debezium:dispute"


@pytest.fixture(autouse=True)
def _in_the_recipes_folder(monkeypatch):
    monkeypatch.chdir(RECIPES)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)


def change(op, **row):
    return {"before": None, "after": row or None, "op": op, "source": {"table": "any"}, "ts_ms": 1}


def payment(id_, cents, op="c"):
    return change(
        op, id=id_, amount=base64.b64encode(cents.to_bytes(3, signed=True)).decode(), shop="books", pan="4111"
    )


def test_the_example_reads_envelopes_and_decimals():
    records = payment(1, 4250), {"schema": {}, "payload": payment(2, -5)}, payment(1, 1, "u")
    table, rejections = Decoder(load_topology("static", DEBEZIUM)).instances(
        [json.dumps(it).encode() for it in records]
    )
    assert (table.ids.tolist()[:2], table.status[2], rejections) == (["1", "2"], SKIPPED, {})
    assert table.cells.numbers[::2].tolist() == [42.5, -0.05]


def test_debeziums_records_join_and_an_exception_is_a_dead_letter(application):
    app = application(topology="static")
    app.create_topics()
    app.send("instances", [*(payment(id_, id_) for id_ in range(4)), payment(0, 9, "u"), {"op": "c"}, None])
    keys = b'{"payment_id": 0}', b'{"schema": {}, "payload": {"payment_id": 1}}', b"Struct{payment_id=2}"
    for key in keys:
        app.send("labels", [change("c", outcome=None), change("u", outcome="fraud")], key=key)
    app.send("labels", [change("d"), None], key=b"Struct{payment_id=3}")
    assert "4 of 4 labels" in command(app, "check", overrides=DEBEZIUM).out

    with DrivenShard(app, *DEBEZIUM) as shard:
        shard.read(15)
        shard.finish()

    [letter], counts = app.read("dead_letters", 1), stored_statistics(app)
    assert (letter["reason"], letter["detail"]) == ("transform_failed", "debezium:payment raised KeyError: 'after'")
    assert_valid("dead-letters", [letter])
    assert [counts["instances"][fate] for fate in ("predicted", "skipped", "rejected")] == [4, 2, 1]
    assert [counts["labels"][fate] for fate in ("joined", "withdrawn", "skipped")] == [3, 1, 4]

    # Nothing that is stored names the code, so nothing that is loaded can run it.
    assert not any(b"debezium:" in (record.value() or b"") for record in app.records("state"))
    reprise = Reprise("static", DEBEZIUM)
    reprise.predict(1, {"x": 1})
    assert b"debezium:" not in reprise.engine.export_model("default") + reprise.save()


def test_a_saved_file_that_has_been_made_to_name_code_runs_none(tmp_path, monkeypatch):
    (tmp_path / "planted.py").write_text("raise SystemExit")
    monkeypatch.syspath_prepend(tmp_path)
    saved = unpack(Reprise("static").save())
    saved["topology"]["messages"]["instances"]["transform"] = "planted:run"
    assert len(Reprise.load(pack(saved)).predict(1, {"x": 1}).predictions) == 1

    saved["topology"]["strategy"]["learner"] = {"kind": "scikit-learn", "estimator": "planted.Run"}
    with pytest.raises(StateError, match="sklearn"):
        Reprise.load(pack(saved))


def test_a_failure_quotes_nothing_where_fields_are_excluded():
    topology = load_topology("static", ["messages.instances.transform=uuid:UUID", "features.ignore=pan"])
    record = b'{"id": "4111", "features": {"x": "4111"}}'
    [rejection] = Decoder(topology).instances([record]).rejections.values()
    assert rejection.detail == "uuid:UUID raised AttributeError."
    assert b"4111" not in redacted(topology, INSTANCE, record)


@pytest.mark.parametrize("name", ["nowhere:f", "debezium:missing", "debezium:AMOUNT_SCALE", "debezium:_decimal", "f"])
def test_a_transform_that_cannot_be_called_is_refused_before_any_record(name):
    with pytest.raises(SettingsError, match="transform"):
        Decoder(load_topology("static", [f"messages.labels.transform={name}"])).labels([])


def test_check_names_a_missing_transform(application):
    [failure] = failures(command(application("messages.labels.transform=nowhere:f"), "check"))
    assert "No module named 'nowhere'" in failure


def test_the_named_headers_of_each_instance_go_to_its_prediction(application):
    app = application("messages.headers=traceparent,baggage", "shards=2", topology="static")
    app.create_topics()
    wanted = {str(id_): [("traceparent", b"%d" % id_), ("baggage", None), ("baggage", b"\xff")] for id_ in range(8)}
    others = {"bare": None, "huge": [("baggage", bytes(990_000))], "odd": [(b"\xff", b"1")]}
    for row, (id_, headers) in enumerate((wanted | others).items()):
        instance = {"id": id_, "model": f"m{row}", "features": {"x": 1}}
        app.send(
            "instances", [b"{", instance, instance], headers=[*(headers or ()), ("secret", b"1")], partition=row % 2
        )
    for number in range(2):
        with DrivenShard(app, number=number) as shard:
            shard.read(33)

    copied = {it.key().decode(): it.headers() for it in app.records("predictions", 11)}
    assert copied == wanted | dict.fromkeys(others)
