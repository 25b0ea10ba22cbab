"""A backtest of a stream in the data folder, and tables of the results."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from stream_app.backtest.files.formats import open_rows
from stream_app.backtest.files.reading import Reading
from stream_app.backtest.files.schedule import Arrival
from stream_app.backtest.replay import Replay
from stream_app.core.compiled import Array
from stream_app.events.decoding.fields import text_of
from stream_app.settings.loading import load_topology


class Run(NamedTuple):
    is_right: Array  # by row
    confidences: Array
    concepts: Array
    drifts: list[dict[str, Any]]
    requests: int
    gauges: dict[str, float]


def path_of(folder: Path, stream: str) -> Path:
    path = next(folder.glob(f"{stream}.*.gz"), None)
    if path is None:
        raise SystemExit(f"{folder} has no {stream}.csv.gz or {stream}.jsonl.gz.")
    return path


def replay_of(
    folder: Path, stream: str, name: str, *overrides: str, delay: int | str | None = 0, labels: str = "all"
) -> Replay:
    """The whole stream goes to one model."""
    topology, reading = load_topology(name, overrides), Reading(model_column="none")
    return Replay(open_rows(path_of(folder, stream), reading, topology), topology, Arrival.parse(delay, labels))


def run_stream(*arguments: Any, **options: Any) -> Run:
    """Takes what `replay_of` takes."""
    replay = replay_of(*arguments, **options)
    chunks = list(replay)
    predictions = [chunk.predictions for chunk in chunks if chunk.predictions]
    served = [label for some in predictions for label in some.labels]
    truths = [text_of(truth) for chunk in chunks for truth in chunk.truths]
    return Run(
        is_right=np.array([label == truth for label, truth in zip(served, truths, strict=True)]),
        confidences=np.concatenate([some.confidences for some in predictions]),
        concepts=np.concatenate([some.concepts for some in predictions]),
        drifts=[event for chunk in chunks for event in chunk.drift_events if event["kind"] == "drift"],
        requests=sum(len(chunk.label_requests) for chunk in chunks),
        gauges=replay.engine.model_statistics("default")["gauges"],
    )


def percent(shares: Any) -> str:
    return f"{100 * np.mean(shares):.1f}"


def table(title: str, header: Sequence[Any], rows: Iterable[Sequence[Any]]) -> str:
    lines = ["| " + " | ".join(map(str, row)) + " |" for row in (header, ["---"] * len(header), *rows)]
    return "\n".join([title, "", *lines])
