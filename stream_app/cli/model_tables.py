"""Models' statistics as text for a terminal."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from rich.cells import cell_len

from stream_app.cli.terminal import printable

Model = dict[str, Any]  # the Engine's statistics of it, with its `model` and `shard`


def model_list(models: Iterable[Model]) -> Iterator[str]:
    header = ["model", "shard", "mode", "predictions", "version", "concept", "recent accuracy", "of labels"]
    facts = ("model", "shard", "mode", "predictions", "version")
    rows = [
        [
            *map(it.get, facts),
            int(it["gauges"]["concept"]),
            *map(it["served"].get, ("recent_accuracy", "recent_labelled")),
        ]
        for it in models
    ]
    return _table([header, *rows])


def model_details(model: Model) -> Iterator[str]:
    drifts = [row for row in model["drift_events"] if row["kind"] == "drift"]
    yield from _table(
        [
            *([fact, model[fact]] for fact in ("model", "shard", "mode", "predictions", "version")),
            ["rolls back to", ", ".join(map(str, [*reversed(model["checkpoints"]), 0]))],
            ["concept", f"{model['gauges']['concept']:.0f}, of {model['gauges']['concepts']:.0f} kept"],
            *([["word vectors", f"table #{mark:04x}"]] if (mark := int(model["gauges"].get("word_table", 0))) else []),
            ["drifts", sum(row["count"] for row in drifts)],
            ["reuses", model["reuses"]],
            ["label requests", model["label_requests"]],
            ["share labelled", model["coverage"]],
            ["estimated accuracy", model["estimated_accuracy"]],
        ]
    )
    sources = {source: model[source] for source in ("served", "carried") if model[source]}
    figures = (
        "labelled",
        "null",
        "accuracy",
        "kappa",
        "log_loss",
        "recent_labelled",
        "recent_accuracy",
        "recent_log_loss",
    )
    quality = [[figure.replace("_", " "), *(it[figure] for it in sources.values())] for figure in figures]
    of_class = ("labelled", "precision", "recall", "roc_auc", "average_precision")
    classes = [
        [name, source, over, *(counts[prefix + figure] for figure in of_class)]
        for source, it in sources.items()
        for name, counts in it["classes"].items()
        for over, prefix in (("all", ""), ("recent", "recent_"))
    ]
    estimates = [[name, it["precision"], it["recall"]] for name, it in model["estimates"].items()]
    for header, rows in (
        (["", *sources], quality),
        (["class", "source", "over", "labelled", "precision", "recall", "ROC AUC", "average precision"], classes),
        (["class", "estimated precision", "estimated recall"], estimates),
        (["feature", "type"], list(model["features"].items())),
    ):
        yield ""
        yield from _table([header, *rows])


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return printable(value).replace("\n", "\\n")
    return "-" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)


def _table(rows: Sequence[Sequence[Any]]) -> Iterator[str]:
    """A row a line, however narrow the terminal, so that `grep` finds it."""
    cells = [list(map(_cell, row)) for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        yield "  ".join(cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)).rstrip()
