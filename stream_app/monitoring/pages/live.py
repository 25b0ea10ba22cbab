"""The worker's `/` page. It shows committed work, and changes nothing."""

import asyncio
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import faust
from faust.web import Request, Response, View

from stream_app.engine.engine import Engine
from stream_app.engine.quality.figures import worst_first
from stream_app.engine.quality.ranking import rare_class
from stream_app.errors import RepriseError
from stream_app.kafka.observer import Commit, Observer
from stream_app.kafka.stalls import Stall
from stream_app.monitoring.pages.health import health_of
from stream_app.monitoring.pages.rendering import plotly_js, render
from stream_app.monitoring.pages.shard_view import ShardView
from stream_app.settings.topology import Topology

LISTED_MODELS = 100
# A shard works out a model's figures, and which models are worst, only while someone looks.
MOST_OPENED, OPEN_SECONDS, UNWATCHED_SECONDS = 16, 10, 60
PATIENCE_SECONDS = 2  # for a shard to give those figures; less than the page waits for its answer


class LivePage(Observer):
    def __init__(
        self,
        topology: Topology,
        stalls: Callable[[], Sequence[Stall]] = list,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._topology, self._stalls, self._clock = topology, stalls, clock
        self._shards: dict[int, ShardView] = {}
        self._asked_at: dict[str | None, float] = {}  # by model, the latest last; None is for the worst
        self._lock = threading.Lock()

    def committed(self, shard: int, commit: Commit) -> None:
        with self._lock:
            view = self._view(shard)
        if commit.outputs:
            view.collect(commit.outputs)
        for letter in commit.dead_letters:
            view.health.dead_letters[letter["topic"], letter["reason"]] += 1

    def lag(self, shard: int, lag: Counter[str]) -> None:
        with self._lock:
            self._view(shard).health.lag = lag

    def statistics(self, shard: int, statistics: dict[str, Any]) -> None:
        with self._lock:
            self._view(shard).statistics = statistics

    def inspect(self, shard: int, engine: Engine) -> None:
        now = self._clock()
        with self._lock:
            view, asked = self._view(shard), [name for name, at in self._asked_at.items() if at > now - OPEN_SECONDS]
        is_due = bool(asked) or now > view.ranked_at + UNWATCHED_SECONDS or not view.worst
        worst = engine.worst_models(LISTED_MODELS) if is_due else view.worst
        opened: dict[str, Any] = {}
        for name in [*filter(None, asked), *(it["name"] for it in worst[: None in asked])]:
            opened[name] = None
            with suppress(RepriseError):
                opened[name] = engine.model_statistics(name)
        with self._lock:
            view.catch_up(engine.has_selective_labels())
            view.worst, view.opened, view.ranked_at = worst, opened, now if is_due else view.ranked_at
            if view.statistics:
                view.health.sample(now, view.statistics)

    def released(self, shard: int) -> None:
        """Its last figures stay for as long as this worker tries to recover it."""
        with self._lock:
            if view := self._shards.get(shard):
                view.is_released = True

    def ask(self, model: str | None) -> bool:
        """Have the shards work out a model's figures. Returns whether they are there, or cannot be expected soon."""
        with self._lock:
            self._asked_at.pop(model, None)
            self._asked_at[model] = now = self._clock()
            if len(self._asked_at) > MOST_OPENED:
                del self._asked_at[next(iter(self._asked_at))]
            serving = [view for view in self._shards.values() if not view.is_released]
            if model is None:
                return all(it.ranked_at > now - OPEN_SECONDS and (not it.worst or it.statistics_of(it.worst[0]["name"]))
                           for it in serving)  # fmt: skip
            return any(it.statistics_of(model) for it in serving) or all(model in it.opened for it in serving)

    def html(self, model: str | None, whole: bool) -> str:
        """Of the worst model unless one is named. `whole` adds the scripts, which a refresh leaves out."""
        stalls = self._stalls()
        with self._lock:
            stalled = {stall.shard for stall in stalls}
            self._shards = {n: it for n, it in self._shards.items() if not it.is_released or n in stalled}
            views = {number: view for number, view in sorted(self._shards.items()) if view.statistics}
            listed = sorted((row for view in views.values() for row in view.worst), key=worst_first)[:LISTED_MODELS]
            names = [row["name"] for row in listed] if model is None else [model]
            values = {
                "health": health_of({number: it.health for number, it in views.items()}, stalls, self._clock()),
                "shards": {number: view.statistics for number, view in views.items()},
                "model": next(
                    (it for name in names for view in views.values() if (it := self._model(view, name))), None
                ),
                "is_lacking": all(model in view.opened for view in views.values()),
            }
        template = "live.html" if whole else "live_figures.html"
        return render(template, topology=self._topology, asked=model, listed=listed, **values)

    def _view(self, shard: int) -> ShardView:
        """For a shard that has just been heard from."""
        view = self._shards.get(shard) or self._shards.setdefault(shard, ShardView(self._clock()))
        view.health.heard_at, view.is_released = self._clock(), False
        return view

    def _model(self, view: ShardView, name: str) -> dict[str, Any] | None:
        if not (statistics := view.statistics_of(name)):
            return None
        labels = {label: counts["labelled"] for label, counts in statistics["served"]["classes"].items()}
        rare = rare_class(labels, self._topology.thresholds())
        return statistics | view.past_of(name, rare) | {"name": name, "rare_class": rare}


def add_page(app: faust.App, page: LivePage) -> None:
    @app.page("/")
    async def show(view: View, request: Request) -> Response:
        model, deadline = request.query.get("model") or None, time.monotonic() + PATIENCE_SECONDS
        while not page.ask(model) and time.monotonic() < deadline:
            await asyncio.sleep(0.1)
        html = await asyncio.to_thread(page.html, model, "refresh" not in request.query)
        return view.html(html, headers={"Cache-Control": "no-store"})

    @app.page("/plotly.js")
    async def script(view: View, request: Request) -> Response:
        """Megabytes, which the browser need not fetch again for each model that is opened."""
        headers = {"Content-Type": "text/javascript; charset=utf-8", "Cache-Control": "max-age=31536000, immutable"}
        return view.bytes(await asyncio.to_thread(plotly_js), headers=headers)
