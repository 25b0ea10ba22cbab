"""Runs the command line in this process, and makes files for it."""

import contextlib
import csv
import io
import sys
from itertools import islice
from typing import NamedTuple
from unittest import mock

import orjson

from stream_app.backtest.files.formats import open_rows
from stream_app.backtest.files.reading import Reading
from stream_app.cli import main
from stream_app.cli.demo.payments import payments
from stream_app.settings.loading import load_topology


class Result(NamedTuple):
    status: int
    out: str
    err: str


def reprise(*arguments):
    out, err = io.StringIO(), io.StringIO()
    argv = mock.patch.object(sys, "argv", ["reprise", *map(str, arguments)])
    with argv, contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            main()
        except SystemExit as end:
            return Result(end.code, out.getvalue(), err.getvalue())


def some_payments(count, seed=0):
    return list(islice(payments(seed), count))


def write_csv(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path


def read_lines(path):
    return [orjson.loads(line) for line in path.read_bytes().splitlines()]


class Read(NamedTuple):
    rows: list  # instances, each with its `label`
    times: list
    dead_letters: list
    notes: str

    def column(self, name):
        return [row["features"].get(name) for row in self.rows]


def read(path, content=None, **options):
    """What a file gives, after writing `content` to it."""
    if content is not None:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    reader, rows, times, letters = open_rows(path, Reading(**options), load_topology("static")), [], [], []
    for chunk in reader:
        rows += [row | {"label": label} for row, label in zip(chunk.instances.documents(), chunk.classes, strict=True)]
        times += chunk.times.tolist()
        letters += chunk.dead_letters
    # Through JSON, as a feed sends them: NaN is null.
    return Read(orjson.loads(orjson.dumps(rows)), times, letters, "\n".join(reader.notes()))
