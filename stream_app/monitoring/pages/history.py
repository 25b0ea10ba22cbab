"""Figures over each model's positions, in a fixed number of bins that widen as its stream grows."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from stream_app.core.compiled import Array, grown

# The more models, the fewer bins each gets, so that the memory and the report stay small.
MOST_BINS, FEWEST_BINS, BINS_IN_ALL = 1024, 16, 1 << 15
LATEST = ("concept", "time")  # a bin holds the last value of these series, and the sum of the others
MARKS = ("warning", "drift", "reuse")
BY_CLASS = ("labelled", "flagged", "caught")
FOLLOWED_CLASSES = 4  # of each model, the first so many get those series
KEPT_DRIFTS = 100

Event = dict[str, Any]


def is_drift_or_sequel(event: Event) -> bool:
    """Where labels confirm or overturn what was announced, the errors and the change of concept come as a warning."""
    has_news = (
        event["from_concept"] != event["to_concept"] or event.get("error_after") is not None or event.get("overturns")
    )
    return event["kind"] == "drift" or (event["kind"] in ("warning", "cleared") and bool(has_news))


class History:
    """Models are numbered from 0. With `longest`, a model's oldest bins are dropped once it spans so many positions."""

    def __init__(self, longest: int | None = None) -> None:
        self.bins, self._longest = MOST_BINS, longest
        self.starts, self.stops, self.widths = np.zeros((3, 0), np.int64)  # by model; the width is 0 until it is seen
        self.series: dict[str, Array] = {}  # [model, bin, column], with a spare bin for what lies before the start
        self.drifts: defaultdict[int, deque[Event]] = defaultdict(lambda: deque(maxlen=KEPT_DRIFTS))
        self.drift_counts: Counter[int] = Counter()  # of all that were ever in `drifts`
        self._last_reuses: dict[int, tuple[int, int]] = {}

    def place(self, models: Array, positions: Array, *, opens: bool = False) -> Array:
        """The cell of each position, good until the next call. With `opens`, a new model starts at its first."""
        self._make_room(int(models.max(initial=-1)) + 1)
        if opens and (is_new := self.widths[models] == 0).any():
            new, firsts = np.unique(models[is_new], return_index=True)
            self.starts[new], self.widths[new] = positions[is_new][firsts], 1
        np.maximum.at(self.stops, models, positions + 1)
        self._fit(self.bins)
        offsets, widths = positions - self.starts[models], self.widths[models]
        bins = np.where((offsets < 0) | (widths == 0), self.bins, offsets // np.maximum(widths, 1))
        return models.astype(np.int64) * (self.bins + 1) + bins

    def add(self, key: str, cells: Array, values: Any = 1.0, columns: Array | None = None) -> None:
        count = 1 if columns is None else int(columns.max(initial=0)) + 1
        if key not in self.series:
            self.series[key] = np.full((len(self.widths), self.bins + 1, count), np.nan if key in LATEST else 0.0)
        if count > self.series[key].shape[2]:
            self.series[key] = grown(self.series[key], 0, 0, count)
        flat = self.series[key].reshape(-1)
        if key in LATEST:
            flat[cells] = values
        else:
            places = cells * self.series[key].shape[2] + (0 if columns is None else columns)
            np.add.at(flat, places, np.asarray(values, np.float64))

    def add_predictions(self, models: Array, positions: Array, served: Array, indicators: Iterable[str] = ()) -> Array:
        """`served` is the table of `Predictions`. Returns their cells."""
        cells, is_null = self.place(models, positions, opens=True), (served["served"] < 0) & (served["ranked"] == 0)
        self.add("concept", cells, served["concept"])
        self.add("time", cells, served["time"])
        self.add("null", cells[is_null])
        means = [("confidence", served["confidence"]), *zip(indicators, served["indicators"].T, strict=False)]
        for key, values in means:
            is_known = ~np.isnan(values) & ~is_null
            self.add(key, cells[is_known], values[is_known])
            self.add(f"{key} count", cells[is_known])
        return cells

    def add_labels(self, cells: Array, is_right: Array, labels: Array, served: Array, sign: int = 1) -> None:
        """Of predictions that were not null. `labels` and `served` are the columns of their classes, or negative."""
        self.add("answered", cells, sign)
        self.add("right", cells[is_right], sign)
        for key, columns in zip(BY_CLASS, (labels, served, np.where(is_right, labels, -1)), strict=True):
            self.add(key, cells[columns >= 0], sign, columns[columns >= 0])

    def add_events(self, models: Iterable[int], events: Iterable[Event]) -> None:
        """Drift events of the contract, with the number of each one's model."""
        marked: dict[str, list[tuple[int, int, int]]] = defaultdict(list)
        for model, event in zip(models, events, strict=True):
            place = model, max(0, event["position"] - 1)
            if event.get("overturns") and model in self._last_reuses:
                marked["reuse"].append((*self._last_reuses.pop(model), -1))
            marked[event["kind"]].append((*place, 1))
            if event["action"] == "reuse":
                self._last_reuses[model] = place
                marked["reuse"].append((*place, 1))
            if is_drift_or_sequel(event):
                self.drifts[model].append(event)
                self.drift_counts[model] += 1
        for key in marked.keys() & MARKS:
            owners, positions, signs = np.array(marked[key]).T
            self.add(key, self.place(owners, positions), signs)

    def used_bins(self, model: int) -> int:
        is_seen = model < len(self.widths) and self.widths[model] > 0
        return -(-int(self.stops[model] - self.starts[model]) // int(self.widths[model])) if is_seen else 0

    def sums(self, key: str, model: int = 0, column: int = 0) -> Array:
        series, used = self.series.get(key), self.used_bins(model)
        return (
            series[model, :used, column] if used and series is not None and column < series.shape[2] else np.zeros(used)
        )

    def timeline(self, model: int, column: int | None, has_dates: bool) -> Mapping[str, Any]:
        """What plots.js draws a model from. `column` is that of a class to follow."""
        if not self.used_bins(model):
            return {"start": 0, "stop": 0, "width": 1, "series": {}}
        series = {}
        for key in self.series:
            if (column is not None or key not in BY_CLASS) and (has_dates or key != "time"):
                values = self.sums(key, model, column or 0 if key in BY_CLASS else 0)
                if values.any() or key in LATEST:
                    series[key] = compact(values)
        spans = {"start": self.starts[model], "stop": self.stops[model], "width": self.widths[model]}
        return spans | {"series": series}

    def events_of(self, model: int, has_dates: bool) -> list[Event]:
        """The latest first, each with about its `time`, where that is known."""
        events = list(reversed(self.drifts.get(model, ())))
        times = self.sums("time", model)
        if not events or not has_dates or not len(known := np.flatnonzero(~np.isnan(times))):
            return events
        ends = np.minimum(self.starts[model] + (known + 1) * self.widths[model], self.stops[model])
        moments = np.interp([event["position"] for event in events], ends, times[known]).tolist()
        first = self.starts[model]
        return [
            it | ({"time": time} if it["position"] > first else {}) for it, time in zip(events, moments, strict=True)
        ]

    def _make_room(self, models: int) -> None:
        if models <= len(self.widths):
            return
        bins = self.bins
        while bins > FEWEST_BINS and bins * models > BINS_IN_ALL:
            bins //= 2
        self._fit(bins)
        self.starts, self.stops, self.widths = (grown(it, models) for it in (self.starts, self.stops, self.widths))
        for key, series in self.series.items():
            fill = np.nan if key in LATEST else 0
            self.series[key] = grown(series[:, : bins + 1], len(self.widths), fill=fill).copy()
        self.bins = bins

    def _fit(self, bins: int) -> None:
        while len(over := np.flatnonzero((self.stops - self.starts > bins * self.widths) & (self.widths > 0))):
            is_longest = self.widths[over] * bins >= (self._longest or np.inf)
            self._widen(over[~is_longest])
            self._slide(over[is_longest], bins // 8)

    def _widen(self, models: Array) -> None:
        self.widths[models] *= 2
        half = self.bins // 2
        for key, series in self.series.items():
            first, second = series[models, 0:-1:2], series[models, 1::2]
            series[models, :half] = np.where(np.isnan(second), first, second) if key in LATEST else first + second
            series[models, half:] = np.nan if key in LATEST else 0

    def _slide(self, models: Array, dropped: int) -> None:
        self.starts[models] += dropped * self.widths[models]
        for key, series in self.series.items():
            series[models, : self.bins - dropped] = series[models, dropped:-1]
            series[models, self.bins - dropped :] = np.nan if key in LATEST else 0


def compact(values: Array) -> list[Any]:
    """For short JSON."""
    return [int(value) if value.is_integer() else round(value, 4) for value in values.tolist()]
