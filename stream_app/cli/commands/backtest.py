"""`reprise backtest`."""

import gc
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stream_app.backtest.files.reading import Reading
from stream_app.cli.file_options import File, LabelBudget, LabelDelay, WhichLabels, which_labels, with_reading
from stream_app.cli.options import Overrides, TopologyName, chosen_topology, topology_name
from stream_app.cli.terminal import printable, say, status_line
from stream_app.errors import RepriseError

if TYPE_CHECKING:
    from stream_app.engine.engine import Engine


@with_reading
def backtest(
    file: File,
    reading: Reading,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the outputs and report.html.")],
    label_delay: LabelDelay = None,
    labels: WhichLabels = None,
    label_budget: LabelBudget = None,
    compare: Annotated[str | None, typer.Option(metavar="A,B,C", help="Topologies to put side by side.")] = None,
    save: Annotated[Path | None, typer.Option(metavar="FILE", help="Save the model, for `models import`.")] = None,
    save_model: Annotated[str | None, typer.Option(metavar="NAME", help="Which model to save, of several.")] = None,
    topology: TopologyName = None,
    overrides: Overrides = None,
) -> None:
    """Run the Engine over a file, with no broker, and write a report."""
    overrides = [*(overrides or []), *([] if label_budget is None else [f"labelling.budget={label_budget}"])]
    names = [name.strip() for name in [topology or "", *(compare or "").split(",")] if name.strip()]
    topologies = {name: chosen_topology(name, overrides) for name in names or [topology_name(None)]}

    from stream_app.backtest.files.schedule import Arrival
    from stream_app.backtest.folder import REPORT, BacktestJob, backtest_into
    from stream_app.backtest.summary import summary_lines

    arrival = Arrival.parse(label_delay, which_labels(labels, label_budget))
    if save and save.resolve() == file.resolve():
        raise RepriseError(f"--save would write over {file}.")
    # A chunk is thousands of short-lived dicts with no cycles, which the collector would otherwise keep visiting.
    gc.set_threshold(200_000)
    with status_line() as show:
        job = BacktestJob(file, reading, arrival, lambda name, rows: show(f"{name}: {rows:,} rows"))
        summary, engine = backtest_into(out, job, topologies)
    print(*map(printable, summary_lines(summary)), sep="\n")
    say(f"The report is {out / REPORT}")
    if save:
        _save(engine, list(summary["models"]), save_model, save)


def _save(engine: Engine, models: list[str], name: str | None, path: Path) -> None:
    if name is None and len(models) > 1:
        raise RepriseError(f"The file has several models. Name the one to save, as in --save-model {models[0]!r}.")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(engine.export_model(name or models[0]))
    say(f"The model is {path}")
