import base64
import math
import tracemalloc
from decimal import Decimal

import numpy as np
import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_app import Reprise
from stream_app.engine.engine import Engine
from stream_app.events.batch import ACCEPTED, REJECTED, SKIPPED
from stream_app.events.dead_letters import dead_letter
from stream_app.events.decoding.decoder import Decoder
from stream_app.events.decoding.flattening import dotted
from stream_app.settings.loading import load_topology
from tests.messages import assert_balanced, instance, label, process

GOOD_INSTANCE, GOOD_LABEL = b'{"id":"1","features":{"x":1}}', b'{"id":"1","label":"a"}'


def decoder(overrides=()):
    return Decoder(load_topology("static", overrides))


def nested(levels):
    return b'{"id":"1","features":%b1%b}' % (b'{"a":' * (levels - 1), b"}" * (levels - 1))


def names_in(names):
    return [names.names[code] if code >= 0 else None for code in names.codes]


def cells_in(table):
    cells, texts = table.cells, table.cells.texts.tolist()
    values = [
        texts[string] if string >= 0 else number for number, string in zip(cells.numbers, cells.strings, strict=True)
    ]
    return list(zip(map(dotted, names_in(cells.names)), values, strict=True))


BAD_INSTANCES = {
    "not JSON": (b"\xff\xfe{", "invalid_json", "JSON"),
    "empty": (b"", "invalid_json", "JSON"),
    "half a character": (b'{"id":"\\ud800","features":{}}', "invalid_json", "JSON"),
    "a list": (b"[]", "not_an_object", "object"),
    "no id": (b'{"features":{}}', "missing_field", "id"),
    "an empty id": (b'{"id":"","features":{}}', "missing_field", "id"),
    "an object for an id": (b'{"id":{},"features":{}}', "wrong_type", "id"),
    "an id that a float would round": (b'{"id":123456789012345678901234567,"features":{}}', "wrong_type", "text"),
    "a long id": (b'{"id":"%b","features":{}}' % (b"x" * 1025), "too_long", "1,024"),
    "a long name": (b'{"id":1,"features":{"%b":1}}' % (b"x" * 1025), "too_long", "1,024"),
    "no features": (b'{"id":"1"}', "missing_field", "features"),
    "text for features": (b'{"id":"1","features":"x"}', "wrong_type", "features"),
    "over 1 MB": (b'{"id":"1","features":{"x":"%b"}}' % (b"x" * 2**20), "too_large", "1 MB"),
    "65 levels": (nested(65), "too_deep", "64"),
    "100,000 levels": (nested(100_000), "too_deep", "64"),
    "too many features": (orjson.dumps(instance("1", x=[0] * 100_001)), "too_many_features", "100,000"),
}


@pytest.mark.parametrize("case", BAD_INSTANCES)
def test_a_bad_instance_between_good_ones_is_rejected_with_its_cause(case):
    record, reason, cause = BAD_INSTANCES[case]
    table, rejections = decoder().instances([GOOD_INSTANCE, record, GOOD_INSTANCE])
    assert table.status.tolist() == [ACCEPTED, REJECTED, ACCEPTED]
    assert rejections[1].reason == reason
    assert cause in rejections[1].detail
    assert cells_in(table)[-1] == ("x", 1)


@pytest.mark.parametrize("record", [nested(64), orjson.dumps(instance("1", x=[0] * 100_000))], ids=["deep", "wide"])
def test_a_record_at_a_limit_is_predicted(record):
    assert len(process(Engine(load_topology("static")), [record]).predictions) == 1


@pytest.mark.parametrize("value", [b"null", b'""', b"NaN"])
def test_a_label_without_a_class_is_rejected(value):
    records = [GOOD_LABEL, b'{"id":"1"}', b'{"id":"1","label":%b}' % value]
    assert {row: found.reason for row, found in decoder().labels(records).rejections.items()} == {
        1: "missing_field",
        2: "missing_field",
    }


