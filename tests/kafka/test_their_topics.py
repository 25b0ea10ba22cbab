"""Topics that were made for something else: other fields, other spellings, Avro."""

import json

from confluent_kafka.schema_registry.avro import AvroSerializer

from load_tests.harness.waiting import wait_for
from stream_app.events.redaction import UNREADABLE
from tests.events.registry.stand_in import BY_TOPIC, PASSWORD, StandInRegistry, value_of
from tests.kafka.operating import assert_discreet, assert_stops, command, failures
from tests.schemas import assert_valid

MAPPING = (
    "messages.instances.id=payment.reference",
    "messages.instances.model=region",
    "messages.instances.features=.",
    "messages.labels.id=payment_reference",
    "messages.labels.model=region",
    "messages.labels.label=case.outcome",
    "messages.class_aliases.chargeback=fraud",
    "features.allow=payment.amount,postcode",
    "features.types.postcode=category",
)


def avro_record(name, **fields):
    return {"type": "record", "name": name, "fields": [{"name": key, "type": kind} for key, kind in fields.items()]}


def payments(app, registry, rows, **more_fields):
    payment = avro_record("Payment", reference="long", amount="double")
    schema = avro_record("Event", payment=payment, region="string", postcode="int", holder="string", **more_fields)
    serialize = AvroSerializer(registry.client(), json.dumps(schema), conf=BY_TOPIC)
    others = {"region": "eu", "postcode": 1010, "holder": "Private Name", **dict.fromkeys(more_fields, "")}
    documents = ({"payment": {"reference": row, "amount": row % 2 * 900 + row}, **others} for row in rows)
    return [serialize(document, value_of(app.topic("instances"))) for document in documents]


def test_mapped_avro_goes_through_a_registry_outage(application):
    with StandInRegistry() as registry:
        app = application(*MAPPING, topology="static")
        app.create_topic("instances", 3)
        app.create_topic("labels", 2)
        first = payments(app, registry, range(40))
        app.send("instances", [*first, first[0][:-4]])
        cases = [{"outcome": ("settled", "chargeback")[row % 2]} for row in range(40)]
        app.send("labels", ({"payment_reference": row, "region": "eu", "case": cases[row]} for row in range(40)))

        assert "Set registry.url" in " ".join(failures(command(app, "check")))
        assert "40 of 40 labels" in command(app, "check", overrides=registry.overrides).out
        refused = app.start_worker(*registry.overrides, f"registry.basic.auth.user.info=reader:not-{PASSWORD}")
        assert_stops(refused, "Schema Registry", "refused the login")
        worker = app.start_worker(*registry.overrides)
        [letter] = app.read("dead_letters", 1)
        assert (letter["reason"], letter["payload"]) == ("unreadable", UNREADABLE.decode())
        assert_valid("dead-letters", [letter])
        wait_for(lambda: worker.metric("reprise_labels_total", fate="joined") == 40, "the labels")

        # A schema that the worker has not seen arrives while the registry is down.
        later = payments(app, registry, range(40, 50), channel="string")
        registry.stop()
        app.send("instances", later)
        wait_for(lambda: "Schema Registry" in worker.get("/readyz")[1], "the outage to show")
        assert (worker.get("/readyz")[0], worker.get("/healthz")[0], worker.metric("reprise_ready")) == (503, 200, 0)
        assert len(app.read("predictions")) == 40

        registry.start()
        predictions = {int(it["id"]): (it["model"], it["label"]) for it in app.read("predictions", 50)}
        assert [predictions[row] for row in range(40, 50)] == [("eu", "settled"), ("eu", "fraud")] * 5
        assert len(app.read("dead_letters")) == 1
        worker.wait_until_ready()

    shown = json.loads(command(app, "models", "show", "eu", "--json").out)
    assert shown["features"] == {"payment.amount": "number", "postcode": "category"}
    assert not any(b"private name" in (record.value() or b"").lower() for record in app.records("state"))
    assert_discreet(worker.log)
