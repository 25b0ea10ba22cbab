"""Scores the served predictions against the file's classes, in memory that does not grow with the rows."""

from collections import Counter
from collections.abc import Mapping
from itertools import islice
from typing import Any

import numpy as np

from stream_app.backtest.files.source import Document
from stream_app.backtest.floors import Floors
from stream_app.backtest.replay import ChunkOutputs
from stream_app.core.compiled import Array, grown
from stream_app.core.normalisation import class_names
from stream_app.engine.outputs import Predictions
from stream_app.events.batch import ACCEPTED, LABEL
from stream_app.events.columns import NO_NAME, Names, take_codes
from stream_app.events.decoding.decoder import DEFAULT_MODEL
from stream_app.events.decoding.fields import texts_of
from stream_app.monitoring.pages.history import History

MOST_NAMES = 200_000
PLOTTED_MODELS = 6
PLOTTED_CLASSES = 256
ROWS, SCORED, PREDICTED, RIGHT = range(4)


class Counts:
    """Numbers the models or the classes of a whole file, and counts for each."""

    def __init__(self) -> None:
        self.codes: dict[str, int] = {}
        self.counts = np.zeros((0, 4), np.int64)

    def of(self, column: Names) -> Array:
        """Names past the bound share its code."""
        known = self.codes
        codes = [known.setdefault(n, len(known)) if len(known) < MOST_NAMES else known.get(n, MOST_NAMES)
                 for n in column.names]  # fmt: skip
        return np.array([*codes, NO_NAME])[column.codes]

    def add(self, what: int, codes: Array) -> None:
        found = np.bincount(codes[codes != NO_NAME])
        self.counts = grown(self.counts, max(len(found), len(self.codes)))
        self.counts[: len(found), what] += found

    def largest(self, what: int, most: int) -> dict[str, list[int]]:
        counts = grown(self.counts, len(self.codes))[: len(self.codes)]
        names, order = list(self.codes), np.argsort(-counts[:, what], kind="stable")[:most].tolist()
        return {names[code]: counts[code].tolist() for code in order if counts[code].any()}


class Scorer:
    def __init__(self, class_aliases: Mapping[str, str]) -> None:
        self.class_aliases = class_aliases
        self.overall = History()
        self.histories: dict[str, History] = {}  # of the first models
        self.models, self.classes, self.floors = Counts(), Counts(), Floors()
        self.totals: Counter[str] = Counter()
        self.drifts: Counter[str] = Counter()  # by model
        self.first_dead_letter: Document | None = None

    def add(self, served: ChunkOutputs) -> None:
        self.totals.update(dead_letters=len(served.dead_letters), label_requests=len(served.label_requests))
        self.first_dead_letter = self.first_dead_letter or next(iter(served.dead_letters), None)
        if served.predictions is not None:
            self._add_predictions(served, served.predictions)
        for event in served.drift_events:
            if event["model"] in self.histories:
                self.histories[event["model"]].add_event(event)
            self.totals[event["kind"]] += 1
            if event["kind"] == "drift":
                self.drifts[event["model"]] += 1
            self.totals["reuse"] += (event["action"] == "reuse") - event.get("overturns", False)

    def _add_predictions(self, served: ChunkOutputs, predictions: Predictions) -> None:
        kinds, predicted = predictions.events["kind"], predictions.event
        rows, first = predictions.events["row"][predicted], self.totals["rows"]
        positions = np.arange(first, first + len(rows))
        models = self.models.of(served.instances.models)[rows]
        truths = self._truths(served)[rows]
        guesses = self.classes.of(_served_classes(predictions))
        scored, right = truths != NO_NAME, (guesses == truths) & (truths != NO_NAME)
        confidences = predictions.confidences

        event_models, event_classes = np.zeros(len(kinds), np.int64), np.full(len(kinds), NO_NAME)
        event_models[predicted] = models
        event_models[kinds == LABEL], event_classes[kinds == LABEL] = self._arrived(served)
        floors = self.floors.follow(event_models, event_classes)[predicted]
        arrivals = first + np.searchsorted(predicted, np.flatnonzero(event_classes != NO_NAME))

        self.totals.update(rows=len(rows), labels_used=len(arrivals))
        for what, codes in ((ROWS, models), (SCORED, models[scored]), (RIGHT, models[right])):
            self.models.add(what, codes)
        for what, codes in ((SCORED, truths), (PREDICTED, guesses[scored]), (RIGHT, truths[right])):
            self.classes.add(what, codes)

        rivals = {"right": guesses, "majority": floors["majority"], "last": floors["last"]}
        if served.instances.carried.labels.names or "carried" in self.overall.series:
            rivals["carried"] = self.classes.of(served.instances.carried.labels)[rows]
        for key, theirs in rivals.items():
            self.overall.add(key, positions[scored], (theirs == truths)[scored])
        self.overall.add("confidence", positions, confidences)
        self.overall.add("labels", np.maximum(arrivals - 1, 0))
        for name, code in islice(self.classes.codes.items(), PLOTTED_CLASSES):
            self.overall.add(("class", name), positions[truths == code])
        self._add_by_model(predictions, models, {"right": np.where(scored, right, np.nan), "confidence": confidences})

    def _add_by_model(self, predictions: Predictions, models: Array, series: dict[Any, Array]) -> None:
        series |= {("indicator", name): values for name, values in predictions.indicators.items()}
        for name, code in islice(self.models.codes.items(), PLOTTED_MODELS):
            if (own := models == code).any():
                history, seen = self.histories.setdefault(name, History()), self.models.counts[code, ROWS]
                positions = np.arange(seen - own.sum(), seen)
                history.add_concepts(positions, predictions.concepts[own])
                for key, values in series.items():
                    history.add(key, positions, values[own])

    def _truths(self, served: ChunkOutputs) -> Array:
        codes, names = Names.of(texts_of(served.truths, "label", {}))
        return self.classes.of(Names(codes, class_names(names, self.class_aliases)))

    def _arrived(self, served: ChunkOutputs) -> tuple[Array, Array]:
        """The model and the class of each label event."""
        tables = served.labels
        models = [self.models.of(table.models.or_else(DEFAULT_MODEL)) for table in tables]
        classes = [np.where(table.status == ACCEPTED, self.classes.of(table.classes), NO_NAME) for table in tables]
        return np.concatenate(models), np.concatenate(classes)


def _served_classes(predictions: Predictions) -> Names:
    codes, kept = take_codes(predictions.table["served"], np.arange(len(predictions)))
    return Names(codes, predictions.vocabulary.class_names(kept))
