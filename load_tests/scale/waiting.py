"""Ten million waiting instances, beside a worker whose labels come promptly."""

import random

from load_tests.scale.rig import Cost, started_rig
from load_tests.scale.stream import CYCLE, LABEL_DELAY
from load_tests.speed.results import Results

WAITING, ROUND_ROWS, ROUNDS = 10_000_000, 2 * CYCLE, 3


def waiting(servers: str, results: Results, size: float) -> None:
    count, rows = round(WAITING * size), round(ROUND_ROWS * size)
    with started_rig(servers) as usual, started_rig(servers, f"memory.max_waiting={2 * count}") as full:
        for rig in (usual, full):
            rig.work(rig.stream.labelled(rows))
        filling = full.work(full.stream.unlabelled(count))
        rounds = [
            (usual.work(usual.stream.labelled(rows)), full.work(full.stream.labelled(rows, count + LABEL_DELAY)))
            for _ in range(ROUNDS)
        ]
        prompt, late = map(Cost.of_all, zip(*rounds, strict=True))
        # Labels in no order change pages all over the memory, which is the worst case for a snapshot.
        unanswered = range(full.stream.rows - count, full.stream.rows)
        scattered = full.work(full.stream.answering(random.Random(0).sample(unanswered, 2 * rows)))
        costs = {
            "Labels 250 late": prompt,
            "Filling": filling,
            f"Labels {count:,} late": late,
            "In no order": scattered,
        }
        for name, cost in costs.items():
            results.add("Waiting instances", {"Traffic": name, **cost.cells()})
        held = round(full.metric("reprise_instances_waiting"))
        results.at_most(f"Peak memory with {held:,} waiting", 2, full.peak_gigabytes(), " GB")
    for name, cost in (("in order", late), ("in no order", scattered)):
        share = 100 * prompt.microseconds / cost.microseconds
        results.at_least(f"Throughput by CPU beside the usual, labels {name}", 80, share, "%")
    results.at_most("Longest pause", 1, Cost.of_all([filling, late, scattered]).longest_pause, " s")
