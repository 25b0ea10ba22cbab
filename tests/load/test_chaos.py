"""A short chaos run, and proof that its checker can fail."""

from load_tests.chaos.run import Plan, run_chaos
from load_tests.harness.brokers import QUICK_FAILOVER, local_cluster


def test_one_fault_of_each_kind_breaks_no_guarantee(tmp_path):
    with local_cluster(3, QUICK_FAILOVER) as brokers:
        result = run_chaos(Plan(faults=8, instances=20_000), brokers, tmp_path)

    assert len(result.faults) == 8
    assert result.fates["instances"]["predicted"] > 20_000
    assert result.violations == []


def test_the_checker_catches_outputs_that_are_committed_apart_from_the_state(tmp_path):
    with local_cluster() as brokers:
        plan = Plan(faults=1, instances=3000, workers=1, kinds=["kill mid-commit"], broken_commit=True)
        result = run_chaos(plan, brokers, tmp_path)

    assert any(violation.endswith("predictions repeated") for violation in result.violations)
