"""`python -m load_tests.papers DATA_FOLDER`."""

from pathlib import Path
from typing import Annotated

import typer

from load_tests.papers.enron import enron_tables
from load_tests.papers.recurring import recurring_tables
from load_tests.papers.reuse import reuse_tables
from load_tests.papers.sea import sea_tables


def main(
    data_folder: Annotated[Path, typer.Argument(exists=True, file_okay=False, help="Holds the streams.")],
    seeds: Annotated[int, typer.Option(min=1, help="How many SEA streams to generate.")] = 200,
) -> None:
    """Reproduce the experiments of Gama and Kosina (2014) and of Kmieciak and Stefanowski (2011)."""
    for tables in (
        sea_tables(seeds),
        recurring_tables(data_folder),
        reuse_tables(data_folder),
        enron_tables(data_folder),
    ):
        for table in tables:
            print(table, end="\n\n", flush=True)


if __name__ == "__main__":
    typer.run(main)
