"""What a backtest's reader should know before trusting its figures."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from stream_app.backtest.files.source import quoted, same_name
from stream_app.backtest.replay import Replay
from stream_app.backtest.scorecard import ROWS
from stream_app.backtest.tally import Tally

LIKE_NO_LABEL = {"na", "n/a", "nan", "null", "?", "#n/a"}
FEWEST_TO_JUDGE = 50  # rows
RUNS_OF_A_SORTED_CLASS = 3  # a few sorted files may lie end to end


def notes(replay: Replay, tally: Tally, summary: dict[str, Any], types: dict[str, str]) -> list[str]:
    return [
        *_on_the_figures(replay, tally, summary, types),
        *replay.reader.notes(),
        *replay.schedule.notes(),
        *_on_the_run(replay, tally, list(summary["classes"]), types),
    ]


def _is_sorted(tally: Tally) -> bool:
    """Each class comes in a few runs, where a shuffled file would have many more."""
    rows, runs = tally.served.counts[:, ROWS].astype(float), tally.totals["class_runs"]
    if rows.sum() < FEWEST_TO_JUDGE:
        return False
    if_shuffled = rows.sum() - rows @ rows / rows.sum()
    return bool(1 < runs <= RUNS_OF_A_SORTED_CLASS * (rows > 0).sum() and if_shuffled > 5 * runs)


def _on_the_figures(replay: Replay, tally: Tally, summary: dict[str, Any], types: dict[str, str]) -> Iterator[str]:
    if _is_sorted(tally):
        yield (
            f"The file is sorted by class: {summary['scored']:,} labels come in {tally.totals['class_runs']:,} runs. "
            "Repeating the last label then scores well, so these figures mean little, and the model favours the "
            "classes that came last. Put the rows in the order that they happened, or shuffle them."
        )
    floors = {name: summary["floors"].get(name) or 0 for name in ("majority class", "last label")}
    floor = max(floors, key=floors.__getitem__)
    if summary["scored"] >= FEWEST_TO_JUDGE and round(floors[floor], 4) > round(summary["accuracy"], 4):
        rare = summary["rare_class"]
        yield (
            f"A floor that uses no features beats the model: the {floor} is right {floors[floor]:.2%} of the time, "
            f"and the model {summary['accuracy']:.2%}."
        ) + (f" With a rare class, judge by the precision and recall of {rare!r}." if rare is not None else "")
    if leaks := [name for name in types if same_name(name.partition(".")[0], "prediction")]:
        yield (
            f"{quoted(leaks)} became a feature, so the model may only be copying it. If it is your own model's, "
            "name it with --prediction-column or --score-column, or drop it with --ignore."
        )
    if "score" in summary["columns"] and summary["scored"] and tally.carried.figures()["log_loss"] is None:
        yield (
            "No score could be used. Each must lie from 0 to 1, and needs a --prediction-column beside it or the "
            "setting messages.score_class."
        )
    if unknown := [name for name in replay.topology.thresholds() if name not in tally.classes]:
        yield f"decision.thresholds names {quoted(unknown)}, which is no class of this file."
    if summary["presumed"]:
        silence = replay.topology.labelling.silence_means
        yield (
            f"{summary['presumed']:,} rows have no label, and are scored as {silence!r}. If the file was exported "
            "before the last rows' labels could come, some of those count as false alarms."
        )


def _on_the_run(replay: Replay, tally: Tally, classes: list[str], types: dict[str, str]) -> Iterator[str]:
    if replay.engine.traits.serves_carried and not tally.carried.counts.any():
        yield "No labelled row carries a prediction to watch. Name your model's column with --prediction-column."
    if letter := tally.first_dead_letter:
        yield f"Dead letters: {tally.totals['dead_letters']:,}. The first: {letter['detail']}"
    if replay.failures:
        yield f"Models that failed, and served null from then on: {len(replay.failures)}. {replay.failures[0]}"
    statistics = replay.engine.statistics(models=0)
    if replay.topology.labelling.silence_means is not None and (expired := statistics["expired"]):
        yield f"{expired:,} rows were forgotten within labelling.silence_after, and not learned. Raise memory.max_*."
    if repeated := statistics["instances"]["duplicate"]:
        yield f"{repeated:,} rows repeat an earlier id and were skipped. To number the rows, pass --id-column none."
    declared = replay.topology.features.types
    if codes := [
        name for name in replay.reader.quoted_numbers if types.get(name) == "category" and name not in declared
    ]:
        yield f"{quoted(codes)}: whole numbers in quotes were read as categories. features.types can say otherwise."
    if doubtful := [name for name in classes if name.lower() in LIKE_NO_LABEL]:
        yield f"{quoted(doubtful)} counts as a class. For a row with no label, leave the cell empty."
    spellings: dict[str, list[str]] = {}
    for name in classes:
        plain = re.sub(r"^\s+|[\s.\0]+$", "", unicodedata.normalize("NFKC", name).casefold())
        spellings.setdefault(plain, []).append(name)
    if alike := next((names for names in spellings.values() if len(names) > 1), None):
        yield f"{quoted(alike)} count as different classes. To join them, set messages.class_aliases."
