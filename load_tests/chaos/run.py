"""One chaos run: traffic and faults together, then calm, then the check."""

import random
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from load_tests.chaos.checker import PROBE, Checker
from load_tests.chaos.faults import Faults
from load_tests.chaos.feeder import MODELS, Feeder
from load_tests.harness.application import Application
from load_tests.harness.brokers import LocalBroker
from load_tests.harness.proxy import Proxy

BUDGET = 0.05
SETTINGS = (
    f"labelling.budget={BUDGET}",
    "memory.resident_megabytes=0.25",  # so that nearly every instance is on disk
    "memory.erase_every=10s",
    "worker.snapshot_after=300ms",
    "kafka.fetch.wait.max.ms=100",  # idle fetches would keep three brokers on one machine busy
)
CALM_ROUND = 8  # after this many faults, the workers must catch up


class Plan(NamedTuple):
    faults: int
    instances: int  # at least
    seed: int = 0
    workers: int = 3
    kinds: Sequence[str] = ()  # all by default
    broken_commit: bool = False


class Result(NamedTuple):
    faults: Counter[str]
    fates: dict[str, Counter[str]]
    overtaking_corrections: int
    violations: list[str]


def run_chaos(plan: Plan, brokers: list[LocalBroker], folder: Path, say: Callable[[str], None] = print) -> Result:
    servers = ",".join(broker.servers for broker in brokers)
    with Application(servers, folder, f"shards={plan.workers}", *SETTINGS) as application, ExitStack() as stack:
        application.create_topic("instances", 6)
        application.create_topics()
        variant = "broken" if plan.broken_commit else "sound"
        networks = [stack.enter_context(Proxy(servers)) for _ in range(plan.workers)]
        feeder = Feeder(application, plan.seed)
        faults = Faults(application, brokers, networks, feeder, folder, plan.seed, variant)
        faults.wait_for(faults.are_over, "the workers to start")
        feeder.start()
        struck = _strike(plan, faults, feeder, say)
        feeder.finish()
        faults.wait_for(faults.are_over, "the workers to come back")
        _drain(application, faults)
        probes = [{"id": PROBE, "model": f"m{model}", "features": {"x0": 0}} for model in range(MODELS)]
        for instances in (feeder.held_back, probes):
            application.send("instances", instances)
            _drain(application, faults)
        for role in ("predictions", "drift_events", "label_requests", "dead_letters"):
            application.settle(role)
        checker = Checker(application.records, BUDGET)
        return Result(struck, checker.fates, checker.overtaking_corrections, checker.violations(faults.scrape().metric))


def _strike(plan: Plan, faults: Faults, feeder: Feeder, say: Callable[[str], None]) -> Counter[str]:
    """Each kind comes once in a round, in a seeded order. Faults overlap, but may not starve the work."""
    chance, kinds, started = random.Random(plan.seed), list(plan.kinds or faults.kinds), time.monotonic()
    order = [kind for _ in range(plan.faults) for kind in chance.sample(kinds, len(kinds))][: plan.faults]
    for index, kind in enumerate(order):
        if index % CALM_ROUND == 0:
            _catch_up(faults, max(1, feeder.instances))
        feeder.due = max(feeder.due, plan.instances * (index + 1) // plan.faults)
        faults.kinds[kind]()
        say(f"{time.monotonic() - started:6.0f} s {feeder.instances:>11,} instances  fault {index + 1}: {kind}")
        faults.pause(chance.uniform(0, 1))
    return Counter(order)


def _catch_up(faults: Faults, instances: int) -> None:
    faults.wait_for(lambda: faults.scrape().metric("reprise_predictions_total") >= instances, "the backlog")


def _drain(application: Application, faults: Faults) -> None:
    """A worker that has lost a record never gets there, and the checker then says what is missing."""
    sent = {f"reprise_{role}_in_total": sum(application.end_offsets(role)) for role in ("instances", "labels")}

    def is_drained() -> bool:
        scrape = faults.scrape()
        return all(scrape.metric(name) >= count for name, count in sent.items())

    with suppress(TimeoutError):
        faults.wait_for(is_drained, "the workers to take everything in")
