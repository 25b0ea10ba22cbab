"""Every bound is a setting with a gauge, and hitting it is counted and logged."""

import pytest

from stream_app import Reprise
from stream_app.agents.bound_log import BoundLog
from stream_app.kafka.reporting import reported_statistics
from stream_app.settings.loading import setting_fields
from stream_app.settings.topology import Topology
from tests.commands import some_payments
from tests.messages import instance, label, restored


@pytest.mark.parametrize("name", ["default", "referee"])
def test_every_bound_has_a_gauge(name):
    settings = {key for key, _ in setting_fields(Topology) if ".max_" in key} | {"strategy.max_concepts"}
    assert set(reported_statistics(Reprise(name).engine)["bounds"]) == settings


@pytest.mark.parametrize("name", ["default", "referee"])
def test_forgotten_concepts_are_counted_and_logged_for_a_model_that_is_unlisted_or_idle(name, caplog):
    limits = {"strategy.max_concepts": 1, "metrics.max_models": 1, "models.max_in_memory": 1}
    reprise, log = Reprise(name, limits), BoundLog()
    reprise.process([instance(0, "listed", x=1)])
    log.statistics(0, reported_statistics(reprise.engine))
    reprise.process(
        message
        for row, features in enumerate(some_payments(7000))
        for message in (label(row, features.pop("label"), "other"), instance(row, "other", **features))
    )
    bound = reported_statistics(reprise.engine)["bounds"]["strategy.max_concepts"]
    assert (bound["used"], bound["limit"], bound["hits"] > 0) == (1, 1, True)
    reprise.process([instance(1, "listed", x=1)])
    statistics = reported_statistics(restored(reprise.engine))
    assert statistics["bounds"]["strategy.max_concepts"] == bound
    log.statistics(0, statistics)
    assert "Shard 0 has reached strategy.max_concepts = 1" in caplog.messages
