"""Softmax regression: normalised gradient steps on the features, and AdaGrad on the terms, of which each is rare."""

import math
from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array, Record, grown, part
from stream_app.core.compiled.arrays import resized, with_blank_row
from stream_app.core.erasure import Erasure
from stream_app.core.rows import WORD
from stream_app.core.state.layout import Values, stored
from stream_app.strategies.adaptive.arithmetic import NEGLIGIBLE, add_scaled, linear_logits, linear_step, to_residuals
from stream_app.strategies.adaptive.examples import KEPT_IN_FULL, oldest_in_full, recall
from stream_app.strategies.adaptive.inputs.quantising import dequantise
from stream_app.strategies.adaptive.inputs.rows import Row
from stream_app.strategies.adaptive.inputs.term_slots import NO_SLOT
from stream_app.strategies.adaptive.member import GENERALIST, Prior, Priors, Query, Sizes, Update
from stream_app.strategies.adaptive.replay import REPLAY_ROWS, affordable_replays, extra_replays, sample_row

WEIGHT, SQUARES = range(2)  # side by side, so that a term costs one cache miss
TERM_RATE, WORD_RATE = 0.35, 0.5  # higher learns a rare term from fewer labels, and overfits it more
FIRST_SQUARES = 1e-4  # AdaGrad's epsilon: keeps a tiny first gradient from making a full step


@stored(
    weights=Values(np.float32, "ensemble", None, "feature"),
    term_weights=Values(np.float32, "ensemble", None, 2, None),
)
class Linear(NamedTuple):
    weights: Array  # [ensemble, class, feature]
    term_weights: Array  # [ensemble, term slot, WEIGHT or SQUARES, class]

    @staticmethod
    def priors() -> Priors:
        return Priors(generalist=Prior(0.25, 0.06), concept=Prior(0.1, 0.06))

    @classmethod
    def create(cls) -> Linear:
        return cls(np.zeros((0, 0, 0), np.float32), np.zeros((0, 0, 2, 0), np.float32))

    def reserved(self, sizes: Sizes) -> Linear:
        weights = grown(self.weights, 0, sizes.classes)
        term_weights = grown(self.term_weights, 0, 0, 0, sizes.classes)
        term_weights = resized(term_weights, len(weights), max(sizes.term_slots, term_weights.shape[1]))
        return Linear(resized(weights, *weights.shape[:2], sizes.features), term_weights)

    def with_new_ensemble(self, ensemble: int, rng: Record) -> Linear:
        return Linear(*(with_blank_row(array, ensemble) for array in self))

    def keeping_slots(self, kept: Array) -> Linear:
        return Linear(self.weights, self.term_weights.take(kept, axis=1))

    def erased(self, erasure: Erasure) -> Linear:
        self.weights[:, :, erasure.features] = 0
        return self

    @part
    def predict_logits(self, query: Query, logits: Array) -> None:
        _logits(self.weights[query.ensemble], self.term_weights[query.ensemble], query.row, logits)

    @part
    def learn(self, update: Update) -> None:
        weights, term_weights = self.weights[update.ensemble], self.term_weights[update.ensemble]
        row, replay, spare = update.row, update.replay, update.scratch.replayed
        label, has_terms, residuals = update.label, len(row.terms) > 0, update.scratch.scores[: update.classes]
        is_generalist = update.ensemble == GENERALIST
        replays = 1 if has_terms else is_generalist * (1 + extra_replays(update.classes, replay.progress.learned))
        for turn in range(1 + min(replays, affordable_replays(update.classes * len(row.vector)))):
            if turn > 0:
                # The replay buffer holds no terms, so a row with some can come only from the examples kept in full.
                at = sample_row(replay.progress, KEPT_IN_FULL if has_terms else REPLAY_ROWS)
                label = int(replay.labels[at])
                if not has_terms:
                    row = Row(replay.quantised[at], spare.vector[: len(row.vector)], *row[2:])
                    dequantise(row.quantised, row.vector)
                elif replay.numbers[at] >= oldest_in_full(update.examples):
                    row = recall(update.examples, replay.numbers[at], spare)
                else:
                    return
            _logits(weights, term_weights, row, residuals)
            add_scaled(residuals, replay.log_priors, np.float32(1))
            to_residuals(residuals, label)
            linear_step(weights, row.vector, residuals, update.rate)
            _adagrad_step(term_weights, row, residuals)


@part
def _logits(weights: Array, term_weights: Array, row: Row, logits: Array) -> None:
    linear_logits(weights, row.vector, logits)
    for at, slot in enumerate(row.slots):
        for label in range(len(logits)):
            logits[label] += row.term_values[at] * term_weights[slot, WEIGHT, label]


@part
def _adagrad_step(term_weights: Array, row: Row, residuals: Array) -> None:
    for label in range(len(residuals)):
        if abs(residuals[label]) > NEGLIGIBLE:
            for at, slot in enumerate(row.slots):
                gradient = row.term_values[at] * residuals[label] if slot != NO_SLOT else np.float32(0)
                term_weights[slot, SQUARES, label] += gradient * gradient
                squares = term_weights[slot, SQUARES, label] + np.float32(FIRST_SQUARES)
                rate = np.float32(WORD_RATE if row.terms[at].kind == WORD else TERM_RATE)
                term_weights[slot, WEIGHT, label] += rate * gradient / math.sqrt(squares)
