"""`python -m load_tests.accuracy DATA_FOLDER`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from load_tests.accuracy.ablation import ablation_table
from load_tests.accuracy.business import retrained_table
from load_tests.accuracy.cost import cost_table
from load_tests.accuracy.tables import budget_table, generated_table, peers_table
from load_tests.accuracy.text import text_table, wide_table

TABLES = {
    "retrained": retrained_table,
    "peers": peers_table,
    "budget": budget_table,
    "text": text_table,
    "wide": lambda _: wide_table(),
    "generated": lambda _: generated_table(),
    "ablation": ablation_table,
    "cost": cost_table,
}
Name = StrEnum("Name", list(TABLES))


def main(
    data_folder: Annotated[Path, typer.Argument(exists=True, file_okay=False, help="Holds the streams and peers.csv.")],
    only: Annotated[list[Name] | None, typer.Option(help="Print just this table.")] = None,
    stream: Annotated[list[str] | None, typer.Option(help="For `retrained`: just this stream.")] = None,
    learner: Annotated[list[str] | None, typer.Option(help="For `retrained`: just this learner.")] = None,
) -> None:
    """Print the tables of docs/accuracy.md."""
    for name in only or TABLES:
        choices = (stream or (), learner or ()) if name == "retrained" else ()
        print(TABLES[name](data_folder, *choices), end="\n\n", flush=True)


if __name__ == "__main__":
    typer.run(main)
