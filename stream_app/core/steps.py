"""What a strategy's kernel is given: joined steps in order, and the means to answer them."""

from typing import Any, NamedTuple

import numpy as np

from stream_app.core.budget import earn, spend
from stream_app.core.compiled import Array, Record, inline_kernel, kernel, record, view_kernel
from stream_app.core.decisions import decide
from stream_app.core.instance_records import NO_CLASS, NOT_REQUESTED, SHARES, keep_share
from stream_app.core.text_vectors import vector_size_in

PREDICT, LEARN = range(2)
RANKED_CLASSES = 10
MOST_INDICATORS = 2
EXPLAINED, SAMPLED = 1, 2  # flags: the effects of every prediction of a class are wanted, or those of a few

STEP = record(
    kind=np.int8,
    is_correction=np.bool_,  # LEARN: this label replaces an earlier one for the same instance
    is_new_class=np.bool_,  # LEARN: the first label of class `classes - 1`
    carried_right=np.int8,  # LEARN: 1 or 0 if the instance carried a prediction, else -1
    reason=np.int8,  # PREDICT: set by `ask`
    label=np.int32,  # LEARN: the class; classes count up from 0 in the order of their first LEARN step
    replaced=np.int32,  # LEARN: the class that a correction replaces
    classes=np.int32,  # how many classes the model knows, this step's included
    model=np.int32,
    slot=np.int32,  # the instance's place in `StepBatch.instance_records`: a handle, which must never change a result
    event=np.int32,  # the index in the batch of the event that caused this step
    sequence=np.int64,  # that event's number among all of the shard's
    position=np.int64,  # how many instances the model had seen before this step's instance
    seen=np.int64,  # how many it has seen by now, this step's included
    version=np.int64,  # how many labels it has learned, this step's included
    time=np.int64,  # now, in milliseconds; never decreases
    event_time=np.int64,  # that event's own time (see `batch.time_of`), which may lie before `time`
    numbers_at=np.int64,
    width=np.int32,
    terms_at=np.int64,
    term_count=np.int32,
    extras_at=np.int64,
    extra_count=np.int32,
    carried_confidence=np.float32,  # PREDICT: NaN unless the instance carries probabilities
    carried_class=np.int32,  # PREDICT: the carried label, or NO_CLASS if there is none or it is not learned yet
    carried_count=np.int32,  # PREDICT: how many classes `StepBatch.carried` ranks
    concept=np.int32,  # PREDICT: set by `serve`
    indicators=(np.float32, (MOST_INDICATORS,)),  # PREDICT: for the report; NaN unless the strategy sets them
)

RANKED = record(label=np.int32, probability=np.float32)

type Rows = Any  # a StepBatch or a RowLog: what holds the numbers and terms of a step or an entry


class StepBatch(NamedTuple):
    steps: Array  # STEP; each model's steps are contiguous
    numbers: Array  # float32
    terms: Array  # TERM
    instance_records: Array  # INSTANCE_RECORD by slot: on LEARN, what was served and why the label was requested
    outcomes: Array  # OUTCOME by slot
    budgets: Array  # BUDGET by model
    rankings: Array  # RANKED[step, rank]: the likeliest classes, ended early by NO_CLASS
    extras: Array  # uint16: zeros on PREDICT, and what that step leaves there comes back with each LEARN step
    carried: Array  # RANKED[step, rank]: the likeliest of the learned classes, by the carried probabilities
    thresholds: Array  # float64[model, class], as `decide` takes them; empty where none is set
    explained: Array  # uint8[model, class]: EXPLAINED and SAMPLED; empty where none is set


@view_kernel
def numbers_of(rows: Rows, row: Record) -> Array:
    return rows.numbers[row.numbers_at : row.numbers_at + row.width]


@view_kernel
def terms_of(rows: Rows, row: Record) -> Array:
    return rows.terms[row.terms_at : row.terms_at + row.term_count]


@view_kernel
def extras_of(batch: StepBatch, step: Record) -> Array:
    return batch.extras[step.extras_at : step.extras_at + step.extra_count - vector_size_in(step.extra_count)]


@view_kernel
def text_vector_of(batch: StepBatch, step: Record) -> Array:
    """Empty unless the instance has free text."""
    end = step.extras_at + step.extra_count
    return batch.extras[end - vector_size_in(step.extra_count) : end]


@inline_kernel
def insert_ranked(ranking: Array, size: int, label: int, probability: Any) -> int:
    """A step of insertion sort; of equals, the one seen first wins. Returns the new size."""
    at = size
    while at > 0 and ranking[at - 1].probability < probability:
        if at < RANKED_CLASSES:
            ranking[at] = ranking[at - 1]
        at -= 1
    if at < RANKED_CLASSES:
        ranking[at].label, ranking[at].probability = label, probability
    return min(size + 1, RANKED_CLASSES)


@kernel
def _rank(probabilities: Array, classes: int, ranking: Array) -> None:
    size = 0
    for label in range(classes):
        size = insert_ranked(ranking, size, label, np.float32(probabilities[label]))
    if size < RANKED_CLASSES:
        ranking[size].label = NO_CLASS


@kernel
def _keep_runners_up(ranking: Array, instance: Record) -> None:
    at = instance.carried_shares
    for ranked in ranking:
        if at == SHARES or ranked.label == NO_CLASS:
            break
        if ranked.label != instance.served:
            keep_share(instance, at, ranked.label, ranked.probability)
            at += 1


@inline_kernel
def serve(batch: StepBatch, index: int, probabilities: Array, classes: int, concept: int) -> None:
    """Answer PREDICT step `index`, once, with the first `classes` probabilities. No classes is a null prediction."""
    step, ranking = batch.steps[index], batch.rankings[index]
    _rank(probabilities, classes, ranking)
    step.concept = concept
    instance = batch.instance_records[step.slot]
    instance.served = ranking[0].label
    if len(batch.thresholds) > 0:
        instance.served = decide(probabilities, batch.thresholds[step.model], classes)
    instance.confidence = probabilities[instance.served] if instance.served != NO_CLASS else 0.0
    _keep_runners_up(ranking, instance)
    earn(batch.budgets[step.model], step.time)


@inline_kernel
def ask_about(batch: StepBatch, index: int, slot: int, reason: int) -> bool:
    """At step `index`, claim a request for an instance. False if it waits no more, was requested, or is over budget."""
    step = batch.steps[index]
    instance, outcome = batch.instance_records[slot], batch.outcomes[slot]
    if instance.reason != NOT_REQUESTED or outcome.closed_at <= step.sequence or outcome.is_erased:
        return False
    if not spend(batch.budgets[step.model]):
        return False
    instance.reason = reason
    return True


@inline_kernel
def ask(batch: StepBatch, index: int, reason: int) -> bool:
    """Request the label of the instance that step `index` has just served, if the budget allows."""
    step = batch.steps[index]
    granted = ask_about(batch, index, step.slot, reason)
    if granted:
        step.reason = reason
    return granted
