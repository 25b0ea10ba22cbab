"""A network with one hidden layer, trained by SGD with replay. Unit 0 is always 1, and gives each class its bias.

Hard-tanh units learn steps and smooth borders quickly. ReLU units learn products and distances.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from stream_app.core.compiled import Array, Record, fast_kernel, grown, part
from stream_app.core.compiled.arrays import resized, with_blank_row
from stream_app.core.compiled.rng import uniform
from stream_app.core.compiled.simd import load, plus_scaled, store
from stream_app.core.erasure import Erasure
from stream_app.core.state.layout import NOT_STORED, Values, stored
from stream_app.strategies.adaptive.arithmetic import NEGLIGIBLE, add_scaled, clear, dot, linear_logits, to_residuals
from stream_app.strategies.adaptive.inputs.quantising import dequantise
from stream_app.strategies.adaptive.member import GENERALIST, Prior, Priors, Query, Sizes, Update
from stream_app.strategies.adaptive.replay import (
    REPLAY_ROWS,
    SLOWING_LABELS,
    YOUNG_LABELS,
    affordable_replays,
    extra_replays,
    newest_row,
    sample_row,
)

UNITS = 32  # four vector registers. More learn finer rules, at a cost in proportion.
TANH_UNITS = 20
LOWEST = np.array([1] + [-1] * TANH_UNITS + [0] * (UNITS - TANH_UNITS - 1), np.float32)
HIGHEST = np.array([1] + [1] * TANH_UNITS + [50] * (UNITS - TANH_UNITS - 1), np.float32)
LABEL_NOISE = 0.1  # the assumed share of wrong labels: higher resists them, and learns a real surprise more slowly
HIDDEN_RATE = OUTPUT_RATE = 2.0  # higher follows a change sooner, and settles less
GRADIENT_DAMPING = 0.2  # how much a large gradient shortens the step: higher is more stable, and slower
YOUNG_REPLAYS, CONCEPT_REPLAYS = 3, 2  # rows replayed for each label: CPU for accuracy from few labels
WEIGHT_DECAY = 0.15  # over one replay buffer of labels: higher overfits it less, and underfits fine rules
DECAY_EVERY = 32  # labels, as a decay touches every weight

_LAYERS = np.zeros((2, UNITS), np.float32)


@stored(
    hidden_weights=Values(np.float32, "ensemble", "feature", UNITS),
    output_weights=Values(np.float32, "ensemble", None, UNITS),
    layers=NOT_STORED,
)
class Network(NamedTuple):
    hidden_weights: Array  # [ensemble, feature, unit]
    output_weights: Array  # [ensemble, class, unit]
    layers: Array  # workspace: the hidden units, and their gradient

    @staticmethod
    def priors() -> Priors:
        return Priors(generalist=Prior(0.25, 0.06), concept=Prior(0.1, 0.06))

    @classmethod
    def create(cls) -> Network:
        return cls(np.zeros((0, 0, UNITS), np.float32), np.zeros((0, 0, UNITS), np.float32), _LAYERS)

    def reserved(self, sizes: Sizes) -> Network:
        hidden_weights = resized(self.hidden_weights, len(self.hidden_weights), sizes.features)
        return Network(hidden_weights, grown(self.output_weights, 0, sizes.classes), _LAYERS)

    def with_new_ensemble(self, ensemble: int, rng: Record) -> Network:
        hidden_weights = with_blank_row(self.hidden_weights, ensemble)
        _randomise(hidden_weights[ensemble], 0, rng)
        return Network(hidden_weights, with_blank_row(self.output_weights, ensemble), _LAYERS)

    def follow_scaler(self, rescalings: Array, known_features: int, rngs: Any) -> None:
        """A rescaled feature's weights are left to catch up: correcting them gained nothing."""
        if known_features < len(rescalings):
            for weights, rng in zip(self.hidden_weights, rngs, strict=True):
                _randomise(weights, known_features, rng)

    def erased(self, erasure: Erasure) -> Network:
        self.hidden_weights[:, erasure.features] = 0
        return self

    @part
    def predict_logits(self, query: Query, logits: Array) -> None:
        if len(query.row.vector) > 1:
            hidden_weights, output_weights = self.hidden_weights[query.ensemble], self.output_weights[query.ensemble]
            forward(hidden_weights, output_weights, query.row.vector, self.layers[0], logits)

    @part
    def learn(self, update: Update) -> None:
        hidden_weights, output_weights = self.hidden_weights[update.ensemble], self.output_weights[update.ensemble]
        if len(hidden_weights) == 1:
            return
        replay, learned = update.replay, update.replay.progress.learned
        vector, logits = update.scratch.replayed.vector[: len(hidden_weights)], update.scratch.scores[: update.classes]
        turns, at = 1 + extra_replays(update.classes, learned), newest_row(replay.progress)
        if update.ensemble != GENERALIST:
            turns = 1 + CONCEPT_REPLAYS * (2 if learned < REPLAY_ROWS else 1)
        most = 1 + affordable_replays(UNITS * (len(vector) + len(logits)))
        turns = min(most, turns)
        for _ in range(min(most, turns + YOUNG_REPLAYS * (learned < YOUNG_LABELS))):
            dequantise(replay.quantised[at], vector)
            forward(hidden_weights, output_weights, vector, self.layers[0], logits)
            add_scaled(logits, replay.log_priors, np.float32(1))
            backward(hidden_weights, output_weights, vector, int(replay.labels[at]), update.rate, self.layers, logits)
            at = sample_row(replay.progress, REPLAY_ROWS)
        if learned % DECAY_EVERY == 0:
            decay = DECAY_EVERY * WEIGHT_DECAY * update.rate * turns / min(learned + SLOWING_LABELS, REPLAY_ROWS)
            _decay(hidden_weights, np.float32(1 - decay))
            _decay(output_weights[: update.classes], np.float32(1 - decay))