def test_a_tombstone_is_skipped():
    for table, rejections in (
        decoder().labels([None, GOOD_LABEL], [b"1", None]),
        decoder().instances([None, GOOD_INSTANCE]),
    ):
        assert (table.status.tolist(), rejections) == ([SKIPPED, ACCEPTED], {})


def test_the_id_defaults_to_the_key_and_a_label_needs_no_model():
    records = [b'{"label":1}', b'{"id":7,"model":"eu","label":1}', b'{"label":1}', b'{"label":1}']
    table = decoder().labels(records, [b"k", b"other", b"\xfe", b"\xff"]).table
    assert table.ids.tolist() == ["k", "7", "\\xfe", "\\xff"]
    assert names_in(table.models) == [None, "eu", None, None]


def test_ids_and_classes_are_text():
    values = [1, 1.0, "1", "01", True, "true", 0, False, 1.5]
    expected = ["1", "1", "1", "01", "true", "true", "0", "false", "1.5"]
    table = decoder().labels([orjson.dumps(label(value, value)) for value in values]).table
    assert names_in(table.classes) == table.ids.tolist() == expected


def test_objects_flatten_and_lists_are_vectors_or_tags():
    features = {"user": {"age": 30, "home": {"city": "Oslo"}}, "v": [1, 2.5], "tags": ["a", "b"], "ok": True}
    table = decoder().instances([orjson.dumps(instance("1", **features))]).table
    assert cells_in(table) == [
        *[("user.age", 30), ("user.home.city", "oslo"), ("v.0", 1), ("v.1", 2.5)],
        *[("tags", "a"), ("tags", "b"), ("ok", 1)],
    ]


def test_nan_and_infinity_as_encoders_write_them_are_missing():
    table = decoder().instances([b'{"id":1,"features":{"a":NaN,"b":-Infinity,"c":1e999,"d":2}}']).table
    assert [math.isnan(value) for _, value in cells_in(table)] == [True, True, True, False]


def test_python_and_numpy_values_are_read():
    features = {"a": np.float32(1.5), "b": Decimal("2.5"), "c": np.array([1, 2]), "d": np.str_("X")}
    table = decoder().instance_documents([instance(np.int64(3), **features)]).table
    assert cells_in(table) == [("a", 1.5), ("b", 2.5), ("c.0", 1), ("c.1", 2), ("d", "x")]
    assert table.ids.tolist() == ["3"]


def test_fields_are_mapped_from_any_path():
    mapping = {
        "messages.instances.id": "txn.id",
        "messages.instances.model": "region",
        "messages.instances.features": ".",
        "messages.instances.predicted_label": "old.verdict",
        "messages.instances.predicted_probabilities": "old.score",
        "messages.labels.id": "ref",
        "messages.labels.label": "case.outcome",
        "messages.class_aliases.chargeback": "fraud",
    }
    record = {"txn": {"id": 5, "amount": 2}, "region": "eu", "old": {"verdict": "chargeback", "score": 0.75}}
    table = decoder(mapping).instances([orjson.dumps(record)]).table
    assert (table.ids.tolist(), names_in(table.models), cells_in(table)) == (["5"], ["eu"], [("txn.amount", 2)])
    assert (names_in(table.carried.labels), table.carried.confidences.tolist()) == (["fraud"], [0.75])
    labels, rejections = decoder(mapping).labels([b'{"ref":5,"case":{"outcome":"chargeback"}}', b'{"ref":5,"case":1}'])
    assert names_in(labels.classes)[0] == "fraud"
    assert "case.outcome" in rejections[1].detail


def test_features_that_are_not_allowed_are_not_kept():
    record = orjson.dumps(instance("1", card="4111", user={"age": 3, "name": "Secret"}, amount_eur=1))
    table = decoder({"features.allow": "user, amount_*", "features.ignore": "user.name"}).instances([record] * 2).table
    assert cells_in(table) == [("user.age", 3), ("amount_eur", 1)] * 2
    assert (table.cells.starts.tolist(), table.cells.texts.tolist()) == ([0, 2, 4], [])


JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers(-(2**63), 2**63) | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text("ab.", max_size=2), inner, max_size=4),
    max_leaves=8,
)
FIELDS = {"id": JSON | st.integers(0, 3), "model": JSON, "prediction": JSON}
MESSAGES = (
    st.binary(max_size=8)
    | st.fixed_dictionaries({"id": st.integers(0, 3), "features": st.dictionaries(st.sampled_from("xyz"), JSON)})
    | st.fixed_dictionaries({"id": st.integers(0, 3), "label": JSON})
    | st.fixed_dictionaries({}, optional=FIELDS | {"features": JSON, "label": JSON})
)


@given(st.lists(MESSAGES, max_size=20))
def test_any_records_are_accounted_for(messages):
    engine = Engine(load_topology())
    outputs, statistics = process(engine, messages), engine.statistics()
    assert not outputs.failures
    assert_balanced(statistics)
    assert statistics["instances"]["in"] + statistics["labels"]["in"] == len(messages)
    for prediction in map(orjson.loads, outputs.predictions.messages()):
        assert prediction["label"] is None or sum(prediction["probabilities"].values()) == pytest.approx(1, abs=1e-4)


def test_a_dead_letters_payload_is_cut_and_is_base64_only_where_it_is_not_text():
    def payload(record):
        return dead_letter("labels", 0, 0, "reason", "detail", record)["payload"]

    assert payload(("x" + "é" * 9000).encode()) == "x" + "é" * 8191
    assert base64.b64decode(payload(b"\xff\x00")) == b"\xff\x00"
    assert len(payload(b"\xff" * 20_000)) == 16_384


@pytest.mark.parametrize("settings", [{"messages.instances.id": "txn.id"}, {"keyed_by_model": True}])
def test_the_key_does_not_stand_in_for_an_id_that_was_mapped_or_where_it_is_the_model(settings):
    decoded = Decoder(load_topology("static", settings)).instances([b'{"features": {"a": 1}}'], [b"4111111111111111"])
    assert decoded.rejections[0].reason == "missing_field"


ODD_VALUES = [
    "x\ud83d", 10**400, -(10**5000), np.datetime64("2020-01-01"), np.datetime64("NaT", "s"), np.datetime64(1, "ns"),
    np.timedelta64(1, "D"), np.array(3), np.zeros((2, 2)), Decimal("sNaN"), 1j, {None: 1}, {"\ud83d": 1}, {1, 2},
    b"\xff", object(),
]  # fmt: skip


@pytest.mark.parametrize("value", ODD_VALUES, ids=lambda value: type(value).__name__)
def test_any_python_value_anywhere_gives_a_prediction_or_a_dead_letter(value):
    usual = {"id": 0, "features": {"a": 1}}
    places = [{"id": value}, {"model": value}, {"features": value}, {"features": {"a": value}}, {"prediction": value}]
    places += [{"prediction": {"label": value}}, {"prediction": {"label": "a", "probabilities": value}}]
    for place in places:
        reprise = Reprise("static")
        results = reprise.process([usual | place, usual | {"id": "b"}])
        assert len(results.predictions) + len(results.dead_letters) == 2
        orjson.dumps([*results, *reprise.learn("b", value), *reprise.learn(value, "a"), *reprise.predict(2, {"a": 1})])
        Reprise.load(reprise.save())


def test_long_vectors_under_long_names_are_refused_before_they_are_flattened():
    records = [orjson.dumps({"id": at, "features": {str(at) * 1000: [1] * 97_000}}) for at in range(10)]
    tracemalloc.start()
    decoded = Decoder(load_topology("static", {})).instances(records)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [it.reason for it in decoded.rejections.values()] == ["too_long"] * 10 and peak < 30e6


def test_a_wide_embedding_under_a_long_name_is_read():
    record = orjson.dumps({"id": 1, "features": {"e" * 80: [0.5] * 3072}})
    assert Decoder(load_topology("static", {})).instances([record]).rejections == {}
