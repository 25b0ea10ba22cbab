"""Complement naive Bayes on terms (Rennie et al. 2003): a class scores by how ill the other classes fit."""

import math

from stream_app.compiled import Array
from stream_app.compiled.whole_program import part
from stream_app.learners.arithmetic import clear
from stream_app.learners.linear import COUNT

SMOOTHING = 0.05
BAYES_SCALE = 1.0
BAYES_POWER = 0.5
MULTI = 0.0


@part
def count_terms(tables: Array, totals: Array, terms: Array, strengths: Array, label: int) -> None:
    for at, term in enumerate(terms):
        tables[term.index, COUNT, label] += abs(strengths[at])
        totals[label] += abs(strengths[at])


@part
def score_terms(tables: Array, totals: Array, terms: Array, strengths: Array, scores: Array) -> None:
    clear(scores)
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
                if MULTI != 0:
                    scores[label] += (
                        MULTI
                        * abs(strengths[at])
                        * math.log((counts[label] / share + SMOOTHING) / (overall + SMOOTHING))
                    )
                if MULTI != 1:
                    scores[label] -= (
                        (1 - MULTI)
                        * abs(strengths[at])
                        * math.log(
                            (max(0.0, overall - counts[label]) / (1.001 - share) + SMOOTHING) / (overall + SMOOTHING)
                        )
                    )
    scale = BAYES_SCALE / (1 + known) ** BAYES_POWER
    for label in range(len(scores)):
        scores[label] *= scale
