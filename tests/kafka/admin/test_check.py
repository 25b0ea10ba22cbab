import re

import pytest

from load_tests.harness.brokers import free_port
from load_tests.harness.traffic import fill, traffic
from load_tests.harness.waiting import wait_for
from stream_app import Reprise
from stream_app.kafka import clients
from stream_app.kafka.topics import wanted_topics
from tests.kafka.operating import command, failures


@pytest.fixture
def app(application):
    return application(topology="static")


def test_it_creates_nothing(app):
    result = command(app, "check")
    assert result.status == 0
    assert result.out.count("A worker will create it") == len(wanted_topics(app.topology))
    assert not [topic for topic in app.admin.list_topics(timeout=30).topics if app.topology.name in topic]
    assert app.topology.name not in [group.group_id for group in app.admin.list_consumer_groups().result().valid]


def test_it_says_what_short_term_memory_will_cost(application):
    app = application()
    app.create_topics()
    events = list(traffic(3000, labelled=0))
    for row, event in enumerate(events):
        event.document["features"] |= {"shop": f"shop{row % 3}", "city": "Oslo"}
    fill(app, events)
    reprise = Reprise()
    reprise.process(event.document for event in events)
    before = len(reprise.save())
    reprise.process(event.document | {"id": f"{9999 - row}"} for row, event in enumerate(events))
    out = command(app, "check", overrides=["labelling.silence_means=low", "labelling.silence_after=30d"]).out
    estimate = int(re.search(r"An instance takes about (\d+) bytes", out)[1])
    assert estimate == pytest.approx((len(reprise.save()) - before) / 3000, rel=0.1)
    assert "warning  memory: At the sample's 1,000.0 a second, a shard holds 4.9 days of them" in out


def test_it_reports_how_a_sample_decodes_and_joins(app):
    app.create_topic("instances", 3)
    app.create_topic("labels")
    fill(app, traffic(90, labelled=1))
    app.send("instances", [b"{", None, *[{"id": "x"}] * 9], partition=0)
    app.send("labels", [{"id": f"other{row}", "label": "\x1b[2J"} for row in range(10)])
    result = command(app, "check")
    assert result.status == 0
    for line in (
        "warning  instances: 90 of the newest 100 decode (90.0%).",
        "warning  instances: 9 would be dead letters for missing_field: The field features is missing",
        "ok       instances: Features: 'x0', 'x1', 'x2', 'x3'.",
        "ok       labels: Classes: '\\x1b[2J', 'high', 'low'.",
        "ok       join: 90 of 100 labels (90.0%)",
    ):
        assert line in result.out

    def failure(override):
        return " ".join(failures(command(app, "check", overrides=[override])))

    assert "Their ids match, but not their models" in failure("messages.labels.model=label")
    assert "0 of 100 labels" in failure("messages.labels.id=label")
    assert "The field outcome is missing" in failure("messages.labels.label=outcome")
    assert "If labels come late, raise --sample" in command(app, "check", "--sample", 9).out


def test_it_refuses_a_state_topic_that_deletes_and_a_group_that_is_taken(app):
    app.create_topic("state", config={"cleanup.policy": "delete"})
    app.create_topic("labels")
    stranger = clients.consumer(app.topology)
    stranger.subscribe([app.topic("labels")])
    wait_for(lambda: stranger.poll(0.1) is not None and stranger.assignment(), "the stranger to join")
    result = command(app, "check")
    stranger.close()
    state, group = failures(result)
    assert result.status == 1
    assert "cleanup.policy=delete" in state
    assert "Other consumers use the group" in group


@pytest.mark.parametrize("role", ["predictions", "control", "state"])
def test_it_refuses_a_topic_whose_records_may_not_be_large_enough(app, role):
    app.create_topic(role, config={"max.message.bytes": "500000", "cleanup.policy": "compact"})
    [failure] = failures(command(app, "check"))
    assert f"{app.topic(role)}: max.message.bytes is 500,000" in failure


@pytest.mark.parametrize(
    "setting", ["session.timeout.ms=5", "session.timeout.ms=3000000", "transaction.timeout.ms=9000000"]
)
def test_it_refuses_a_timeout_that_the_brokers_would(app, setting):
    [failure] = failures(command(app, "check", overrides=[f"kafka.{setting}", "kafka.max.poll.interval.ms=4000000"]))
    assert f"kafka.{setting.replace('=', ' is ')}, and the brokers have" in failure


def test_it_says_once_that_no_broker_answers(app, monkeypatch):
    monkeypatch.setattr("stream_app.kafka.admin.access.SECONDS", 0.6)
    result = command(app, "check", overrides=[f"kafka.bootstrap.servers=127.0.0.1:{free_port()}"])
    [line] = result.out.splitlines()
    assert result.status == 1
    assert "does not answer" in line
