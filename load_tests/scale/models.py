"""Ten thousand small models on one worker, beside one model."""

from load_tests.scale.rig import Cost, started_rig
from load_tests.speed.results import Results

MODELS, LABELS_EACH, ROUNDS = 10_000, 150, 3
ROOM = "models.max_total_megabytes=4096"  # the default holds about half of them
ONE_MODELS_SHARE = 0.1  # of the rows, as its cost does not change


def models(servers: str, results: Results, size: float) -> None:
    """The models take strict turns, so each has as few events in a window as it can."""
    count = round(MODELS * size)
    rows = count * LABELS_EACH // ROUNDS
    with started_rig(servers) as one, started_rig(servers, ROOM, models=count) as many:
        rounds = [
            (one.work(one.stream.labelled(round(rows * ONE_MODELS_SHARE))), many.work(many.stream.labelled(rows)))
            for _ in range(ROUNDS)
        ]
        alone, together = map(Cost.of_all, zip(*rounds, strict=True))
        for rig, cost in ((one, alone), (many, together)):
            sizes = {"Models": round(rig.metric("reprise_models")), "Peak memory (GB)": rig.peak_gigabytes()}
            results.add("Models", {**sizes, **cost.cells(), **rig.snapshots()})
        results.at_most(f"Peak memory with {count:,} models", 4, many.peak_gigabytes(), " GB")
    results.at_most(f"Longest pause with {count:,} models", 0.5, together.longest_pause, " s")
    results.at_least("Throughput by CPU beside one model", 33.3, 100 * alone.microseconds / together.microseconds, "%")
