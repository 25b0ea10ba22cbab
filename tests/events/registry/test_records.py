"""Records are written by confluent-kafka's own serializers."""

import io
import json
import uuid
from datetime import UTC, datetime
from decimal import Decimal

import fastavro
import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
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
      field {name: "age" number: 9 type: TYPE_INT32 oneof_index: 0 proto3_optional: true} oneof_decl {name: "_age"}
      nested_type {name: "CountsEntry" options {map_entry: true}
        field {name: "key" number: 1 type: TYPE_STRING} field {name: "value" number: 2 type: TYPE_INT64}}}}""",
]
PROTO_SOURCES = {
    "shop.proto": """syntax = "proto3"; package pay; import "google/protobuf/timestamp.proto";
    enum Kind {BOOKS = 0; FOOD = 1;}
    message Shop {Kind kind = 1; google.protobuf.Timestamp opened = 2; Shop parent = 3;}""",
    "payment.proto": """syntax = "proto3"; package pay; import "shop.proto"; import "google/protobuf/wrappers.proto";
    import "confluent/type/decimal.proto"; import "confluent/meta.proto";
    message Unused {}
    message Events {message Payment {
      int64 id = 1; int32 prior_refunds = 2; google.protobuf.DoubleValue tip = 3; google.protobuf.DoubleValue fee = 4;
      Shop shop = 5; repeated double vector = 6; map<string, int64> counts = 7;
      confluent.type.Decimal amount = 8 [(confluent.field_meta) = {doc: "gross"}]; optional int32 age = 9;}}""",
}


@pytest.fixture(scope="module")
def running():
    with StandInRegistry() as registry:
        yield registry


@pytest.fixture
def registry(running):
    running.failure, running.hidden, running.has_guids, running.sources = None, set(), True, PROTO_SOURCES
    return running


@pytest.fixture(scope="module")
def avro(running):
    client = running.client()
    client.register_schema("shop", Schema(json.dumps(SHOP), "AVRO"))
    schema = Schema(json.dumps(PAYMENT), "AVRO", [SchemaReference("pay.Shop", "shop", 1)])
    return AvroSerializer(client, schema, conf=BY_TOPIC)(AVRO_PAYMENT, value_of("instances"))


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


@pytest.mark.parametrize("sources", [PROTO_SOURCES, {}], ids=["text", "descriptors"])
def test_protobuf_keeps_zeros_and_long_numbers_and_leaves_out_what_is_unset(registry, protobuf, sources):
    registry.sources = sources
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
    assert registry.requests.count("/schemas/ids/4096") == 2  # with the topic's subject, and without


def framed(registry, subject, schema, value=b"", references=(), kind="AVRO"):
    text = schema if isinstance(schema, str) else json.dumps(schema)
    id_ = registry.client().register_schema(subject, Schema(text, kind, [SchemaReference(*it, 1) for it in references]))
    return b"\0" + id_.to_bytes(4) + value


def record_of(name, **fields):
    return {"type": "record", "name": name, "fields": [{"name": key, "type": kind} for key, kind in fields.items()]}


def test_a_union_of_references_is_read_as_confluents_deserializer_reads_it(registry, avro):
    for name in "AB":
        framed(
            registry, name, record_of(f"n.{name}", **{name: "int"}, shop="pay.Shop"), references=[("pay.Shop", "shop")]
        )
    header = framed(registry, "either", ["n.A", "n.B"], references=[("n.A", "A"), ("n.B", "B")])
    records = header + b"\0\2\2a", header + b"\2\4\2b"
    expected = [{"A": 1, "shop": {"kind": "a"}}, {"B": 2, "shop": {"kind": "b"}}]
    assert parse(registry.overrides, *records) == list(map(AvroDeserializer(registry.client()), records)) == expected


@pytest.mark.parametrize(
    ("kind", "logical", "value"),
    [
        *(("long", name, 2**63 - 1) for name in ("timestamp-millis", "timestamp-micros", "local-timestamp-millis")),
        ("long", "timestamp-millis", -(2**63)),
        ("int", "date", 2**31 - 1),
        ("int", "time-millis", 86_400_000),
        ("string", "uuid", "n/a"),
    ],
)
def test_a_value_beyond_its_logical_type_costs_only_itself(registry, kind, logical, value):
    fastavro.schemaless_writer(data := io.BytesIO(), record_of("R", id="int", at=kind), {"id": 1, "at": value})
    record = framed(registry, logical, record_of("R", id="int", at={"type": kind, "logicalType": logical}))
    assert parse(registry.overrides, record + data.getvalue()) == [{"id": 1, "at": value if kind == "string" else None}]


def test_a_schema_and_its_references_are_found_in_the_context_of_the_topics_subject(registry, avro):
    framed(registry, ":.eu:shop", record_of("pay.Shop", city="string"))
    record = framed(registry, ":.eu:linked-value", record_of("R", shop="pay.Shop"), b"\2a", [("pay.Shop", "shop")])
    assert record[:5] in (it["id"].to_bytes(5) for it in registry.schemas if not it["subject"].startswith(":"))
    assert parse([*registry.overrides, "topics.instances=linked"], record) == [{"shop": {"city": "a"}}]


@pytest.mark.parametrize("stray", [b"\1" + bytes(range(20)), (42).to_bytes(8), "{}".encode("utf-16-be") * 2])
def test_a_stray_that_looks_framed_is_a_dead_letter_whatever_the_registry_lacks(registry, stray):
    registry.has_guids, registry.hidden = False, {"instances-value"}
    refused, good = parse(registry.overrides, stray, b"{}")
    assert (refused.reason, good) == ("unreadable", {})


@pytest.mark.parametrize("subject", ["instances-value", "shop"])
def test_records_wait_while_the_registry_hides_their_subject(registry, avro, subject):
    parser, registry.hidden = parsers(load_topology("static", registry.overrides))(), {subject}
    with pytest.raises(UnavailableError, match=f"subject {subject}, .*this user"):
        parse_records([avro], parser)
    assert parse([*registry.overrides, "worker.skip_unusable_schemas=true"], avro)[0].reason == "unreadable"
    registry.hidden = set()
    assert parse_records([avro], parser) == [AVRO_PAYMENT]


def test_records_wait_for_a_schema_that_cannot_be_compiled(registry):
    framed(registry, "elsewhere", 'syntax = "proto3";', kind="PROTOBUF")
    for text, references, words in (
        ("message {", (), "protoc says: .*Expected message name"),
        ('import "../x.proto";', [("../x.proto", "elsewhere")], "no relative path"),
    ):
        with pytest.raises(UnavailableError, match=words):
            parse(registry.overrides, framed(registry, "broken", text, b"\0", references, "PROTOBUF"))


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


@pytest.mark.parametrize(
    "failure",
    [(503, {"error_code": 50001}), (404, b"no such page"), (404, {"error_code": 404}), (200, b"<html>"), (200, {})],
)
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
