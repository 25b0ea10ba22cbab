"""Records are written by confluent-kafka's own serializers."""

import json
import uuid
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer, decimal_to_protobuf
from google.protobuf import descriptor_pool, message_factory, text_format
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_app.errors import RepriseError, SettingsError, UnavailableError
from stream_app.events.decoding.decoder import Decoder
from stream_app.events.decoding.parsing import parse_records
from stream_app.events.registry import parsers
from stream_app.settings.loading import load_topology
from tests.events.registry.stand_in import BY_TOPIC, PASSWORD, USER, StandInRegistry, value_of

SHOP = {"type": "record", "name": "Shop", "namespace": "pay", "fields": [{"name": "kind", "type": "string"}]}
PAYMENT = {
    "type": "record",
    "name": "Payment",
    "fields": [
        {"name": "id", "type": "long"},
        {"name": "amount", "type": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}},
        {"name": "at", "type": {"type": "long", "logicalType": "timestamp-millis"}},
        {"name": "memo", "type": ["null", "string"]},
        {"name": "shop", "type": "pay.Shop"},
    ],
}
AVRO_PAYMENT = {
    "id": 7,
    "amount": Decimal("42.50"),
    "at": datetime(2027, 1, 2, tzinfo=UTC),
    "memo": None,
    "shop": {"kind": "books"},
}
PROTO_FILES = [
    """name: "shop.proto" package: "pay" syntax: "proto3" dependency: "google/protobuf/timestamp.proto"
    enum_type {name: "Kind" value {name: "BOOKS" number: 0} value {name: "FOOD" number: 1}}
    message_type {name: "Shop"
      field {name: "kind" number: 1 type: TYPE_ENUM type_name: ".pay.Kind"}
      field {name: "opened" number: 2 type: TYPE_MESSAGE type_name: ".google.protobuf.Timestamp"}
      field {name: "parent" number: 3 type: TYPE_MESSAGE type_name: ".pay.Shop"}}""",
    """name: "payment.proto" package: "pay" syntax: "proto3"
    dependency: ["shop.proto", "google/protobuf/wrappers.proto", "google/protobuf/timestamp.proto", "DECIMAL"]
    message_type {name: "Unused"}
    message_type {name: "Events" nested_type {name: "Payment"
      field {name: "id" number: 1 type: TYPE_INT64}
      field {name: "prior_refunds" number: 2 type: TYPE_INT32}
      field {name: "tip" number: 3 type: TYPE_MESSAGE type_name: ".google.protobuf.DoubleValue"}
      field {name: "fee" number: 4 type: TYPE_MESSAGE type_name: ".google.protobuf.DoubleValue"}
      field {name: "shop" number: 5 type: TYPE_MESSAGE type_name: ".pay.Shop"}
      field {name: "vector" number: 6 type: TYPE_DOUBLE label: LABEL_REPEATED}
      field {name: "counts" number: 7 type: TYPE_MESSAGE label: LABEL_REPEATED type_name: "CountsEntry"}
      field {name: "amount" number: 8 type: TYPE_MESSAGE type_name: ".confluent.type.Decimal"}
      nested_type {name: "CountsEntry" options {map_entry: true}
        field {name: "key" number: 1 type: TYPE_STRING} field {name: "value" number: 2 type: TYPE_INT64}}}}""",
]


@pytest.fixture(scope="module")
def running():
    with StandInRegistry() as registry:
        yield registry


@pytest.fixture
def registry(running):
    running.failure = None
    return running


@pytest.fixture(scope="module")
def avro(running):
    client = running.client()
    client.register_schema("shop", Schema(json.dumps(SHOP), "AVRO"))
    schema = Schema(json.dumps(PAYMENT), "AVRO", [SchemaReference("pay.Shop", "shop", 1)])
    return AvroSerializer(client, schema, conf=BY_TOPIC)(AVRO_PAYMENT, value_of("avro"))


@pytest.fixture(scope="module")
def protobuf(running):
    pool, amount = descriptor_pool.Default(), decimal_to_protobuf(Decimal("42.50"), 2)
    for text in PROTO_FILES:
        pool.Add(text_format.Parse(text.replace("DECIMAL", amount.DESCRIPTOR.file.name), FileDescriptorProto()))
    payment = message_factory.GetMessageClass(pool.FindMessageTypeByName("pay.Events.Payment"))
    shop = {"opened": {"seconds": 86_400}, "parent": {"kind": 1}}
    message = payment(id=2**60, tip={"value": 0.0}, shop=shop, vector=[1, 2], counts={"a": 3}, amount=amount)
    return ProtobufSerializer(payment, running.client(), BY_TOPIC)(message, value_of("protobuf"))


