"""A state topic that any released version wrote recovers, whole."""

import pytest

from tests.core.state.make_fixtures import APPLICATION, FIXTURES, read
from tests.kafka.shards import stored_statistics


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*/state-topic.*")), ids=lambda path: path.parent.name)
def test_its_snapshot_and_journal_are_read(application, path):
    fixture = read(path)
    records = {offset: (key, value.tobytes()) for offset, key, value in fixture["records"]}
    app = application(*APPLICATION)
    app.create_topics()
    producer = app.producer()
    # Records refer to each other by offset, so tombstones stand where the transactions' markers stood.
    for offset in range(max(records) + 1):
        key, value = records.get(offset, ("padding", None))
        producer.produce(app.topic("state"), value, key, partition=0)
    producer.flush()
    statistics = stored_statistics(app)
    assert (statistics["instances"]["in"], statistics["labels"]["in"]) == (fixture["instances"], fixture["labels"])
    assert statistics["models"]["default"]["served"]["accuracy"] > 0.7
