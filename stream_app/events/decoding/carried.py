"""The predictions that instances carry: a label, probabilities by class, a bare score, or some of these."""

import math
from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np

from stream_app.core.compiled import Array, kernel
from stream_app.core.decisions import NO_THRESHOLD, decide, scaled_thresholds
from stream_app.core.normalisation import class_names
from stream_app.events.batch import BARE, DENIED, NAMED, Carried
from stream_app.events.columns import NO_NAME, Names, starts_of
from stream_app.events.decoding.fields import NOTHING, texts_of
from stream_app.settings.topology import Topology

NUMBERS = (float, int, np.floating, np.integer)
NO_CLASSES, NO_PROBABILITIES = Names(np.zeros(0, np.int32), []), np.zeros(0, np.float32)


class CarriedReader:
    def __init__(self, topology: Topology) -> None:
        self._aliases, self._score_class = topology.messages.class_aliases, topology.messages.score_class
        self._thresholds = scaled_thresholds(topology.decision.thresholds, self._aliases)
        self._overrules = topology.strategy.kind == "monitor"  # which serves the carried class

    def read(self, labels: list[str | None], scores: list[Any]) -> Carried:
        """Each of `scores` is a mapping from classes to probabilities, a number, or anything else for none."""
        rows = len(labels)
        kinds, starts = np.zeros(rows, np.int8), np.zeros(rows + 1, np.int64)
        if not any(labels) and set(map(type, scores)) <= {type(None)}:
            nothing = Names(np.full(rows, NO_NAME, np.int32), [])
            return Carried(nothing, kinds, np.full(rows, math.nan, np.float32), starts, NO_CLASSES, NO_PROBABILITIES)
        if self._score_class is not None:
            scores = [score if isinstance(score, dict) else {self._score_class: score} for score in scores]
        mappings = [score if isinstance(score, dict) else NOTHING for score in scores]
        codes, names = self._coded([*labels, *texts_of(list(chain.from_iterable(mappings)), "", {})])
        label_codes, classes = codes[:rows], codes[rows:]
        probabilities = _probabilities(chain.from_iterable(map(dict.values, mappings)))
        confidences = _probabilities([None if isinstance(score, dict) else score for score in scores])
        thresholds = np.array([self._thresholds.get(name, NO_THRESHOLD) for name in names], np.float64)
        starts = starts_of(map(len, mappings), rows)
        used = _drop_unreadable(starts, classes, probabilities, np.full(len(names), -1))
        classes, probabilities = classes[:used], probabilities[:used]
        _settle(label_codes, kinds, confidences, starts, classes, probabilities, thresholds[classes], self._overrules)
        return Carried(Names(label_codes, names), kinds, confidences, starts, Names(classes, names), probabilities)

    def _coded(self, texts: list[str | None]) -> Names:
        codes, spellings = Names.of(texts)
        numbering, names = Names.of(class_names(spellings, self._aliases))
        return Names(np.append(numbering, np.int32(NO_NAME))[codes], names)


def _is_number(value: Any) -> bool:
    """NumPy counts a duration among its integers."""
    return isinstance(value, NUMBERS) and not isinstance(value, np.timedelta64)


def _probabilities(values: Iterable[Any]) -> Array:
    """NaN for what is no number from 0 to 1."""
    values = list(values)
    if not set(map(type, values)) <= {float, type(None)}:
        values = [value if _is_number(value) and 0 <= value <= 1 else None for value in values]
    numbers = np.array(values, np.float64)
    return np.where((numbers >= 0) & (numbers <= 1), numbers, np.nan).astype(np.float32)


@kernel
def _drop_unreadable(starts: Array, classes: Array, probabilities: Array, places: Array) -> int:
    """Close the gaps, and add up the spellings of one class. `places` is scratch. Returns how many are left."""
    used = at = 0
    for row in range(len(starts) - 1):
        first = used
        while at < starts[row + 1]:
            code, probability = classes[at], probabilities[at]
            at += 1
            if code == NO_NAME or math.isnan(probability):
                continue
            if places[code] >= first:
                probabilities[places[code]] = min(1, probabilities[places[code]] + probability)
            else:
                classes[used], probabilities[used], places[code] = code, probability, used
                used += 1
        starts[row + 1] = used
    return used


@kernel
def _settle(
    labels: Array,
    kinds: Array,
    confidences: Array,
    starts: Array,
    classes: Array,
    probabilities: Array,
    thresholds: Array,
    overrules: bool,
) -> None:
    """Give each row that has probabilities its label, kind and confidence."""
    for row in range(len(labels)):
        start, count = starts[row], starts[row + 1] - starts[row]
        if count == 0:
            confidences[row] = math.nan if labels[row] == NO_NAME else confidences[row]
            kinds[row] = NAMED if math.isnan(confidences[row]) else BARE
            continue
        own, rest = -1, 1.0
        for at in range(start, start + count):
            own, rest = at if classes[at] == labels[row] else own, rest - probabilities[at]
        chosen = decide(probabilities[start:], thresholds[start:], count)
        has_reached = chosen >= 0 and thresholds[start + chosen] != NO_THRESHOLD
        has_threshold = own >= 0 and thresholds[own] != NO_THRESHOLD
        if labels[row] != NO_NAME and not (overrules and (has_reached or has_threshold)):
            confidences[row] = probabilities[own] if own >= 0 else max(0.0, rest)
        elif count == 1 and not has_reached and (chosen < 0 or probabilities[start] < rest):
            labels[row], kinds[row], confidences[row] = classes[start], DENIED, probabilities[start]
        elif chosen >= 0:
            labels[row], confidences[row] = classes[start + chosen], probabilities[start + chosen]
        else:
            labels[row] = NO_NAME
