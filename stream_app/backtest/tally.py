"""Scores the served predictions against the file's classes, in memory that does not grow with the rows."""

from collections import Counter

import numpy as np

from stream_app.backtest.answers import carried_answers, served_answers
from stream_app.backtest.files.source import Document
from stream_app.backtest.floors import Floors
from stream_app.backtest.replay import ChunkOutputs
from stream_app.backtest.scorecard import Answers, Scorecard
from stream_app.core.compiled import Array, grown
from stream_app.core.normalisation import class_names
from stream_app.core.strategy import Traits
from stream_app.engine.outputs import Predictions
from stream_app.events.columns import NO_NAME, Names
from stream_app.events.decoding.fields import texts_of
from stream_app.monitoring.pages.history import FOLLOWED_CLASSES, History
from stream_app.settings.topology import Topology

MOST_NAMES = 200_000  # classes past this share a number
MOST_PAIRS = 1_000_000  # of a model and a class; further ones are not counted
PLOTTED_CLASSES = 256
BY_MODEL = ("rows", "scored", "null", "right", "majority", "ranked", "loss")


class Tally:
    """Models have the Engine's numbers. Classes are numbered by name, across all models."""

    def __init__(self, topology: Topology, traits: Traits) -> None:
        self._aliases, self._silence = topology.messages.class_aliases, topology.labelling.silence_means
        self._serves_carried = traits.serves_carried
        self.overall, self.by_model = History(), History()
        self.served, self.carried = Scorecard(), Scorecard()
        self.classes: dict[str, int] = {}
        self.model_names: list[str] = []
        self.models = np.zeros((0, len(BY_MODEL)))
        self.pairs: dict[int, int] = {}  # numbers each `model << 32 | class`
        self.pair_counts = np.zeros((0, 4), np.int64)  # as a Scorecard's counts
        self.estimates = np.zeros((0, 3))  # by class: how often it was served, its probability then, and in all
        self.confidence = 0.0  # the sum over `totals["confident"]` rows
        self.totals: Counter[str] = Counter()
        self.drifts: Counter[str] = Counter()  # by model
        self.first_dead_letter: Document | None = None
        self._floors, self._last_truth = Floors(), NO_NAME
        self._model_numbers: dict[str, int] = {}
        self._numbers = np.array([NO_NAME])  # of classes by the Engine's code, and last of NO_NAME

    def add(self, served: ChunkOutputs) -> None:
        self.totals.update(dead_letters=len(served.dead_letters), label_requests=len(served.label_requests))
        self.first_dead_letter = self.first_dead_letter or next(iter(served.dead_letters), None)
        if served.predictions is not None:
            self._add_predictions(served, served.predictions)
        self.by_model.add_events([self._model_numbers[it["model"]] for it in served.drift_events], served.drift_events)
        for event in served.drift_events:
            self.totals[event["kind"]] += 1
            self.totals["reuse"] += (event["action"] == "reuse") - bool(event.get("overturns"))
            self.drifts[event["model"]] += event["kind"] == "drift"

    def _add_predictions(self, served: ChunkOutputs, predictions: Predictions) -> None:
        truths, first = self._truths(served, predictions), self.totals["rows"]
        self._learn_names(predictions)
        own, carried = served_answers(predictions, self._numbers), self._carried(served, predictions, truths)
        own = carried if self._serves_carried and carried is not None else own
        losses, is_scored = self.served.add(own, truths, len(self.classes)), truths != NO_NAME
        floors = self._floors.follow(predictions, np.concatenate([np.zeros((0, 3), np.int64), *served.joined]))
        guesses = {name: self._numbers[floors[name]] for name in ("majority", "last")}
        if carried is not None:
            self.carried.add(carried, np.where(carried.is_null, NO_NAME, truths), len(self.classes))
            guesses["carried"] = carried.classes
        self._estimate(own, predictions.confidences)

        table, is_right = predictions.table, is_scored & (own.classes == truths)
        columns = (1, is_scored, own.is_null, is_right, is_scored & (guesses["majority"] == truths), ~np.isnan(losses))
        self.models = grown(self.models, len(self.model_names))
        for column, values in enumerate((*columns, np.nan_to_num(losses))):
            np.add.at(self.models[:, column], table["model"], np.asarray(values, np.float64))
        self._add_pairs(table["model"][is_scored], truths[is_scored], own.classes[is_scored], own.is_null[is_scored])

        cells = self.by_model.add_predictions(
            table["model"], table["position"], table, predictions.vocabulary.indicators
        )
        _add_labels(self.by_model, cells, own, truths, FOLLOWED_CLASSES)
        cells = self.overall.add_predictions(np.zeros(len(table), np.int64), first + np.arange(len(table)), table)
        _add_labels(self.overall, cells, own, truths, PLOTTED_CLASSES)
        self.overall.add("scored", cells[is_scored])
        self.overall.add("class", cells[is_plotted := is_scored & (truths < PLOTTED_CLASSES)], 1, truths[is_plotted])
        for key, theirs in guesses.items():
            self.totals[key] += int(np.count_nonzero(is_scored & (theirs == truths)))
            self.overall.add(key, cells[is_scored & (theirs == truths) & ~own.is_null])
        arrivals = np.searchsorted(predictions.event, np.concatenate([np.zeros(0, np.int64), *served.arrivals]))
        self.overall.add("labels", self.overall.place(0 * arrivals, np.maximum(first + arrivals - 1, 0)))
        self.totals.update(rows=len(table), labels_used=len(arrivals), null=int(own.is_null.sum()))

    def _numbered(self, column: Names) -> Array:
        known = self.classes
        numbers = [known.setdefault(name, len(known)) if len(known) < MOST_NAMES else known.get(name, MOST_NAMES - 1)
                   for name in column.names]  # fmt: skip
        return np.array([*numbers, NO_NAME])[column.codes]

    def _learn_names(self, predictions: Predictions) -> None:
        models, classes = predictions.vocabulary.models, predictions.vocabulary.classes
        for name in models[len(self.model_names) :]:
            self._model_numbers[name] = len(self.model_names)
            self.model_names.append(name)
        if new := list(classes[len(self._numbers) - 1 :]):
            self._numbers = np.concatenate([self._numbers[:-1], self._numbered(Names.of(new)), [NO_NAME]])

    def _truths(self, served: ChunkOutputs, predictions: Predictions) -> Array:
        """With `labelling.silence_means`, a row with no label is of that class."""
        codes, names = Names.of(texts_of(served.truths, "label", {}))
        codes, names = codes[predictions.events["row"][predictions.event]], class_names(names, self._aliases)
        if self._silence is not None:
            self.totals["presumed"] += int(np.count_nonzero(codes == NO_NAME))
            codes, names = np.where(codes == NO_NAME, len(names), codes), [*names, self._silence]
        truths = self._numbered(Names(codes, names))
        in_order = np.append(self._last_truth, truths[truths != NO_NAME])
        self.totals["class_runs"] += int(np.count_nonzero(np.diff(in_order)))
        self._last_truth = in_order[-1]
        return truths

    def _carried(self, served: ChunkOutputs, predictions: Predictions, truths: Array) -> Answers | None:
        carried = served.instances.carried
        if not carried.labels.names:
            return None
        labels, classes = self._numbered(carried.labels), self._numbered(carried.classes)
        return carried_answers(carried, labels, classes, predictions, truths, len(self.classes) == 2)

    def _estimate(self, answers: Answers, confidences: Array) -> None:
        self.confidence += float(np.nansum(confidences, dtype=np.float64))
        self.totals["confident"] += int(np.count_nonzero(~np.isnan(confidences)))
        self.estimates = grown(self.estimates, len(self.classes))
        codes, probabilities = answers.listed["code"], answers.listed["probability"]
        is_served = codes == np.repeat(answers.classes, np.diff(answers.starts))
        for column, weights in enumerate((is_served, is_served * probabilities, probabilities)):
            self.estimates[:, column] += np.bincount(codes, weights, len(self.estimates))

    def _add_pairs(self, models: Array, truths: Array, served: Array, is_null: Array) -> None:
        has_class, pairs = served != NO_NAME, self.pairs
        keys = np.concatenate([models, models[has_class]]).astype(np.int64) << 32 | np.append(truths, served[has_class])
        keys, places = np.unique(keys, return_inverse=True)
        numbers = [pairs.setdefault(key, len(pairs)) if len(pairs) < MOST_PAIRS else pairs.get(key, MOST_PAIRS)
                   for key in keys.tolist()]  # fmt: skip
        self.pair_counts = grown(self.pair_counts, len(pairs) + 1)
        labelled, predicted = np.split(np.array(numbers, np.int64)[places], [len(truths)])
        for column, some in enumerate((labelled, labelled[is_null], predicted, labelled[served == truths])):
            np.add.at(self.pair_counts[:, column], some, 1)


def _add_labels(history: History, cells: Array, answers: Answers, truths: Array, classes: int) -> None:
    is_answered = (truths != NO_NAME) & ~answers.is_null
    truths, served = truths[is_answered], answers.classes[is_answered]
    true, said = (np.where(numbers < classes, numbers, NO_NAME) for numbers in (truths, served))
    history.add_labels(cells[is_answered], served == truths, true, said)
