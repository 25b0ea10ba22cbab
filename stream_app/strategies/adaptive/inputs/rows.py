"""An instance as members read it."""

import math
from typing import NamedTuple

from stream_app.core.compiled import Array, part, view_kernel
from stream_app.strategies.adaptive.inputs.quantising import dequantise, quantise

LEAST_NORM = 1e-12


class Row(NamedTuple):
    quantised: Array  # int8 by feature
    vector: Array  # the same as float32, in standard deviations
    terms: Array  # TERM
    term_values: Array  # float32 by term: sublinear counts, at unit length in each field
    slots: Array  # by term: where members keep its weights, or NO_SLOT
    numbers: Array  # by column, as they came
    text_vector: Array  # packed. Only the instance of the present step can have one.


class RowBuffers(NamedTuple):
    """Room for one `Row`."""

    quantised: Array
    vector: Array  # long enough for trend features too
    term_values: Array
    norms: Array  # by field
    slots: Array
    no_text_vector: Array


@part
def _normalise_terms(terms: Array, norms: Array, values: Array) -> None:
    """Each field has its own norm, so that a long body does not outweigh a short subject."""
    for term in terms:
        norms[term.field] = LEAST_NORM
    for at, term in enumerate(terms):
        values[at] = 1.0 if term.value == 1 else math.copysign(math.log2(1.0 + abs(term.value)), term.value)
        norms[term.field] += values[at] * values[at]
    for at, term in enumerate(terms):
        values[at] /= math.sqrt(norms[term.field])


@part
def _fill(
    features: Array, feature_of_term: Array, slot_of_term: Array, numbers: Array, terms: Array, buffers: RowBuffers
) -> None:
    quantise(features, feature_of_term, numbers, terms, buffers.quantised)
    dequantise(buffers.quantised, buffers.vector[: len(features)])
    _normalise_terms(terms, buffers.norms, buffers.term_values)
    for at, term in enumerate(terms):
        buffers.slots[at] = slot_of_term[term.index]


@view_kernel
def row_of(
    features: Array,
    feature_of_term: Array,
    slot_of_term: Array,
    numbers: Array,
    terms: Array,
    text_vector: Array,
    buffers: RowBuffers,
) -> Row:
    """It is good until `buffers` are used again."""
    _fill(features, feature_of_term, slot_of_term, numbers, terms, buffers)
    width, count = len(features), len(terms)
    return Row(
        buffers.quantised[:width],
        buffers.vector[:width],
        terms,
        buffers.term_values[:count],
        buffers.slots[:count],
        numbers,
        text_vector,
    )
