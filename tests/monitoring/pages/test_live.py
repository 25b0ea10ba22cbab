"""What the page says, on a clock of the test's own. test_live_in_a_browser.py has it on Kafka."""

import re
from collections import Counter

import pytest

from stream_app.engine.engine import Engine
from stream_app.kafka.observer import Commit
from stream_app.kafka.reporting import reported_statistics
from stream_app.kafka.stalls import Stall
from stream_app.monitoring.pages.live import LivePage
from stream_app.settings.loading import load_topology, shipped_topologies
from tests.messages import eventful_stream, instance, label, process


class Watched:
    """An Engine that reports to a page as a shard does."""

    def __init__(self, name="static"):
        self.engine, self.stalls, self.now = Engine(load_topology(name)), [], 0
        self.page = LivePage(self.engine.topology, lambda: self.stalls, lambda: self.now)

    def step(self, messages=(), seconds=1, lag=0, dead_letters=()):
        self.now += seconds
        self.page.committed(0, Commit(None, process(self.engine, messages), dead_letters, 0))
        self.page.lag(0, Counter(instances=lag))
        self.page.statistics(0, reported_statistics(self.engine))
        self.page.inspect(0, self.engine)

    def text(self, model=None):
        return " ".join(re.sub(r"<(?!wbr).*?>", " ", self.page.html(model, whole=False)).replace("<wbr>", "").split())


def pairs(rows, model="default"):
    return [one for row in rows for one in (instance(row, model, x=row % 2), label(row, row % 2, model))]


@pytest.mark.parametrize("name", shipped_topologies())
def test_it_renders_from_the_first_event_until_the_release(name):
    watched, messages = Watched(name), eventful_stream(0, rows=300)
    assert "holds no shard" in watched.text()
    for some in ([], messages[:3], messages[3:]):
        watched.step(some)
        assert ("Recent accuracy" in watched.text()) == bool(some)
    text = watched.text()
    assert text.startswith("All is well") and "Predictions 300" in text
    assert ("your model" in text) == ("Concept in use" in text) == (name != "monitor")
    watched.page.released(0)
    assert "holds no shard" in watched.text()


def test_any_model_opens_and_the_one_that_misses_a_class_comes_first():
    watched = Watched()
    blind = [
        one for row in range(400) for one in (instance(row, "store-27", x=0), label(row, row % 20 == 19, "store-27"))
    ]
    watched.step([*(one for store in range(150) if store != 27 for one in pairs(range(40), f"store-{store}")), *blind])
    for asked, shown in ((None, "Model store-27"), ("store-149", "Model store-149"), ("x", "There is no model x")):
        assert not watched.page.ask(asked)
        assert asked is None or f"Waiting for the figures of {asked}" in watched.text(asked)
        watched.step()
        assert watched.page.ask(asked) and shown in watched.text(asked)
    assert "the worst 100 of 150" in watched.text()
    assert '"right":' in watched.page.html("store-149", whole=False)


def test_labels_with_wrong_ids_are_a_problem_while_they_come_and_are_still_counted_later():
    watched = Watched()
    watched.step()
    watched.step([*pairs(range(20_000)), *(label(row, 0) for row in range(20_000, 20_010))])
    assert watched.text().startswith("All is well")
    watched.step([label(f"wrong{row}", 0) for row in range(3000)])
    assert "Labels are not joining. 3,010 of the last 23,010" in watched.text()
    watched.step(seconds=400)
    watched.step(pairs(range(30_000, 30_100)))
    assert watched.text().startswith("All is well") and "3,010 wait for an instance" in watched.text()


def test_a_lag_is_a_backlog_only_if_it_would_take_a_while():
    watched = Watched()
    watched.step(lag=100_000)
    watched.step(pairs(range(1000)), lag=98_000)
    assert "Behind. 98,000 records wait in Kafka. At this rate it catches up in 49 s." in watched.text()
    watched.step(pairs(range(1000, 2000)), lag=3000)
    assert watched.text().startswith("All is well")


def test_dead_letters_are_listed_by_reason():
    watched = Watched()
    watched.step()
    watched.step([b"junk"] * 5 + pairs(range(50)), dead_letters=[{"topic": "instances", "reason": "invalid_json"}] * 5)
    assert "5 of the last 55 instances became dead letters" in watched.text()
    watched.step(seconds=400)
    watched.step(seconds=400)
    assert watched.text().startswith("All is well") and "invalid_json instances 0 5" in watched.text()


def test_a_shard_that_stops_reporting_hangs_and_one_in_an_outage_keeps_its_last_figures():
    watched = Watched()
    watched.step(pairs(range(50)))
    watched.now += 20
    assert watched.text().startswith("A shard hangs The figures below have stopped.")
    watched.stalls = [Stall("kafka", "Kafka at b:9092 does not answer"), Stall("kafka", "Kafka failed", 0)]
    watched.page.released(0)
    text = watched.text()
    assert text.startswith("Kafka is unavailable The figures") and "b:9092" in text and "Predictions 50" in text
