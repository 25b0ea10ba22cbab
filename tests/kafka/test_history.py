"""A new application on topics that hold records already."""

import pytest

from load_tests.harness.traffic import fill, traffic
from stream_app.kafka import pacing
from tests.kafka.shards import DrivenShard, stored_statistics, undisturbed

EVENTS = list(traffic(3000, concept_length=1000))
OLD, NEW = EVENTS[:5000], EVENTS[5000:]
OLD_INSTANCES = sum(event.role == "instances" for event in OLD)


def opened(application, history, topology="default"):
    """Its first shard crashed after one commit, and the new events came after that."""
    app = application(f"worker.history={history}", "worker.partitions=2", topology=topology)
    app.create_topics()
    fill(app, OLD)
    with DrivenShard(app) as shard:
        shard.run_until(lambda: shard.commits)
    fill(app, NEW)
    return app, shard.events


@pytest.mark.parametrize("topology", ["default", "leaf-shift"])
def test_history_is_learned_with_no_output_whatever_the_windows_and_crashes(application, topology, monkeypatch):
    outputs = []
    for most in (pacing.MOST_EVENTS, 100):
        monkeypatch.setattr(pacing, "MOST_EVENTS", most)
        app, read = opened(application, "learn", topology)
        with DrivenShard(app) as shard:
            shard.read(len(EVENTS) - read)
        statistics = stored_statistics(app)
        outputs.append([app.read(role) for role in ("predictions", "label_requests", "drift_events")])
        outputs[-1] = [sorted(messages, key=str) for messages in outputs[-1]]
    (predictions, requests, events), model = outputs[0], statistics["models"]["m0"]

    assert outputs[0] == outputs[1]
    assert sorted(int(it["id"]) for it in predictions) == list(range(OLD_INSTANCES, 3000))
    assert all(int(it["id"]) >= OLD_INSTANCES for it in requests) and model["label_requests"] == len(requests)
    assert all(event["position"] >= OLD_INSTANCES for event in events)
    assert [statistics["instances"][it] for it in ("in", "history", "predicted")] == [3000, OLD_INSTANCES, 475]
    assert (statistics["labels"]["joined"], model["version"], model["served"]["labelled"]) == (3000, 3000, 475)
    if topology == "default":
        served = {it["id"]: it["label"] for it in undisturbed(EVENTS).predictions}
        assert sum(it["label"] == served[it["id"]] for it in predictions) > 0.97 * 475
        assert 0 < len(requests) <= 0.05 * 475


def test_history_is_skipped_once_and_never_again(application):
    app, read = opened(application, "skip", "static")
    with DrivenShard(app) as shard:
        shard.read(len(NEW))

    assert (read, stored_statistics(app)["instances"]["in"]) == (0, 475)
    assert sorted(int(it["id"]) for it in app.read("predictions", 475)) == list(range(OLD_INSTANCES, 3000))


def test_an_application_that_has_run_has_no_history(application):
    app, read = opened(application, "predict", "static")
    with DrivenShard(app, "worker.history=skip") as shard:
        shard.read(len(EVENTS) - read)

    assert len(app.read("predictions", 3000)) == 3000