def parse(overrides, *records):
    return parse_records(records, parsers(load_topology("static", overrides))())


def test_avro_with_references_and_logical_types(registry, avro):
    assert parse(registry.overrides, avro) == [AVRO_PAYMENT]
    topology = load_topology("static", [*registry.overrides, "messages.instances.features=.", "features.allow=amount"])
    table, rejections = Decoder(topology).instances([avro], parse=parsers(topology)())
    assert (table.ids.tolist(), table.cells.numbers.tolist(), rejections) == (["7"], [42.5], {})


def test_protobuf_keeps_zeros_and_long_numbers_and_leaves_out_what_is_unset(registry, protobuf):
    shop = {"kind": "BOOKS", "opened": "1970-01-02T00:00:00Z", "parent": {"kind": "FOOD"}}
    numbers = {"id": 2**60, "prior_refunds": 0, "tip": 0.0, "vector": [1, 2], "counts": {"a": 3}}
    assert parse(registry.overrides, protobuf) == [{**numbers, "shop": shop, "amount": Decimal("42.50")}]


def test_json_schema_plain_json_and_tombstones_may_share_a_topic(registry):
    framed = JSONSerializer('{"title": "T", "type": "object"}', registry.client(), conf=BY_TOPIC)
    records = framed({"id": 1}, value_of("json")), b'{"id": 2}', None, b'{"id": NaN}'
    assert parse(registry.overrides, *records) == [{"id": 1}, {"id": 2}, None, {"id": None}]


def test_a_schema_may_be_named_by_its_guid(registry, avro):
    guid = uuid.UUID(registry.schemas[int.from_bytes(avro[1:5]) - 1]["guid"])
    assert parse(registry.overrides, b"\1" + guid.bytes + avro[5:]) == [AVRO_PAYMENT]


def test_bad_records_are_refused_and_the_good_ones_go_through(registry, avro, protobuf):
    unknown = b"\0\0\0\x10\0abc"
    bad = avro[:-3], avro + b"x", protobuf[:-1], protobuf[:5] + b"\2\x40", b"\0\0", unknown, unknown
    *refused, good = parse(registry.overrides, *bad, avro)
    assert good == AVRO_PAYMENT
    assert [rejection.reason for rejection in refused] == ["unreadable"] * len(bad)
    assert "Schema 4096 cannot be used: the registry does not have it" in refused[-1].detail
    assert registry.requests.count("/schemas/ids/4096") == 1


def test_no_damage_to_a_record_stops_the_decoder(registry, avro, protobuf):
    topology = load_topology("static", [*registry.overrides, "messages.instances.features=."])
    decoder, parser = Decoder(topology), parsers(topology)()

    @settings(max_examples=300, derandomize=True, deadline=None)
    @given(st.sampled_from([avro, protobuf]), st.integers(5, 60), st.binary(max_size=8), st.integers(0, 8))
    def check(record, at, inserted, removed):
        damaged = record[:at] + inserted + record[at + removed :]
        table, rejections = decoder.instances([damaged, avro], parse=parser)
        assert table.ids.tolist()[1] == "7"
        assert 1 not in rejections

    check()


@pytest.mark.parametrize("failure", [(503, {"error_code": 50001}), (404, b"no such page"), (200, b"<html>"), (200, {})])
def test_a_registry_in_trouble_refuses_no_record(registry, avro, failure):
    parser = parsers(load_topology("static", registry.overrides))()
    registry.failure = failure
    with pytest.raises(UnavailableError):
        parse_records([avro], parser)
    registry.failure = None
    assert parse_records([avro], parser) == [AVRO_PAYMENT]


def test_errors_name_the_cause_and_no_secret(registry, avro, monkeypatch):
    with pytest.raises(RepriseError, match="refused the login") as refused:
        parse([f"registry.url=http://{USER}:not-{PASSWORD}@127.0.0.1:{registry.port}"], avro)
    assert not isinstance(refused.value, UnavailableError)
    with pytest.raises(SettingsError, match="Invalid url") as wrong:
        parse([f"registry.url={USER}:{PASSWORD}@127.0.0.1"], avro)
    monkeypatch.setenv("REPRISE_REGISTRY_BASIC_AUTH_USER_INFO", f"{USER}:{PASSWORD}")
    assert parse([f"registry.url={registry.url}", "registry.timeout=2.5"], avro) == [AVRO_PAYMENT]
    assert PASSWORD not in f"{refused.value} {wrong.value} {load_topology('static')!r}"
