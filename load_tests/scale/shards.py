"""Four shards on two workers, with each routing, beside one shard. All get the same records on four partitions."""

from contextlib import ExitStack

from load_tests.scale.rig import Cost, started_rig
from load_tests.speed.results import Results

MODELS, ROUND_ROWS, ROUNDS = 32, 200_000, 3
LAYOUTS = {
    "1 shard": (1, ()),
    "4 shards, keyed_by_model": (2, ("shards=4", "keyed_by_model=true")),
    "4 shards, default routing": (2, ("shards=4",)),
}


def shards(servers: str, results: Results, size: float) -> None:
    with ExitStack() as stack:
        rigs = [
            stack.enter_context(started_rig(servers, "worker.partitions=4", *settings, models=MODELS, workers=workers))
            for workers, settings in LAYOUTS.values()
        ]
        rounds = [[rig.work(rig.stream.labelled(round(ROUND_ROWS * size))) for rig in rigs] for _ in range(ROUNDS)]
    one, keyed, _ = costs = list(map(Cost.of_all, zip(*rounds, strict=True)))
    for name, cost in zip(LAYOUTS, costs, strict=True):
        results.add("Shards", {"Layout": name, **cost.cells(), "CPU ratio": cost.microseconds / one.microseconds})
    results.at_most("CPU of 4 keyed shards beside 1", 1.15, keyed.microseconds / one.microseconds, " times")
