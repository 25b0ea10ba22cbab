"""Complement naive Bayes on terms (Rennie et al., 2003): a class scores by how badly the other classes fit.

Counts never fade, so it runs in concepts only.
"""

import math
from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array, Record, grown, part
from stream_app.core.compiled.arrays import resized, with_blank_row
from stream_app.core.rows import NUMBER
from stream_app.core.state.layout import Values, stored
from stream_app.strategies.adaptive.arithmetic import fast_log
from stream_app.strategies.adaptive.inputs.term_slots import NO_SLOT
from stream_app.strategies.adaptive.member import Prior, Priors, Query, Sizes, Update

SMOOTHING = np.float32(0.03)  # a pseudo-count: lower trusts a term that was seen once


@stored(counts=Values(np.float32, "ensemble", None, None), totals=Values(np.float32, "ensemble", None))
class ComplementBayes(NamedTuple):
    counts: Array  # [ensemble, term slot, class]
    totals: Array  # [ensemble, class]

    @staticmethod
    def priors() -> Priors:
        return Priors(concept=Prior(1.2, 0.3))

    @classmethod
    def create(cls) -> ComplementBayes:
        return cls(np.zeros((0, 0, 0), np.float32), np.zeros((0, 0), np.float32))

    def reserved(self, sizes: Sizes) -> ComplementBayes:
        counts = grown(self.counts, 0, 0, sizes.classes)
        counts = resized(counts, len(counts), max(sizes.term_slots, counts.shape[1]))
        return ComplementBayes(counts, grown(self.totals, 0, sizes.classes))

    def with_new_ensemble(self, ensemble: int, rng: Record) -> ComplementBayes:
        return ComplementBayes(*(with_blank_row(array, ensemble) for array in self))

    def keeping_slots(self, kept: Array) -> ComplementBayes:
        return ComplementBayes(self.counts.take(kept, axis=1), self.totals)

    @part
    def predict_logits(self, query: Query, logits: Array) -> None:
        totals, values = self.totals[query.ensemble], query.row.term_values
        if len(values) == 0:
            return
        everything, known = np.float32(2e-3), 0.0
        for label in range(len(logits)):
            everything += totals[label]
        for at, slot in enumerate(query.row.slots):
            if query.row.terms[at].kind == NUMBER:
                continue
            counts, overall, value = self.counts[query.ensemble, slot], np.float32(0), abs(values[at])
            for label in range(len(logits)):
                overall += counts[label]
            if overall > 0:
                known += value
                for label in range(len(logits)):
                    # Smoothed towards the overall rate: a term says nothing of a class that has had few labels.
                    share = (totals[label] + np.float32(1e-3)) / everything
                    others = max(np.float32(0), overall - counts[label]) / (np.float32(1.001) - share)
                    logits[label] -= value * fast_log((others + SMOOTHING) / (overall + SMOOTHING))
        # Terms are far from independent, so many of them prove less than their sum.
        scale = 1 / math.sqrt(1 + known)
        for label in range(len(logits)):
            logits[label] *= scale

    @part
    def learn(self, update: Update) -> None:
        for at, slot in enumerate(update.row.slots):
            if update.row.terms[at].kind == NUMBER:
                continue  # its size is no count
            if slot != NO_SLOT:
                self.counts[update.ensemble, slot, update.label] += abs(update.row.term_values[at])
            self.totals[update.ensemble, update.label] += abs(update.row.term_values[at])
