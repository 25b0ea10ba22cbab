"""Complement naive Bayes on terms (Rennie et al. 2003): a class scores by how ill the other classes fit."""

import math

from stream_app.core.compiled import Array
from stream_app.core.compiled.whole_program import part
from stream_app.strategies.adaptive.members.linear import COUNT

SMOOTHING = 0.03


@part
def count_terms(tables: Array, totals: Array, terms: Array, strengths: Array, label: int) -> None:
    for at, term in enumerate(terms):
        tables[term.index, COUNT, label] += abs(strengths[at])
        totals[label] += abs(strengths[at])


@part
def score_terms(tables: Array, totals: Array, terms: Array, strengths: Array, scores: Array) -> None:
    everything = known = 0.0
    for label in range(len(scores)):
        everything += totals[label]
    for at, term in enumerate(terms):
        counts, overall = tables[term.index, COUNT], 0.0
        for label in range(len(scores)):
            overall += counts[label]
        if overall > 0:
            known += abs(strengths[at])
            for label in range(len(scores)):
                # Smoothing towards the overall rate: a term says nothing of a class that has had no chance to show it.
                share = (totals[label] + 1e-3) / (everything + 2e-3)
                others = max(0.0, overall - counts[label]) / (1.001 - share)
                scores[label] -= abs(strengths[at]) * math.log((others + SMOOTHING) / (overall + SMOOTHING))
    # Terms are far from independent, so many of them prove less than their sum.
    scale = 1 / math.sqrt(1 + known)
    for label in range(len(scores)):
        scores[label] *= scale
