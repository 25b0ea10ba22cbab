"""`reprise init`."""

from typing import Annotated

import typer

from stream_app.backtest.files.reading import Reading
from stream_app.cli.file_options import File, with_reading
from stream_app.cli.options import Overrides, TopologyName, chosen_topology, topology_name
from stream_app.cli.terminal import say


@with_reading
def init(
    file: File,
    reading: Reading,
    rows: Annotated[int, typer.Option(min=1, metavar="N", help="About how many rows to look at.")] = 5000,
    topology: TopologyName = None,
    overrides: Overrides = None,
) -> None:
    """Print a topology for a file's data, with the feature types that it inferred."""
    settings = chosen_topology(topology, overrides)

    from stream_app.backtest.files.formats import open_rows
    from stream_app.backtest.starter import starter_topology

    reader = open_rows(file, reading, settings)
    print(starter_topology(reader, rows, topology_name(topology), settings), end="")
    for note in reader.notes():
        say(f"Note: {note}")
