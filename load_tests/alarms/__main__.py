"""`python -m load_tests.alarms DATA_FOLDER`."""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from random import Random
from statistics import fmean, median, pstdev
from typing import Annotated, Any, NamedTuple

import typer

from load_tests.harness.backtests import table
from stream_app import Reprise
from stream_app.backtest.files.formats import open_rows
from stream_app.backtest.files.reading import Reading
from stream_app.events.features.calendar_names import is_calendar_name
from stream_app.settings.loading import load_topology

STREAMS = (
    *("payments_raw", "payments_engineered", "ad_installs", "airlines_2007", "bank_marketing", "hotel_bookings"),
    *("food_inspections", "it_incidents", "rain_stations", "electricity", "weather", "occupancy"),
    *("insects_gradual", "covertype_15k", "banking77", "curl_commits"),
)
MOST_ROWS, FIRST_PLANTED, LOOKED_AT, FOUND_WITHIN = 100_000, 3000, 2000, 1000
FEWEST_NUMBERS = 9  # distinct ones among the last 300: a flag or a code is not tried as a number


class Past(NamedTuple):
    """A number's recent values."""

    median: float
    mean: float
    deviation: float


NUMBER_FAULTS: dict[str, Callable[[float, Past], Any]] = {
    "Missing": lambda value, past: None,
    "Stuck": lambda value, past: past.median,
    "Unit": lambda value, past: 100 * value,
    "Mean": lambda value, past: value + 2 * past.deviation,
    "Spread": lambda value, past: past.mean + 3 * (value - past.mean),
}
TEXT_FAULTS: dict[str, Callable[[str, Random], Any]] = {
    "Empty": lambda value, random: "",
    "New value in 5%": lambda value, random: "zzplanted" if random.random() < 0.05 else value,
}


def _instances(folder: Path, stream: str) -> Iterator[tuple[dict[str, Any], int]]:
    path = next(folder.glob(f"{stream}.*.gz"))
    for rows in open_rows(path, Reading(model_column="none"), load_topology("monitor", ())):
        yield from zip(rows.instances.documents(), rows.times.tolist(), strict=True)


def _drifts(reprise: Reprise, rows: list[tuple[dict[str, Any], int]]) -> list[dict[str, Any]]:
    return reprise.process([row for row, _ in rows], [time for _, time in rows]).drift_events


def _faults(earlier: list[dict[str, Any]], random: Random) -> Iterator[tuple[str, str, Callable[[Any], Any]]]:
    """Each kind of fault, for one number and one category or text that are usually there."""
    fields = {name: [row.get(name) for row in earlier] for name in earlier[-1] if not is_calendar_name(name)}
    numbers = {
        name: [it for it in values if isinstance(it, int | float) and it == it] for name, values in fields.items()
    }
    varied = [
        name for name, it in numbers.items() if 2 * len(it) > len(earlier) and len(set(it[-300:])) >= FEWEST_NUMBERS
    ]
    texts = [name for name, it in fields.items() if 2 * sum(isinstance(v, str) and v != "" for v in it) > len(earlier)]
    if varied:
        values = numbers[name := random.choice(varied)]
        past = Past(median(values), fmean(values), pstdev(values))
        for kind, fault in NUMBER_FAULTS.items():
            yield kind, name, lambda value, f=fault: f(value, past) if isinstance(value, int | float) else value  # type: ignore[misc]
    if texts:
        name = random.choice(texts)
        for kind, text_fault in TEXT_FAULTS.items():
            yield kind, name, lambda value, f=text_fault: f(value, random)  # type: ignore[misc]


def _row(folder: Path, stream: str, trials: int, totals: Counter[Any]) -> list[Any]:
    rows, random, counts = list(islice(_instances(folder, stream), MOST_ROWS)), Random(stream), Counter[Any]()
    reprise, done = Reprise("monitor"), 0
    for begins in sorted(random.sample(range(FIRST_PLANTED, len(rows) - FOUND_WITHIN), trials)):
        counts["drifts"] += len(_drifts(reprise, rows[done:begins]))
        state, done = reprise.save(), begins
        for kind, name, fault in _faults([row["features"] for row, _ in rows[begins - LOOKED_AT : begins]], random):
            broken = [
                (row | {"features": row["features"] | {name: fault(row["features"].get(name))}}, time)
                for row, time in rows[begins : begins + FOUND_WITHIN]
            ]
            firsts = [event["changed"][0]["feature"] for event in _drifts(Reprise.load(state), broken)]
            counts[kind, "named"] += any(
                first == name or first.startswith((f"{name}=", f"{name}:")) for first in firsts
            )
            counts[kind] += 1
    counts.update(drifts=len(_drifts(reprise, rows[done:])), rows=len(rows))
    totals.update(counts)
    return _cells(stream, counts)


def _cells(name: str, counts: Counter[Any]) -> list[Any]:
    found = (
        f"{counts[kind, 'named']}/{counts[kind]}" if counts[kind] else "" for kind in (*NUMBER_FAULTS, *TEXT_FAULTS)
    )
    return [name, f"{counts['rows']:,}", counts["drifts"], *found]


def main(
    data_folder: Annotated[Path, typer.Argument(exists=True, file_okay=False, help="Holds the streams.")],
    trials: Annotated[int, typer.Option(help="Places in each stream at which faults are planted.")] = 5,
) -> None:
    """Print the table of docs/alarms.md."""
    totals = Counter[Any]()
    rows = [_row(data_folder, stream, trials, totals) for stream in STREAMS]
    header = "Stream", "Rows", "Drifts", *NUMBER_FAULTS, *TEXT_FAULTS
    print(
        table("Drifts from the inputs, and planted faults that are named first", header, [*rows, _cells("All", totals)])
    )


if __name__ == "__main__":
    typer.run(main)
