"""Softmax regression: plain gradient steps on a point, and AdaGrad on terms, of which each is rare."""

import math

import numpy as np

from stream_app.core.compiled import Array
from stream_app.core.compiled.whole_program import part
from stream_app.strategies.adaptive.arithmetic import add_scaled, dot

WEIGHT, SQUARES, COUNT = range(3)  # a term's table has these rows, with a column for each class
TERM_ROWS = 3
TERM_RATE = 0.35
FIRST_SQUARES = 1e-4
FIELD_FLOOR = 1e-12
NEGLIGIBLE = 1e-3


@part
def weigh_terms(terms: Array, lengths: Array, strengths: Array) -> None:
    """Damps counts and gives each field unit length, so that a long body does not drown a short subject."""
    for term in terms:
        lengths[term.field] = FIELD_FLOOR
    for at, term in enumerate(terms):
        strengths[at] = 1.0 if term.value == 1 else math.copysign(math.log2(1.0 + abs(term.value)), term.value)
        lengths[term.field] += strengths[at] * strengths[at]
    for at, term in enumerate(terms):
        strengths[at] /= math.sqrt(lengths[term.field])


@part
def score_point(weights: Array, point: Array, scores: Array) -> None:
    for label in range(len(scores)):
        scores[label] = dot(weights[label], point)


@part
def add_term_scores(tables: Array, terms: Array, strengths: Array, scores: Array) -> None:
    for at, term in enumerate(terms):
        for label in range(len(scores)):
            scores[label] += strengths[at] * tables[term.index, WEIGHT, label]


@part
def step_point(weights: Array, point: Array, residuals: Array, rate: float) -> None:
    rate /= math.sqrt(dot(point, point) + len(point))
    for label in range(len(residuals)):
        if abs(residuals[label]) > NEGLIGIBLE:
            add_scaled(weights[label, : len(point)], point, np.float32(rate * residuals[label]))


@part
def step_terms(tables: Array, terms: Array, strengths: Array, residuals: Array) -> None:
    for label in range(len(residuals)):
        if abs(residuals[label]) > NEGLIGIBLE:
            for at, term in enumerate(terms):
                gradient = strengths[at] * residuals[label]
                tables[term.index, SQUARES, label] += gradient * gradient
                squares = tables[term.index, SQUARES, label] + np.float32(FIRST_SQUARES)
                tables[term.index, WEIGHT, label] += np.float32(TERM_RATE) * gradient / math.sqrt(squares)
