"""The figures of the report and of the worker's page, as data for plotly.js to draw in the browser."""

import html
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from stream_app.core.compiled import Array
from stream_app.monitoring.pages.history import NO_CONCEPT, History

Figure = dict[str, Any]

INK, FAINT, GRID, BLUE, RED, GREEN, AMBER = "#1f2933", "#8a96a3", "#e9edf1", "#2563c9", "#d1403f", "#1c9467", "#e0a526"
PALETTE = [BLUE, "#e8821e", GREEN, "#9558c8", "#d6508f", "#1aa5b8", "#8c6a4a", "#8a9a1c", "#5b6b8c", RED]
MARKS = {
    "warning": ("warning", "line-ns-open", AMBER),
    "drift": ("drift", "triangle-down", RED),
    "reuse": ("back to a known concept", "diamond", GREEN),
}
SMOOTHED_OVER = 200  # instances
MOST_LISTED_CONCEPTS = 12
CLASS_COLUMNS = 256


def accuracy(history: History) -> Figure:
    traces = [
        _line(history, "estimate without labels", _moving_mean(history, "confidence"), FAINT, width=1.2),
        _line(history, "recent", _moving_mean(history, "right"), BLUE),
        _line(history, "since the start", _running_mean(history, "right"), INK, dash="dot"),
    ]
    for key, (name, symbol, colour) in MARKS.items():
        if len(at := history.ends()[history.counts(key) > 0]):
            marker = {"symbol": symbol, "color": colour, "size": 9}
            height = [0.02 if key == "warning" else 1.05] * len(at)
            traces.append({"name": name, "x": at.tolist(), "y": height, "mode": "markers", "marker": marker})
            traces[-1]["hovertemplate"] = "<extra>%{fullData.name}</extra>"
    return _figure(history, traces, 300, tickformat=".0%", hoverformat=".1%", range=[0, 1.1])


def concepts(history: History) -> Figure:
    """One lane for each concept, so that a reuse is a return to a lane."""
    edges, spans = np.append(history.start, history.ends()), _spans(history)
    lanes = sorted({concept for concept, _, _ in spans})
    bars = {
        "type": "bar",
        "orientation": "h",
        "y": [concept for concept, _, _ in spans],
        "base": [int(edges[start]) for _, start, _ in spans],
        "x": [int(edges[stop] - edges[start]) for _, start, stop in spans],
        "width": 0.72,
        "marker": {"color": [_colour(concept) for concept, _, _ in spans], "line": {"width": 0}},
        "hovertemplate": "concept %{y}, from about %{base:,}<extra></extra>",
        "showlegend": False,
    }
    ticks = {"tickvals": lanes} if len(lanes) <= MOST_LISTED_CONCEPTS else {}
    height = 80 + 22 * min(len(lanes), MOST_LISTED_CONCEPTS)
    return _figure(history, [bars], height, hover="closest", tickprefix="concept ", autorange="reversed", **ticks)


def concept_errors(history: History) -> Figure:
    """Each concept's error since it last took over."""
    counts, right, ends = history.counts("right"), history.sums("right"), history.ends()
    lines: dict[int, tuple[list[Any], list[Any]]] = {}
    for concept, start, stop in _spans(history):
        x, y = lines.setdefault(concept, ([], []))
        x += [*ends[start:stop].tolist(), None]
        y += [*_rounded(1 - _ratio(right[start:stop].cumsum(), counts[start:stop].cumsum())), None]
    traces = [
        {"name": f"concept {concept}", "x": x, "y": y, "mode": "lines", "line": {"color": _colour(concept), "width": 2}}
        | {"showlegend": len(lines) <= MOST_LISTED_CONCEPTS}
        for concept, (x, y) in sorted(lines.items())
    ]
    traces.append(_line(history, "overall", 1 - _running_mean(history, "right"), INK, dash="dot"))
    return _figure(history, traces, 260, hover="closest", tickformat=".0%", hoverformat=".1%", rangemode="tozero")


def comparison(rivals: Sequence[tuple[str, History, Hashable]]) -> Figure:
    """Each rival is a name, and the history and series of its right answers."""
    traces = [
        _line(history, name, _running_mean(history, key), _colour(index))
        for index, (name, history, key) in enumerate(rivals)
    ]
    return _figure(rivals[0][1], traces, 280, tickformat=".0%", hoverformat=".1%")


def q_statistic(rivals: Sequence[tuple[str, History, Hashable]]) -> Figure:
    """The logarithm of each rival's errors so far over the first one's. One error is added to each, against log 0."""
    own = rivals[0][1]
    errors = [1 + (history.counts(key) - history.sums(key)).cumsum() for _, history, key in rivals]
    traces = [
        _line(history, name, np.log(errors[index] / np.interp(history.ends(), own.ends(), errors[0])), _colour(index))
        for index, (name, history, _) in enumerate(rivals)
        if index
    ]
    return _figure(own, traces, 240, zeroline=True, zerolinecolor=INK, hoverformat=".2f")


