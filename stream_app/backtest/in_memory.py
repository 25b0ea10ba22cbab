"""A backtest from Python, with its outputs kept in lists."""

from collections.abc import Iterable
from contextlib import closing
from typing import NamedTuple

from stream_app.backtest.files.documents import Documents
from stream_app.backtest.files.reading import Reading
from stream_app.backtest.files.rows import RowReader
from stream_app.backtest.files.schedule import Arrival
from stream_app.backtest.files.source import Document, FileReader
from stream_app.backtest.replay import Replay
from stream_app.backtest.summary import Summary, summarise
from stream_app.backtest.tally import Tally
from stream_app.settings.topology import Topology


class Backtest(NamedTuple):
    summary: Summary
    classes: list[str | None]  # the served class of each accepted row
    confidences: list[float]
    concepts: list[int]
    drift_events: list[Document]
    label_requests: list[Document]
    dead_letters: list[Document]


def backtest(
    rows: Iterable[Document] | FileReader,
    topology: Topology,
    label_delay: int | str | None = None,
    labels: str | float = "all",
) -> Backtest:
    """Each row is shaped like a line of a JSON Lines file. The options are those of `reprise backtest`."""
    source = rows if isinstance(rows, FileReader) else Documents(rows)
    reader = RowReader(source, Reading(), topology)
    with closing(Replay(reader, topology, Arrival.parse(label_delay, labels))) as replay:
        return _collected(replay)


def _collected(replay: Replay) -> Backtest:
    tally = Tally(replay.topology, replay.engine.traits)
    result = Backtest({}, [], [], [], [], [], [])
    for served in replay:
        tally.add(served)
        if predictions := served.predictions:
            result.classes.extend(predictions.labels)
            result.confidences.extend(predictions.confidences.tolist())
            result.concepts.extend(predictions.concepts.tolist())
        result.drift_events.extend(served.drift_events)
        result.label_requests.extend(served.label_requests)
        result.dead_letters.extend(served.dead_letters)
    return result._replace(summary=summarise(replay, tally))
