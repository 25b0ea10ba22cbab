"""What the worker's page knows of one shard."""

from typing import Any

import numpy as np

from stream_app.core.compiled import Array, grown
from stream_app.core.instance_records import DRIFT, UNCERTAIN
from stream_app.engine.outputs import Outputs
from stream_app.engine.vocabulary import Vocabulary
from stream_app.monitoring.pages.health import ShardHealth
from stream_app.monitoring.pages.history import FOLLOWED_CLASSES, History

PLOTTED_INSTANCES = 1 << 20  # of each model
PLOTTED_MODELS = 10_000  # at about 2 kB each
UNSEEN = -2


class ShardView:
    def __init__(self, now: float) -> None:
        self.health, self.history = ShardHealth(now), History(PLOTTED_INSTANCES)
        self.statistics: dict[str, Any] | None = None
        self.worst: list[dict[str, Any]] = []
        self.opened: dict[str, dict[str, Any] | None] = {}  # statistics by name; None for a model that it lacks
        self.ranked_at, self.is_released = -np.inf, False
        self._names = Vocabulary((), (), ())
        self._served: list[Array] = []  # these three wait for `catch_up`, as commits are many and small
        self._scored: list[Array] = []
        self._events: list[dict[str, Any]] = []
        self._numbers: dict[str, int] = {}
        self._columns = np.zeros(0, np.int64)  # of the history, by code
        self._followed: dict[int, list[str]] = {}  # the classes of those columns, by model

    def collect(self, outputs: Outputs) -> None:
        self._names = outputs.predictions.vocabulary
        self._served.append(outputs.predictions.table)
        self._scored.append(outputs.scored.table)
        self._events += outputs.drift_events

    def catch_up(self, is_selective: Array) -> None:
        """`is_selective` says of each model whether its labels lean to the instances that it chose."""
        if not self._served:
            return
        served, scored, history = np.concatenate(self._served), np.concatenate(self._scored), self.history
        for name in self._names.models[len(self._numbers) : PLOTTED_MODELS]:
            self._numbers[name] = len(self._numbers)
        served = served[served["model"] < PLOTTED_MODELS]
        history.add_predictions(served["model"], served["position"], served)
        is_fair = ~(is_selective[scored["model"]] & np.isin(scored["reason"], (UNCERTAIN, DRIFT)))
        scored = scored[is_fair & ~scored["is_null"] & (scored["model"] < PLOTTED_MODELS)]
        for labels, name, sign in ((scored, "label", 1), (scored[scored["replaced"] >= 0], "replaced", -1)):
            true, said = (self._columns_of(labels["model"], labels[key]) for key in (name, "served"))
            cells = history.place(labels["model"], labels["position"])
            history.add_labels(cells, labels[name] == labels["served"], true, said, sign)
        events = [event for event in self._events if event["model"] in self._numbers]
        history.add_events([self._numbers[event["model"]] for event in events], events)
        self._served, self._scored, self._events = [], [], []

    def statistics_of(self, name: str) -> dict[str, Any] | None:
        return (self.statistics["models"].get(name) if self.statistics else None) or self.opened.get(name)

    def past_of(self, name: str, rare_class: str | None) -> dict[str, Any]:
        number = self._numbers.get(name, PLOTTED_MODELS)
        followed = self._followed.get(number, [])
        column = followed.index(rare_class) if rare_class in followed else None
        return {
            "timeline": self.history.timeline(number, column, has_dates=True),
            "events": self.history.events_of(number, has_dates=True),
            "event_count": self.history.drift_counts[number],
        }

    def _columns_of(self, models: Array, codes: Array) -> Array:
        self._columns = grown(self._columns, len(self._names.classes) + 1, fill=UNSEEN)
        is_new = (codes >= 0) & (self._columns[codes] == UNSEEN)
        for code, model in dict(zip(codes[is_new].tolist(), models[is_new].tolist(), strict=True)).items():
            followed = self._followed.setdefault(model, [])
            self._columns[code] = len(followed) if len(followed) < FOLLOWED_CLASSES else -1
            followed += [self._names.classes[code]] * (len(followed) < FOLLOWED_CLASSES)
        return np.where(codes >= 0, self._columns[codes], -1)
