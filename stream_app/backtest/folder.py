"""A backtest of a file, with its outputs written to a folder."""

import re
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import orjson

from stream_app.backtest.files.formats import open_rows
from stream_app.backtest.files.reading import Reading
from stream_app.backtest.files.schedule import Arrival
from stream_app.backtest.replay import Replay
from stream_app.backtest.report import Rival, report
from stream_app.backtest.summary import Summary, comparison, feature_importances, summarise
from stream_app.backtest.tally import Tally
from stream_app.engine.engine import Engine
from stream_app.errors import RepriseError
from stream_app.settings.topology import Topology

STREAMS = ("predictions.jsonl", "drift-events.jsonl", "label-requests.jsonl", "dead-letters.jsonl")
SUMMARY, REPORT = "summary.json", "report.html"

Progress = Callable[[str, int], None]  # told the topology's name and the rows read


class BacktestJob(NamedTuple):
    file: Path
    reading: Reading
    arrival: Arrival
    progress: Progress


def backtest_into(out: Path, job: BacktestJob, topologies: dict[str, Topology]) -> tuple[Summary, Engine]:
    """The first topology's outputs go to `out`, and each other's to a folder of its own under `compare`."""
    (name, topology), *others = topologies.items()
    first, replay = _run(out, job, name, topology)
    rivals, engine = [first], replay.engine
    for index, (name, topology) in enumerate(others, 2):
        plain = re.sub(r"[^\w-]", "_", Path(name).stem)
        taken = any(Path(rival.summary["topology"]).stem == Path(name).stem for rival in rivals[1:])
        rival, replay = _run(out / "compare" / (f"{plain}-{index}" if taken else plain), job, name, topology)
        replay.close()
        rivals.append(rival)
    summary = first.summary
    summary["comparison"] = comparison([rival.summary for rival in rivals])
    summary["feature_importances"] = feature_importances(engine, summary)
    _write_summary(out, summary)
    pieces = report(rivals)
    with (out / REPORT).open("wb") as file:
        file.writelines(pieces)
    return summary, engine


def _run(out: Path, job: BacktestJob, name: str, topology: Topology) -> tuple[Rival, Replay]:
    if any(job.file.resolve() == (out / output).resolve() for output in (*STREAMS, SUMMARY, REPORT)):
        raise RepriseError(f"The backtest would write over {job.file}. Choose another --out.")
    reader = open_rows(job.file, job.reading, topology)
    replay = Replay(reader, topology, job.arrival)
    tally = Tally(topology, replay.engine.traits)
    replay.engine.measure_importances()
    out.mkdir(parents=True, exist_ok=True)
    for stale in (SUMMARY, REPORT):
        (out / stale).unlink(missing_ok=True)
    with ExitStack() as stack:
        predictions, *others = (stack.enter_context((out / stream).open("wb")) for stream in STREAMS)
        for served in replay:
            tally.add(served)
            if served.predictions:
                predictions.writelines((b"\n".join(served.predictions.messages()), b"\n"))
            for file, events in zip(
                others, (served.drift_events, served.label_requests, served.dead_letters), strict=True
            ):
                file.writelines(orjson.dumps(event, option=orjson.OPT_APPEND_NEWLINE) for event in events)
            job.progress(name, reader.count)
    if not tally.totals["rows"]:
        cause = f" {tally.first_dead_letter['detail']}" if tally.first_dead_letter else ""
        raise RepriseError(f"{job.file} has no row that can be predicted.{cause}")
    file_name = job.file.name.encode(errors="surrogateescape").decode(errors="replace")
    summary = {"file": file_name, "topology": name} | summarise(replay, tally)
    _write_summary(out, summary)
    return Rival(summary, tally, topology), replay


def _write_summary(out: Path, summary: Summary) -> None:
    (out / SUMMARY).write_bytes(orjson.dumps(summary, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE))
