"""python -m load_tests.chaos [--faults 200] [--instances 2000000] [--seed 0] [--broken-commit]"""

import tempfile
from functools import partial
from pathlib import Path

import typer

from load_tests.chaos.run import Plan, run_chaos
from load_tests.harness.brokers import QUICK_FAILOVER, local_cluster


def main(faults: int = 200, instances: int = 2_000_000, seed: int = 0, broken_commit: bool = False) -> None:
    """Strike three brokers and three workers, then check the guarantees. With --broken-commit the check must fail."""
    folder = Path(tempfile.mkdtemp(prefix="reprise-chaos-"))
    print(f"The workers' logs are in {folder}")
    with local_cluster(3, QUICK_FAILOVER) as brokers:
        plan = Plan(faults, instances, seed, broken_commit=broken_commit)
        result = run_chaos(plan, brokers, folder, partial(print, flush=True))
    for name, counts in {"faults": result.faults, **result.fates}.items():
        print(f"{counts.total():,} {name}:", ", ".join(f"{count:,} {kind}" for kind, count in counts.most_common()))
    print(f"{result.overtaking_corrections:,} of the corrections came before their instance")
    print("\n".join(f"VIOLATION: {violation}" for violation in result.violations) or "No violations.")
    raise typer.Exit(bool(result.violations))


typer.run(main)
