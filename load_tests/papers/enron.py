"""Kmieciak and Stefanowski's Tables 2 to 5, and the share of labels that their method needs."""

import functools
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from sklearn.feature_extraction import DictVectorizer
from sklearn.tree import DecisionTreeClassifier

from load_tests.harness.backtests import percent, run_stream, table
from load_tests.papers.attributes import enron_attributes, read_rows, write_rows

MAILBOXES, SIZES, TRAINING_SETS = ("farmer-d", "lokay-m"), (100, 200, 300), ("extending", "limited")
TABLES = {2: "sliding-window", 3: "ddm-retrain", 4: "leaf-shift"}  # a window that extends is the landmark window

# By table, mailbox and training set: the accuracy and the number of trainings at each size.
PAPER = {
    (2, "farmer-d", "extending"): ((74.5, 23), (73.9, 11), (67.1, 7)),
    (2, "farmer-d", "limited"): ((60.8, 23), (65.1, 11), (62.0, 7)),
    (2, "lokay-m", "extending"): ((65.2, 12), (61.8, 6), (55.9, 4)),
    (2, "lokay-m", "limited"): ((67.6, 12), (61.7, 6), (60.5, 4)),
    (3, "farmer-d", "extending"): ((65.3, 12), (70.3, 7), (66.5, 5)),
    (3, "farmer-d", "limited"): ((60.6, 11), (58.2, 7), (62.6, 10)),
    (3, "lokay-m", "extending"): ((61.7, 4), (56.9, 3), (64.9, 6)),
    (3, "lokay-m", "limited"): ((62.6, 4), (59.9, 4), (63.8, 6)),
    (4, "farmer-d", "extending"): ((59.1, 4), (64.5, 4), (60.6, 3)),
    (4, "farmer-d", "limited"): ((55.1, 9), (60.8, 3), (55.3, 3)),
    (4, "lokay-m", "extending"): ((53.6, 1), (56.0, 2), (52.6, 1)),
    (4, "lokay-m", "limited"): ((53.6, 1), (63.0, 5), (52.6, 1)),
}
PAPER_LABEL_SHARES = {"farmer-d": "27", "lokay-m": "64 to 82"}
# The table whose topology to run, and what to set.
VARIANTS = (
    (2,),
    (3,),
    (4,),
    (4, "strategy.trend.rule=monotonic"),
    (4, "strategy.trend.rule=slope"),
    (4, "strategy.trend.rule=slope", "strategy.trend.slope=0.0005"),
    (4, "strategy.delay_period=0"),
    (4, "strategy.delay_period=100"),
    (4, "labelling.budget=0.1"),
)
VARIANT_SIZES = range(180, 221, 10)


class Score(NamedTuple):
    accuracy: float
    trainings: int
    label_share: float = 1.0

    def __str__(self) -> str:
        return f"{self.accuracy:.1f} ({self.trainings})"


@functools.cache
def _score(folder: Path, number: int, mailbox: str, training_set: str, size: int, *overrides: str) -> Score:
    settings = (f"strategy.training_set={training_set}", f"strategy.training_size={size}", *overrides)
    labels = "requested" if TABLES[number] == "leaf-shift" else "all"
    run = run_stream(folder, f"enron_{mailbox}", TABLES[number], *settings, labels=labels)
    share = run.requests / len(run.is_right) if labels == "requested" else 1.0
    return Score(100 * run.is_right[size:].mean(), int(run.gauges["trainings"]), share)


def _best(folder: Path, number: int, mailbox: str) -> str:
    ours = max(_score(folder, number, mailbox, kind, size) for kind in TRAINING_SETS for size in SIZES)
    theirs = max(Score(*cell) for kind in TRAINING_SETS for cell in PAPER[number, mailbox, kind])
    return f"{ours} / {theirs}"


def _over_sizes(folder: Path, mailbox: str, number: int, overrides: list[str]) -> list[str]:
    scores = [_score(folder, number, mailbox, "limited", size, *overrides) for size in VARIANT_SIZES]
    accuracies, _, shares = zip(*scores, strict=True)
    return [f"{min(accuracies):.1f} to {max(accuracies):.1f}", percent(shares)]


def _entropy_tree(folder: Path, mailbox: str, training_set: str, size: int) -> float:
    """A window's accuracy with scikit-learn's tree, which splits by information gain and does not prune."""
    rows = read_rows(folder, f"enron_{mailbox}")
    matrix, labels = (
        DictVectorizer().fit_transform(row["features"] for row in rows),
        np.array([row["label"] for row in rows]),
    )
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)
    tree, served = DecisionTreeClassifier(criterion="entropy", min_samples_leaf=2, random_state=0), []
    for end in range(size, len(rows), size):
        start = 0 if training_set == "extending" else end - size
        served.append(tree.fit(matrix[start:end], labels[start:end]).predict(matrix[end : end + size]))
    return 100 * float(np.mean(np.concatenate(served) == labels[size:]))


