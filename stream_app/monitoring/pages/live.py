"""The worker's `/` page. It shows committed work since this worker took each shard, and changes nothing."""

import asyncio
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import faust
import numpy as np
from faust.web import Request, Response, View

from stream_app.core.compiled import Array
from stream_app.core.instance_records import DRIFT, UNCERTAIN
from stream_app.kafka.observer import Commit, Observer
from stream_app.monitoring.pages import plots
from stream_app.monitoring.pages.history import History
from stream_app.monitoring.pages.rendering import render
from stream_app.settings.topology import Topology

WIDEST_BIN = 1024  # so that the plots show about the last million instances


@dataclass
class ShardView:
    statistics: dict[str, Any] | None = None
    histories: dict[str, History] = field(default_factory=dict)  # of the models that the statistics list
    model_names: Sequence[str] = ()  # by number
    served: list[Array] = field(default_factory=list)  # these four wait for the next statistics
    confidences: list[Array] = field(default_factory=list)
    scored: list[Array] = field(default_factory=list)
    drift_events: list[dict[str, Any]] = field(default_factory=list)


class LivePage(Observer):
    def __init__(self, topology: Topology) -> None:
        self._topology = topology
        self._shards: dict[int, ShardView] = {}
        self._lock = threading.Lock()

    def committed(self, shard: int, commit: Commit) -> None:
        """Only collects, as commits are many and small."""
        if outputs := commit.outputs:
            with self._lock:
                view = self._shards.setdefault(shard, ShardView())
            view.model_names = outputs.predictions.vocabulary.models
            view.served.append(outputs.predictions.table)
            view.confidences.append(outputs.predictions.confidences)
            view.scored.append(outputs.scored.table)
            view.drift_events += outputs.drift_events

    def statistics(self, shard: int, statistics: dict[str, Any]) -> None:
        with self._lock:
            view = self._shards.setdefault(shard, ShardView())
            self._shards[shard] = ShardView(statistics, view.histories)
            if view.served:
                _extend_histories(view, statistics["models"])

    def released(self, shard: int) -> None:
        with self._lock:
            self._shards.pop(shard, None)

    def html(self, model: str | None, whole: bool) -> str:
        """`whole` adds the scripts, which a refresh leaves out."""
        with self._lock:
            shards = {number: view.statistics for number, view in sorted(self._shards.items()) if view.statistics}
            homes = {name: number for number, statistics in shards.items() for name in statistics["models"]}
            name = model if model in homes else next(iter(homes), None)
            shown = None
            if name is not None:
                history = self._shards[homes[name]].histories.get(name, History())
                figures = {"accuracy": plots.accuracy(history), "concepts": plots.concepts(history)}
                shown = shards[homes[name]]["models"][name] | figures | {"name": name, "drifts": list(history.drifts)}
        values = {"topology": self._topology, "shards": shards, "names": list(homes), "model": shown}
        return render("live.html" if whole else "live_figures.html", **values)


def _extend_histories(view: ShardView, models: dict[str, Any]) -> None:
    served, confidences, scored = map(np.concatenate, (view.served, view.confidences, view.scored))
    for name, statistics in models.items():
        number = view.model_names.index(name)
        own = served["model"] == number
        positions, labels = served["position"][own], scored[scored["model"] == number]
        if len(positions) and name not in view.histories:
            view.histories[name] = History(int(positions[0]), WIDEST_BIN)
        if history := view.histories.get(name):
            history.add("confidence", positions, confidences[own])
            history.add_concepts(positions, served["concept"][own])
            if statistics["served"]["selective"]:
                labels = labels[~np.isin(labels["reason"], (UNCERTAIN, DRIFT))]
            corrects = labels["replaced"] >= 0
            gains = (labels["served"] == labels["label"]).astype(int) - (
                corrects & (labels["served"] == labels["replaced"])
            )
            history.add("right", labels["position"], gains, counted=~corrects)
    for event in view.drift_events:
        if history := view.histories.get(event["model"]):
            history.add_event(event)


def add_page(app: faust.App, page: LivePage) -> None:
    @app.page("/")
    async def show(view: View, request: Request) -> Response:
        whole = "refresh" not in request.query
        return view.html(await asyncio.to_thread(page.html, request.query.get("model"), whole))