def classes(history: History, names: Sequence[str]) -> Figure:
    """Each class's share of the labelled rows, in columns that are wide enough to see."""
    ends = history.ends()
    starts = np.arange(0, len(ends), -(-len(ends) // CLASS_COLUMNS))
    labelled, *counts = (
        np.add.reduceat(history.counts(key), starts) for key in ("right", *(("class", name) for name in names))
    )
    heatmap = {
        "type": "heatmap",
        "x": [history.start, *ends[starts[1:] - 1].tolist(), history.stop],
        "z": [_rounded(_ratio(row, labelled), 2) for row in counts],
        "zmin": 0,
        "zmax": 1,
        "ygap": 2,
        "colorscale": [[0, "#f5f7fa"], [0.001, "#dbe6f7"], [0.4, "#5f93e0"], [1, "#123a80"]],
        "showscale": False,
        "hovertemplate": "%{z:.0%} of the rows near %{x:,.0f}<extra></extra>",
    }
    labels = [_as_text(name if len(name) <= 14 else name[:13] + "…") for name in names]
    axis = {"tickvals": list(range(len(names))), "ticktext": labels, "autorange": "reversed", "showgrid": False}
    return _figure(history, [heatmap], 80 + 20 * len(names), hover="closest", automargin=True, **axis)


def indicators(history: History) -> Figure | None:
    keys = [key for key in history.series if isinstance(key, tuple) and key[0] == "indicator"]
    traces = [
        _line(history, key[1], _ratio(history.sums(key), history.counts(key)), colour)
        for key, colour in zip(keys, (BLUE, AMBER), strict=False)
    ]
    return _figure(history, traces, 240, rangemode="tozero") if traces else None


def labels_spent(history: History) -> Figure:
    arrived = _line(history, "labels", history.counts("labels").cumsum(), BLUE) | {"fill": "tozeroy"}
    return _figure(history, [arrived | {"fillcolor": "#2563c91a", "showlegend": False}], 200, rangemode="tozero")


def _spans(history: History) -> list[tuple[int, int, int]]:
    """Each run of bins that one concept served: the concept, the first bin, and the bin after the last."""
    served = history.concepts[: len(history.ends())]
    starts = np.flatnonzero(np.diff(served, prepend=NO_CONCEPT - 1)).tolist()
    spans = zip(served[starts].tolist(), starts, [*starts[1:], len(served)], strict=False)
    return [span for span in spans if span[0] != NO_CONCEPT]


def _ratio(sums: Array, counts: Array) -> Array:
    return np.divide(sums, counts, out=np.full(len(sums), np.nan), where=counts > 0)


def _running_mean(history: History, key: Hashable) -> Array:
    return _ratio(history.sums(key).cumsum(), history.counts(key).cumsum())


def _moving_mean(history: History, key: Hashable) -> Array:
    counts, sums = history.counts(key), history.sums(key)
    if not counts.any():
        return _ratio(sums, counts)
    wanted = min(SMOOTHED_OVER, counts.sum() / 8)
    window = np.ones(int(np.ceil(wanted * len(counts) / counts.sum())))
    means = _ratio(np.convolve(sums, window)[: len(sums)], np.convolve(counts, window)[: len(sums)])
    means[np.flatnonzero(counts)[-1] + 1 :] = np.nan  # where labels are still to come
    return means


def _rounded(values: Array, digits: int = 4) -> list[float | None]:
    return [None if value != value else value for value in values.round(digits).tolist()]


def _colour(index: int) -> str:
    return PALETTE[index % len(PALETTE)]


def _as_text(name: str) -> str:
    """plotly.js obeys some HTML in its labels."""
    return html.escape(name, quote=False)


def _line(history: History, name: str, values: Array, colour: str, **style: Any) -> Figure:
    line = {"color": colour, "width": 1.8} | style
    return {"name": _as_text(name), "x": history.ends().tolist(), "y": _rounded(values), "mode": "lines", "line": line}


def _figure(history: History, traces: list[Figure], height: int, hover: str = "x unified", **y_axis: Any) -> Figure:
    layout = {
        "height": height,
        "margin": {"l": 118, "r": 16, "t": 30, "b": 30},
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": "#52606d"},
        "showlegend": True,
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "traceorder": "normal"},
        "hovermode": hover,
        "uirevision": "kept",
        "xaxis": {"range": [history.start, history.stop], "tickformat": ",d", "gridcolor": GRID, "zeroline": False},
        "yaxis": {"gridcolor": GRID, "zeroline": False, "fixedrange": True, "ticklabelstandoff": 8} | y_axis,
    }
    return {"data": traces, "layout": layout}
