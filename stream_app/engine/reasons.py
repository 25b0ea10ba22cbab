"""Names the effects that a strategy reports: as a prediction's reasons, and as what matters to a model."""

from collections import Counter

import numpy as np

from stream_app.core.compiled import Array, grown
from stream_app.core.steps import EXPLAINED, SAMPLED
from stream_app.core.strategy import Effects
from stream_app.engine.outputs import Message
from stream_app.events.features.names import field_of
from stream_app.events.features.schema import Schema
from stream_app.settings.topology import Topology

MOST_REASONS = 3
FADING = 0.99  # for each sample: importances rest on about the last hundred


def by_field(effects: Effects, schema: Schema) -> Counter[str]:
    totals: Counter[str] = Counter()
    for feature, effect in effects.effects:
        totals[field_of(schema, feature)] += effect  # type: ignore[assignment]
    return totals


def reasons_of(effects: Counter[str]) -> list[Message]:
    """Only what speaks for the class is a reason for it."""
    rounded = ((field, round(effect, 2)) for field, effect in effects.most_common(MOST_REASONS))
    return [{"feature": field, "effect": effect} for field, effect in rounded if effect > 0]


class Explainer:
    """Knows which predictions need their effects. Importances are not stored, and change no output."""

    def __init__(self, topology: Topology) -> None:
        aliases = topology.messages.class_aliases
        self.classes = {aliases.get(name, name) for name in topology.decision.explain}
        self.measures_importances = False
        self._by_code: Array = np.zeros(0, np.uint8)
        self._coded = 0
        self._wanted: Array = np.zeros((0, 0), np.uint8)
        self._importances: dict[int, tuple[float, dict[str, float]]] = {}

    def wanted(self, models: Array, class_codes: Array, names: list[str]) -> Array:
        """`StepBatch.explained`, up to date for these models."""
        if not self.classes and not self.measures_importances:
            return self._wanted
        known, self._coded, self._by_code = self._coded, len(names), grown(self._by_code, max(1, len(names)))
        self._by_code[known : len(names)] = [EXPLAINED * (name in self.classes) for name in names[known:]]
        if self._wanted.shape != class_codes.shape:
            self._wanted = np.zeros(class_codes.shape, np.uint8)
        self._wanted[models] = self._by_code[class_codes[models]] | SAMPLED * self.measures_importances
        return self._wanted

    def rows_to_explain(self, served: Array) -> list[int]:
        """By the codes of the served classes, after `wanted`."""
        return np.flatnonzero((served >= 0) & (self._by_code[served] == EXPLAINED)).tolist()

    def add_sample(self, model: int, effects: Counter[str]) -> None:
        weight, totals = self._importances.get(model, (0.0, {}))
        faded = {field: FADING * totals.get(field, 0) + abs(effects[field]) for field in {**totals, **effects}}
        self._importances[model] = FADING * weight + 1, faded

    def importances(self, model: int) -> dict[str, float]:
        weight, totals = self._importances.get(model, (0.0, {}))
        return {field: round(total / weight, 4) for field, total in Counter(totals).most_common()}
