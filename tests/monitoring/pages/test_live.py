"""What the page holds for each kind of topology. tests/kafka/test_demo.py opens it in a browser."""

import pytest

from stream_app.engine.engine import Engine
from stream_app.kafka.observer import Commit
from stream_app.kafka.reporting import reported_statistics
from stream_app.monitoring.pages.live import LivePage
from stream_app.settings.loading import load_topology, shipped_topologies
from tests.messages import eventful_stream, process


@pytest.mark.parametrize("name", shipped_topologies())
def test_it_renders_from_the_first_event_until_the_release(name):
    engine = Engine(load_topology(name))
    page, messages = LivePage(engine.topology), eventful_stream(0, rows=300)
    assert "holds no shard" in page.html(None, whole=False)
    for some in ([], messages[:3], messages[3:]):
        page.committed(0, Commit(None, process(engine, some), [], 0))
        page.statistics(0, reported_statistics(engine))
        html = page.html("no such model", whole=False)
        assert ("Recent accuracy" in html) == bool(some)
    assert "Predictions<b>300</b>" in html
    assert ("Your model" in html) == ("Concept in use" in html) == (name != "monitor")
    page.released(0)
    assert "holds no shard" in page.html(None, whole=False)
