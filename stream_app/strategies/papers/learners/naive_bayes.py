"""Naive Bayes over numbers and terms.

A number is Gaussian within each class, or Bernoulli while its column has shown only two values. Terms are
multinomial within each field, which for a category is the usual table of counts. What is missing, or was never
seen with a label, says nothing. `smoothing` is a pseudo-count: of each value and term, and of the column's overall
variance in each class's own.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from stream_app.core.compiled import Array, Record, grown, inline_kernel, kernel, record
from stream_app.core.erasure import Erasure
from stream_app.core.instance_records import NO_CLASS
from stream_app.core.rows import WORD, Shape
from stream_app.core.state.layout import (
    NOT_STORED,
    RecordArray,
    Values,
    dump,
    load,
    stored,
)
from stream_app.core.state.packing import Tree
from stream_app.core.steps import Rows, numbers_of, terms_of

MOMENTS = record(count=np.float64, mean=np.float64, squares=np.float64)
COLUMN = record(
    variance=np.float64,
    count=np.float64,
    mean=np.float64,
    squares=np.float64,
    first=np.float32,
    second=np.float32,  # the first value that differed from `first`
    has_many_values=np.bool_,
)

# One wild value would swamp a variance for good, so it is learned as if it lay this many deviations out.
MAX_DEVIATIONS = 8.0
MIN_VALUES_TO_CLIP = 10


@stored(
    smoothing=NOT_STORED,
    class_counts=Values(np.float64, None),
    columns=RecordArray(COLUMN, "variance count mean squares first second has_many_values", None),
    moments=RecordArray(MOMENTS, "count mean squares", None, None),
    term_counts=Values(np.float64, None, None),
    field_totals=Values(np.float64, None, None),
    vocabularies=Values(np.float64, None),
)
class NaiveBayes(NamedTuple):
    smoothing: float
    class_counts: Array
    columns: Array  # COLUMN, over all classes
    moments: Array  # MOMENTS[class, column]
    term_counts: Array  # [term, class]
    field_totals: Array  # [field, class]
    vocabularies: Array  # how many different terms each field has shown

    @classmethod
    def create(cls, smoothing: float) -> Self:
        table = np.zeros((0, 0))
        return cls(smoothing, np.zeros(0), np.zeros(0, COLUMN), np.zeros((0, 0), MOMENTS), table, table, np.zeros(0))

    def reserved(self, shape: Shape) -> Self:
        return self._replace(
            class_counts=grown(self.class_counts, shape.classes),
            columns=grown(self.columns, shape.columns),
            moments=grown(self.moments, shape.classes, shape.columns),
            term_counts=grown(self.term_counts, shape.terms, shape.classes),
            field_totals=grown(self.field_totals, shape.fields, shape.classes),
            vocabularies=grown(self.vocabularies, shape.fields),
        )

    def trimmed(self) -> Self:
        terms, classes = (np.flatnonzero(it).max(initial=-1) + 1 for it in (self.term_counts.any(1), self.class_counts))
        return self._replace(term_counts=self.term_counts[:terms, :classes].copy())

    def erased(self, erasure: Erasure) -> Self:
        self.term_counts[erasure.terms[erasure.terms < len(self.term_counts)]] = 0
        return self

    def state(self) -> Tree:
        return dump(self)

    def restored(self, state: Tree) -> Self:
        return load(state, self)

    def predict(self, rows: Rows, row: Record, classes: int, probabilities: Array) -> int:
        return _predict(self, numbers_of(rows, row), terms_of(rows, row), probabilities[:classes])

    def learn(self, rows: Rows, row: Record, label: int) -> None:
        self.class_counts[label] += 1
        _learn_numbers(self.columns, self.moments[label], numbers_of(rows, row))
        if row.term_count > 0:
            _learn_terms(self, terms_of(rows, row), label)


@inline_kernel
def likeliest(model: NaiveBayes, numbers: Array, terms: Array, scores: Array) -> int:
    """Fill `scores` with each class's log-likelihood, up to a constant, and return the best class."""
    for label in range(len(scores)):
        count = model.class_counts[label]
        scores[label] = -np.inf
        if count > 0:
            scores[label] = _score_numbers(model.columns, model.moments[label], numbers, count, model.smoothing)
    if len(terms) > 0:
        _score_terms(model, terms, scores)
    best, best_score = NO_CLASS, -np.inf
    for label in range(len(scores)):
        if scores[label] > best_score:
            best, best_score = label, scores[label]
    return best


