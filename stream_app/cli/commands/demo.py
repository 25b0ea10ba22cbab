"""`reprise demo`."""

from pathlib import Path
from typing import Annotated

import typer

from stream_app.backtest.files.reading import Reading
from stream_app.cli.file_options import LabelDelay, with_reading
from stream_app.cli.options import Overrides, TopologyName, chosen_topology

GENERATED_DELAY = "250"
RATE = 400


@with_reading
def demo(
    reading: Reading,
    file: Annotated[Path | None, typer.Argument(help="Rows to feed. Default: generated payments.")] = None,
    seconds: Annotated[
        float | None, typer.Option(min=0, max=1e9, metavar="N", help="Stop after serving this long.")
    ] = None,
    rate: Annotated[float, typer.Option(min=0.001, max=20_000, metavar="ROWS", help="Rows a second.")] = RATE,
    label_delay: LabelDelay = None,
    topology: TopologyName = None,
    overrides: Overrides = None,
) -> None:
    """Run the whole application on an embedded broker, with nothing to install."""
    settings = chosen_topology(topology, overrides)

    from stream_app.backtest.files.documents import Documents
    from stream_app.backtest.files.formats import open_rows
    from stream_app.backtest.files.rows import RowReader
    from stream_app.backtest.files.schedule import Arrival
    from stream_app.cli.demo.payments import SEASON_ROWS, payments
    from stream_app.cli.demo.show import EmbeddedBroker, show

    if file:
        reader = open_rows(file, reading, settings)
    else:
        reader = RowReader(Documents(payments(settings.seed)), reading, settings)
        label_delay = label_delay or GENERATED_DELAY
        print(f"Generated payments: fraud changes every {SEASON_ROWS:,} rows, and old kinds come back.")
    arrival, broker = Arrival.parse(label_delay), EmbeddedBroker()
    settings = broker.serving(settings)
    print(f"The embedded broker is at {broker.address}. It keeps nothing: all is gone when the demo stops.")
    print(f"Join in:  kcat -C -b {broker.address} -t {settings.topics.named('predictions')}")
    print(f"The worker's page:  http://{settings.web.host}:{settings.web.port}/", flush=True)
    show(settings, reader, arrival, rate, seconds)
