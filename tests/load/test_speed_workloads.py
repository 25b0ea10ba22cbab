import uuid
from collections import Counter
from datetime import datetime

import numpy as np
import orjson
import pytest

from load_tests.speed.generators import BLOCK
from load_tests.speed.workloads import WORKLOADS, Encoded


def encoded(name, rows=BLOCK):
    stream = Encoded(WORKLOADS[name])
    stream.reach(rows)
    return stream


def features_of(stream):
    return [orjson.loads(record)["features"] for record in stream.instances]


@pytest.mark.parametrize("name", WORKLOADS)
def test_a_workload_is_seeded_and_has_what_the_peers_are_told(name):
    stream, again, schema = encoded(name), encoded(name), WORKLOADS[name].schema

    assert (stream.instances, stream.labels) == (again.instances, again.labels)
    assert set(stream.classes) == set(schema.classes)
    fields = {*schema.numbers, *schema.categories, *schema.identifiers, *schema.times, *schema.texts, *schema.vectors}
    assert orjson.loads(stream.instances[0])["features"].keys() == fields


def test_payments_are_raw_and_their_fraud_follows_terminals_and_customers():
    stream = encoded("payments", 50_000)
    rows, first = features_of(stream), orjson.loads(stream.instances[0])
    frauds = [row for row, label in zip(rows, stream.classes, strict=True) if label == "fraud"]

    assert len({uuid.UUID(key.decode()) for key in stream.keys}) == len(rows)
    assert datetime.fromisoformat(rows[0]["time"]).timestamp() * 1000 == first["event_time_ms"]
    assert len({row["customer"] for row in rows}) > 40_000
    assert 0.007 < len(frauds) / len(rows) < 0.014
    for field in ("terminal", "customer"):
        counts = Counter(row[field] for row in frauds)
        assert sum(count for count in counts.values() if count > 1) > len(frauds) / 4


def test_tickets_are_short_and_go_to_77_queues():
    stream = encoded("tickets")

    assert len(set(stream.classes)) == 77
    assert 10 < np.mean([len(row["text"].split()) for row in features_of(stream)]) < 14


def test_embeddings_lie_nearest_to_the_mean_of_their_class():
    stream = encoded("embeddings")
    vectors = np.array([row["embedding"] for row in features_of(stream)])
    classes = np.unique(stream.classes, return_inverse=True)[1]
    means = np.array([vectors[:2500][classes[:2500] == index].mean(axis=0) for index in range(10)])

    assert vectors.shape == (BLOCK, 768)
    assert ((vectors[2500:] @ means.T).argmax(axis=1) == classes[2500:]).mean() > 0.6  # chance is 0.1
