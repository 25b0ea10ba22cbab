"""Gama and Kosina's text streams: Emailing list, Usenet and Spam."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from load_tests.harness.backtests import Run, percent, run_stream, table

DELAYS = {
    "emailing_list_rebuilt": (0, 25, 50, 100, 250),
    "elist": (0, 50, 250),
    "usenet_recurrent_rebuilt": (0, 50, 250),
    "spam_850": (0, 250),
    "spam_corpus": (250,),
}
TOPOLOGIES = ("static", "relearn", "referee")


def right_reuses(run: Run, truth: Path) -> int | str:
    """A reuse is right if the woken concept had mostly served the true concept of that moment."""
    if not truth.exists():
        return ""
    starts, concepts = np.array(orjson.loads(truth.read_bytes())).T
    true = np.repeat(concepts, np.diff([*starts, len(run.concepts)]))

    def is_right(drift: dict[str, Any]) -> bool:
        now = drift["position"] - 1
        served = true[: now + 1][run.concepts[: now + 1] == drift["to_concept"]]
        return bool(len(served)) and np.bincount(served).argmax() == true[now]

    return sum(is_right(drift) for drift in run.drifts if drift["action"] == "reuse")


def _row(folder: Path, stream: str, delay: int) -> list[Any]:
    runs = [run_stream(folder, stream, name, delay=delay) for name in TOPOLOGIES]
    referee = runs[-1]
    return [
        stream,
        delay,
        *(percent(run.is_right[delay + 1 :]) for run in runs),
        len(referee.drifts),
        sum(drift["action"] == "reuse" for drift in referee.drifts),
        right_reuses(referee, folder / f"{stream}.truth.json"),
    ]


def recurring_tables(folder: Path) -> Iterator[str]:
    yield table(
        "Text streams: accuracy (%) after the first label, and what `referee` did",
        ["Stream", "Delay", *(f"`{name}`" for name in TOPOLOGIES), "Drifts", "Reuses", "Right reuses"],
        [_row(folder, stream, delay) for stream, delays in DELAYS.items() for delay in delays],
    )
