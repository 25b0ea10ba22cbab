"""`reprise feed`."""

from dataclasses import replace
from typing import Annotated

import typer

from stream_app.backtest.files.reading import Reading
from stream_app.cli.file_options import File, LabelBudget, LabelDelay, WhichLabels, which_labels, with_reading
from stream_app.cli.options import BootstrapServers, Overrides, TopologyName, chosen_topology
from stream_app.cli.terminal import say, status_line


@with_reading
def feed(
    file: File,
    reading: Reading,
    label_delay: LabelDelay = None,
    labels: WhichLabels = None,
    label_budget: LabelBudget = None,
    rate: Annotated[
        float | None, typer.Option(min=0.001, metavar="ROWS", help="Rows a second. Default: all at once.")
    ] = None,
    ahead: Annotated[int, typer.Option(min=1, metavar="ROWS", help="Rows to send between looks for requests.")] = 20,
    id_prefix: Annotated[str, typer.Option(metavar="TEXT", help="Put before the row numbers that serve as ids.")] = "",
    topology: TopologyName = None,
    overrides: Overrides = None,
    bootstrap_servers: BootstrapServers = None,
) -> None:
    """Produce a file's rows as instances and labels, and answer label requests."""
    settings = chosen_topology(topology, overrides, bootstrap_servers)

    from stream_app.backtest.files.formats import open_rows
    from stream_app.backtest.files.schedule import Arrival
    from stream_app.cli.feed.feeder import Feeder
    from stream_app.kafka.topics import ensure_topics

    arrival = Arrival.parse(label_delay, which_labels(labels, label_budget))
    if label_budget is not None:
        say(f"The budget is the worker's to keep: run it with --set labelling.budget={label_budget}")
    reading = replace(reading, id_prefix=id_prefix)
    open_rows(file, reading, settings)  # a wrong file or column should not wait for a broker, or leave topics behind
    ensure_topics(settings)
    with status_line() as show:
        sender = Feeder(settings, arrival, say, rate, ahead, show).feed_file(lambda: open_rows(file, reading, settings))
    print(*(f"{count:,} records to {topic}" for count, topic in zip(sender.sent, sender.topics, strict=True)), sep="\n")
    if sender.dead_letters:
        say(f"Dead letters: {sender.dead_letters:,}. The first: {sender.first_detail}")
