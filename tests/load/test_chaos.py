"""A short chaos run, and proof that its checker can fail."""

from unittest.mock import Mock

import orjson
import pytest

from load_tests.chaos.checker import PROBE, Checker
from load_tests.chaos.run import Plan, run_chaos
from load_tests.harness.brokers import QUICK_FAILOVER, local_cluster


def test_one_fault_of_each_kind_breaks_no_guarantee(tmp_path):
    with local_cluster(3, QUICK_FAILOVER) as brokers:
        result = run_chaos(Plan(faults=16, instances=20_000), brokers, tmp_path)

    assert len(result.faults) == 16
    assert result.fates["instances"]["predicted"] > 20_000
    assert result.fates["labels"]["withdrawn"] > 0
    assert 0 < result.overtaking_corrections < result.fates["labels"]["corrected"]
    assert result.violations == []


def test_the_checker_catches_outputs_that_are_committed_apart_from_the_state(tmp_path):
    with local_cluster() as brokers:
        plan = Plan(faults=1, instances=3000, workers=1, kinds=["kill mid-commit"], broken_commit=True)
        result = run_chaos(plan, brokers, tmp_path)

    assert any(violation.endswith("predictions repeated") for violation in result.violations)


@pytest.mark.parametrize(("version", "violations"), [(2, ["1 labels lost"]), (3, []), (4, ["1 labels learned twice"])])
def test_the_checker_knows_which_corrections_are_learned(version, violations):
    def topic(*stamped):
        documents = ((stamp, orjson.dumps({"model": "m", "id": id_, **more})) for stamp, id_, more in stamped)
        return [Mock(value=lambda it=it: it, timestamp=lambda at=at: (1, at), partition=int) for at, it in documents]

    low, high = {"label": "low"}, {"label": "high"}
    topics = {
        "instances": topic((1, "a", {}), (6, "early", {}), (7, PROBE, {})),
        "labels": topic((2, "a", low), (3, "a", high), (4, "early", low), (5, "early", high)),
        "predictions": topic((1, "a", {"version": 0}), (6, "early", {"version": 2}), (7, PROBE, {"version": version})),
    }
    found = Checker(lambda role: topics.get(role, []), 0).violations(lambda *_, **__: 0)
    assert [it for it in found if it.endswith(("lost", "twice"))] == violations