@inline_kernel
def _predict(model: NaiveBayes, numbers: Array, terms: Array, probabilities: Array) -> int:
    best = likeliest(model, numbers, terms, probabilities)
    if best != NO_CLASS:
        top, total = probabilities[best], 0.0
        for label in range(len(probabilities)):
            probabilities[label] = 1.0 if label == best else math.exp(probabilities[label] - top)
            total += probabilities[label]
        for label in range(len(probabilities)):
            probabilities[label] /= total
    return best


@inline_kernel
def _is_one_of_two(column: Record, value: float) -> bool:
    return not column.has_many_values and value in (column.first, column.second)


@kernel
def _score_numbers(columns: Array, moments: Array, numbers: Array, prior: float, smoothing: float) -> float:
    # Logarithms are dear, so the factors are multiplied up, as squares, and one is taken of their product.
    twice_score, product = 0.0, prior * prior
    for at in range(min(len(numbers), len(columns), len(moments))):
        value, column, own = numbers[at], columns[at], moments[at]
        if math.isnan(value) or column.variance == 0:
            continue
        if _is_one_of_two(column, value):
            away = abs((own.mean - value) / (np.float64(column.second) - column.first))
            share = (own.count * max(0.0, 1 - away) + smoothing) / (own.count + 2 * smoothing)
            product *= share * share
        else:
            precision = (own.count + smoothing) / (own.squares + smoothing * column.variance)
            distance = value - (own.mean if own.count > 0 else column.mean)
            twice_score -= distance * distance * precision
            product *= precision
        if not 1e-100 < product < 1e100:
            twice_score += math.log(product)
            product = 1.0
    return 0.5 * (twice_score + math.log(product))


@inline_kernel
def _weight(term: Record) -> float:
    """A bag's values may have any sign and unit, so only a word counts more than once."""
    return np.float64(term.value) if term.kind == WORD else np.float64(term.value != 0)


@inline_kernel
def _is_known(model: NaiveBayes, index: int) -> bool:
    if index < len(model.term_counts):
        for count in model.term_counts[index]:
            if count > 0:
                return True
    return False


@kernel
def _score_terms(model: NaiveBayes, terms: Array, scores: Array) -> None:
    smoothing, field_weight = model.smoothing, 0.0
    for at in range(len(terms)):
        term = terms[at]
        if _is_known(model, term.index) and term.field < len(model.vocabularies) and model.vocabularies[term.field] > 0:
            weight = _weight(term)
            field_weight += weight
            for label in range(len(scores)):
                count = model.term_counts[term.index, label]
                if count > 0:
                    scores[label] += weight * math.log(1 + count / smoothing)
        if field_weight > 0 and (at + 1 == len(terms) or terms[at + 1].field != term.field):
            unseen = smoothing * model.vocabularies[term.field]
            for label in range(len(scores)):
                scores[label] -= field_weight * math.log(model.field_totals[term.field, label] + unseen)
            field_weight = 0.0


@inline_kernel
def _add(moments: Record, value: float) -> None:
    moments.count += 1
    distance = value - moments.mean
    moments.mean += distance / moments.count
    moments.squares += distance * (value - moments.mean)


@kernel
def _learn_numbers(columns: Array, moments: Array, numbers: Array) -> None:
    for at in range(len(numbers)):
        value, column = np.float64(numbers[at]), columns[at]
        if math.isnan(value):
            continue
        if column.count == 0:
            column.first = column.second = value
        elif column.variance == 0:
            column.second = value
        elif not _is_one_of_two(column, value):
            column.has_many_values = True
            distance = value - column.mean
            if distance * distance > MAX_DEVIATIONS**2 * column.variance and column.count >= MIN_VALUES_TO_CLIP:
                value = column.mean + math.copysign(MAX_DEVIATIONS * math.sqrt(column.variance), distance)
        _add(column, value)
        _add(moments[at], value)
        column.variance = column.squares / column.count


@kernel
def _learn_terms(model: NaiveBayes, terms: Array, label: int) -> None:
    for term in terms:
        weight = _weight(term)
        if weight > 0:
            if not _is_known(model, term.index):
                model.vocabularies[term.field] += 1
            model.term_counts[term.index, label] += weight
            model.field_totals[term.field, label] += weight
