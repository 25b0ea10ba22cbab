"""The counts that quality is measured from, and how they grow and are stored.

They are kept apart for the instances that a strategy chose to have labelled, which are not a fair sample.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array, grown, record
from stream_app.core.state.layout import NOT_STORED, RecordArray, Values, require, stored
from stream_app.core.state.packing import checksum_of, pack
from stream_app.core.state.parts import Part
from stream_app.core.state.upgrade import read
from stream_app.engine.carried import PAIR, PAIRS_LAYOUT
from stream_app.engine.models.directory import Directory
from stream_app.engine.quality.class_windows import STORED_NAMES, TOTALS, class_windows_record

OWN, CARRIED = range(2)
SOURCES = STRATA = 2
ORDINARY, CHOSEN = range(STRATA)
WINDOWS = 10
DELAY_EDGES = np.array([1, 10, 60, 600, 3600, 6 * 3600, 86_400, 7 * 86_400, 30 * 86_400]) * 1000

# A bin costs each class 24 bytes. In log odds, these are 0.26 wide at even odds and 0.9 wide at one in a million.
BINS = 64
EDGES = 1 / (1 + np.exp(-14.5 * np.sinh(np.linspace(-2, 2, BINS - 1)) / np.sinh(2)))
PAGE_ROWS = 128  # a snapshot writes only the pages whose classes have had labels

SERVING = record(
    predictions=(np.int64, (STRATA,)),
    recent_chosen=np.float64,  # these two are running means over about RECENT_PREDICTIONS
    recent_confidence=np.float64,
    confident=np.int64,  # predictions that had a probability
    window=np.int64,
    window_labels=np.int64,
    last_labelled_at=np.int64,
    concept=np.int64,
    labelled_classes=np.int64,
)
# `loss` is the sum of the log losses of the `ranked` predictions, which are those with probabilities.
HITS = record(labelled=np.int64, right=np.int64, ranked=np.int64, loss=np.float64)
WINDOW_HITS = record(labelled=np.int32, right=np.int32, ranked=np.int32, loss=np.float32)
CLASS_HITS = record(labelled=np.int64, served=np.int64, right=np.int64, null=np.int64)
# Of recent predictions: how many served the class, and the sum of its probabilities in those and in all.
ESTIMATE = record(served=np.float64, right=np.float64, expected=np.float64, halved_at=np.int64, has_label=np.bool_)
CLASS_WINDOWS = class_windows_record(BINS)
PAGE_LAYOUT = RecordArray(CLASS_WINDOWS, STORED_NAMES, None)


@stored(
    serving=RecordArray(
        SERVING,
        "predictions recent_chosen recent_confidence confident window window_labels last_labelled_at concept "
        "labelled_classes",
        "model",
    ),
    hits=RecordArray(HITS, "labelled right ranked loss", "model", SOURCES, STRATA),
    windows=RecordArray(WINDOW_HITS, "labelled right ranked loss", "model", WINDOWS, SOURCES, STRATA),
    window_starts=Values(np.int64, "model", WINDOWS),
    totals=RecordArray(TOTALS, "answered ranked", "model", SOURCES),
    pairs=PAIRS_LAYOUT,
    classes=RecordArray(CLASS_HITS, "labelled served right null", "code", SOURCES, STRATA),
    estimates=RecordArray(ESTIMATE, "served right expected halved_at has_label", "code"),
    own_windows=NOT_STORED,
    carried_windows=NOT_STORED,
    delays=Values(np.int64, len(DELAY_EDGES) + 2),
)
class Scores(NamedTuple):
    serving: Array  # SERVING by model
    hits: Array  # HITS[model, source, stratum]
    windows: Array  # WINDOW_HITS[model, window, source, stratum]: the latest labels
    window_starts: Array  # int64[model, window]: the number of each window's first event
    totals: Array  # TOTALS[model, source]
    pairs: Array  # PAIR by model
    classes: Array  # CLASS_HITS[code, source, stratum]
    estimates: Array  # ESTIMATE by code
    own_windows: Array  # CLASS_WINDOWS by code; these two are stored in pages
    carried_windows: Array  # empty until an instance carries a prediction
    delays: Array  # int64: labels by DELAY_EDGES, then those beyond, then the sum of all delays


def new_scores() -> Scores:
    return Scores(
        serving=np.zeros(0, SERVING),
        hits=np.zeros((0, SOURCES, STRATA), HITS),
        windows=np.zeros((0, WINDOWS, SOURCES, STRATA), WINDOW_HITS),
        window_starts=np.zeros((0, WINDOWS), np.int64),
        totals=np.zeros((0, SOURCES), TOTALS),
        pairs=np.zeros(0, PAIR),
        classes=np.zeros((0, SOURCES, STRATA), CLASS_HITS),
        estimates=np.zeros(0, ESTIMATE),
        own_windows=np.zeros(0, CLASS_WINDOWS),
        carried_windows=np.zeros(0, CLASS_WINDOWS),
        delays=np.zeros(len(DELAY_EDGES) + 2, np.int64),
    )


def with_room(scores: Scores, directory: Directory, has_carried: bool) -> Scores:
    models, codes = len(directory.models), len(directory.codes)
    carried_codes = codes if has_carried or len(scores.carried_windows) else 0
    if (
        len(scores.serving) >= models
        and len(scores.own_windows) >= codes
        and len(scores.carried_windows) >= carried_codes
    ):
        return scores
    *by_model, classes, estimates, own, carried, delays = scores
    by_code = (grown(array, codes) for array in (classes, estimates, own))
    return Scores(*(grown(array, models) for array in by_model), *by_code, grown(carried, carried_codes), delays)  # type: ignore[call-arg]


def paged_rows(scores: Scores, codes: int) -> tuple[int, int]:
    return codes, codes if len(scores.carried_windows) else 0


def pages_of(scores: Scores, rows: tuple[int, int]) -> dict[str, Array]:
    """Views, by the name of their part."""
    arrays = scores.own_windows, scores.carried_windows
    require(all(used <= len(array) for used, array in zip(rows, arrays, strict=True)), "scores classes that it lacks")
    return {
        f"scores/{source}/{start}": arrays[source][start : min(start + PAGE_ROWS, rows[source])]
        for source in range(SOURCES)
        for start in range(0, rows[source], PAGE_ROWS)
    }


def pages(scores: Scores, codes: int) -> Iterator[Part]:
    for name, page in pages_of(scores, paged_rows(scores, codes)).items():
        yield Part(name, checksum_of(page.view(np.uint8)), partial(pack, PAGE_LAYOUT.dump(page)))


def restore_page(page: Array, data: bytes) -> None:
    rows = PAGE_LAYOUT.load(read(data, "page"))
    require(len(rows) == len(page), "has a page of scores of the wrong length")
    page[:] = rows