@fast_kernel
def _randomise(hidden_weights: Array, first_feature: int, rng: Record) -> None:
    """LeCun's uniform initialisation."""
    reach = math.sqrt(3 / len(hidden_weights))
    for feature in range(first_feature, len(hidden_weights)):
        for unit in range(hidden_weights.shape[1]):
            hidden_weights[feature, unit] = reach * (2 * uniform(rng) - 1)


@part
def _decay(weights: Array, factor: np.float32) -> None:
    """The tiny addition keeps unused weights from becoming denormal."""
    for row in range(len(weights)):
        for unit in range(weights.shape[1]):
            weights[row, unit] = factor * weights[row, unit] + np.float32(1e-12)


@part
def forward(hidden_weights: Array, output_weights: Array, vector: Array, units: Array, logits: Array) -> None:
    clear(units)
    total = load(units, UNITS)
    for feature in range(len(vector)):
        total = plus_scaled(total, load(hidden_weights[feature], UNITS), vector[feature])
    store(total, units)
    for unit in range(UNITS):
        units[unit] = min(max(units[unit], LOWEST[unit]), HIGHEST[unit])
    linear_logits(output_weights, units, logits)


@part
def backward(
    hidden_weights: Array, output_weights: Array, vector: Array, label: int, rate: float, layers: Array, logits: Array
) -> None:
    """One step of backpropagation, from what `forward` left in `layers[0]` and `logits`."""
    units, hidden_gradient, residuals = layers[0], layers[1], logits
    to_residuals(residuals, label)
    if residuals[label] < 10 * NEGLIGIBLE:
        return
    # A label that the network finds very unlikely is more often noise than news.
    likelihood = 1 - residuals[label] + 0.003
    rate *= likelihood / (likelihood + LABEL_NOISE / len(residuals))
    clear(hidden_gradient)
    output_rate = np.float32(rate * OUTPUT_RATE / (dot(units, units) + len(units) / 2))
    gradient, hidden = load(hidden_gradient, UNITS), load(units, UNITS)
    for other in range(len(residuals)):
        if abs(residuals[other]) > NEGLIGIBLE:
            weights = load(output_weights[other], UNITS)
            gradient = plus_scaled(gradient, weights, residuals[other])
            store(plus_scaled(weights, hidden, output_rate * residuals[other]), output_weights[other])
    store(gradient, hidden_gradient)
    # A step shrinks as the weights grow, so that no run of labels can make them explode.
    damping = 4 + GRADIENT_DAMPING * dot(hidden_gradient, hidden_gradient)
    hidden_rate = np.float32(rate * HIDDEN_RATE / math.sqrt(dot(vector, vector) + len(vector)) / damping)
    for unit in range(UNITS):
        is_linear = (LOWEST[unit] < units[unit]) & (units[unit] < HIGHEST[unit])
        hidden_gradient[unit] = hidden_gradient[unit] * hidden_rate if is_linear else np.float32(0)
    gradient = load(hidden_gradient, UNITS)
    for feature in range(len(vector)):
        store(plus_scaled(load(hidden_weights[feature], UNITS), gradient, vector[feature]), hidden_weights[feature])