def _causes(raw: Path, chosen: Path) -> str:
    """Each row changes one thing from the first."""

    def gaps(number: int, accuracy: Callable[[str, str, int], float]) -> Iterator[str]:
        for mailbox in MAILBOXES:
            cells = (
                (kind, *it) for kind in TRAINING_SETS for it in zip(SIZES, PAPER[number, mailbox, kind], strict=True)
            )
            yield f"{np.mean([accuracy(mailbox, kind, size) - theirs for kind, size, (theirs, _) in cells]):+.1f}"

    def ours(folder: Path, *overrides: str) -> Iterator[str]:
        for number in TABLES:
            yield from gaps(number, lambda *cell, number=number: _score(folder, number, *cell, *overrides).accuracy)

    return table(
        "Our accuracy less the paper's, as the mean of each table's six cells",
        ["", *(f"Table {number}, {mailbox}" for number in TABLES for mailbox in MAILBOXES)],
        [
            ["C4.5 on the paper's attributes", *ours(chosen)],
            ["On the raw mails", *ours(raw)],
            ["Without pruning", *ours(chosen, "strategy.tree.confidence=1")],
            ["scikit-learn's entropy tree", *gaps(2, functools.partial(_entropy_tree, chosen)), *[""] * 4],
        ],
    )


def _ddm_ranges(folder: Path) -> str:
    def cell(mailbox: str, kind: str, size: int, theirs: tuple[float, int]) -> str:
        scores = [_score(folder, 3, mailbox, kind, size * share // 100) for share in range(90, 111, 5)]
        return f"{min(scores)} to {max(scores)} / {Score(*theirs)}"

    rows = [
        [mailbox, kind, *(cell(mailbox, kind, *it) for it in zip(SIZES, PAPER[3, mailbox, kind], strict=True))]
        for mailbox in MAILBOXES
        for kind in TRAINING_SETS
    ]
    return table(
        "Table 3, at five sizes within 10% of each: ours / the paper's", ["Mailbox", "Training set", *SIZES], rows
    )


def enron_tables(folder: Path) -> Iterator[str]:
    with TemporaryDirectory() as chosen:
        for stream in (f"enron_{mailbox}" for mailbox in MAILBOXES):
            write_rows(Path(chosen), stream, enron_attributes(read_rows(folder, stream)))
        yield from _paper_tables(Path(chosen))
        yield _ddm_ranges(Path(chosen))
        yield _causes(folder, Path(chosen))


def _paper_tables(folder: Path) -> Iterator[str]:
    for number, title in {2: "windows", 3: "`ddm-retrain`", 4: "`leaf-shift`"}.items():
        rows = [
            [
                mailbox,
                kind,
                *(f"{_score(folder, number, mailbox, kind, size)} / {Score(*cell)}" for size, cell in cells),
            ]
            for mailbox in MAILBOXES
            for kind in TRAINING_SETS
            for cells in [zip(SIZES, PAPER[number, mailbox, kind], strict=True)]
        ]
        yield table(f"Table {number}, {title}: ours / the paper's", ["Mailbox", "Training set", *SIZES], rows)
    yield table(
        "Table 5, the best of each: ours / the paper's",
        ["Mailbox", "Windows", "`ddm-retrain`", "`leaf-shift`"],
        [[mailbox, *(_best(folder, number, mailbox) for number in TABLES)] for mailbox in MAILBOXES],
    )
    yield table(
        "Labels that `leaf-shift` requested with a limited set (%)",
        ["Mailbox", *SIZES, "The paper"],
        [
            [mailbox, *(percent(_score(folder, 4, mailbox, "limited", size).label_share) for size in SIZES), theirs]
            for mailbox, theirs in PAPER_LABEL_SHARES.items()
        ],
    )
    yield table(
        f"A limited set of {VARIANT_SIZES[0]} to {VARIANT_SIZES[-1]}: accuracy's range and the mean share of labels",
        ["", *(f"{mailbox} {measure} (%)" for mailbox in MAILBOXES for measure in ("accuracy", "labels"))],
        [
            [
                ", ".join(f"`{word.removeprefix('strategy.')}`" for word in (TABLES[number], *overrides)),
                *(cell for mailbox in MAILBOXES for cell in _over_sizes(folder, mailbox, number, overrides)),
            ]
            for number, *overrides in VARIANTS
        ],
    )
