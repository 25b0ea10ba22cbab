"""Chooses which labels to request: a random audit, the most uncertain instances, and a burst after an alarm."""

import numpy as np

from stream_app.core.compiled import Array, Record, part, record, single
from stream_app.core.compiled.rng import uniform
from stream_app.core.instance_records import AUDIT, DRIFT, NOT_REQUESTED, UNCERTAIN
from stream_app.core.state.layout import (
    RecordArray,
)
from stream_app.core.steps import StepBatch, ask, numbers_of, terms_of
from stream_app.strategies.labelling.near_copies import RecentRequests, note_request, novelty_of

AUDIT_SHARE = 0.25  # of the budget: more gives a fairer estimate of quality, and teaches less
SAVED_SHARE, MOST_SAVED = 0.05, 30  # of the requests so far, held for a burst
BURST_DENSITY = 4.0  # times the usual share: higher learns a change sooner, from a narrower stretch of it
THRESHOLD_STEP = 0.03  # higher keeps closer to the budget, and picks less sharply

SAMPLER = record(
    rng_state=np.uint64,
    uncertainty_threshold=np.float64,  # a logarithm
    instances=np.float64,  # these two fade together, and give the share that a rate comes to
    earnings=np.float64,
    last_time=np.int64,
    audits_owed=np.int64,
    is_bursting=np.bool_,  # set it to spend the savings
)
SAMPLER_LAYOUT = RecordArray(
    SAMPLER, "rng_state uncertainty_threshold instances earnings last_time audits_owed is_bursting", 1
)


def new_sampler(seed: int) -> Array:
    return single(SAMPLER, rng_state=seed)


@part
def _affordable_share(sampler: Record, budget: Record, time: int) -> float:
    if budget.period == 0:
        return min(1.0, budget.share)
    if sampler.instances > 0:
        sampler.earnings = 0.999 * sampler.earnings + min(
            budget.burst, budget.per_period * (time - sampler.last_time) / budget.period
        )
    sampler.instances, sampler.last_time = 0.999 * sampler.instances + 1, time
    return min(1.0, sampler.earnings / sampler.instances)


@part
def choose(sampler: Record, recent: RecentRequests, batch: StepBatch, index: int, uncertainty: float) -> None:
    """Perhaps request the label of the instance just served. `uncertainty` runs from 0 to 1, or is NaN if unknown."""
    step = batch.steps[index]
    _choose(sampler, recent, batch, index, uncertainty)
    if step.reason != NOT_REQUESTED:
        note_request(recent, numbers_of(batch, step), terms_of(batch, step))


@part
def _choose(sampler: Record, recent: RecentRequests, batch: StepBatch, index: int, uncertainty: float) -> None:
    """An audit must be a fair sample, so it alone takes no account of near-copies."""
    step = batch.steps[index]
    budget = batch.budgets[step.model]
    share = _affordable_share(sampler, budget, step.time)
    if share >= 1:
        ask(batch, index, AUDIT)
        return
    savings = min(MOST_SAVED, SAVED_SHARE * budget.spent, budget.burst / 2 - 0.5)
    spare = budget.credit - sampler.audits_owed - (0 if sampler.is_bursting else savings)
    numbers, terms = numbers_of(batch, step), terms_of(batch, step)
    draw, audit_share = uniform(sampler), 1.0 if np.isnan(uncertainty) else AUDIT_SHARE

    if sampler.is_bursting:
        sampler.is_bursting = spare >= 1
        lot = uniform(sampler) / (BURST_DENSITY * share)
        if lot < 1 and spare >= 1 and lot < novelty_of(recent, numbers, terms) and ask(batch, index, DRIFT):
            return
    elif not np.isnan(uncertainty):
        # The threshold settles where uncertain instances use their part of the budget, and falls as credit piles up.
        margin = np.log(uncertainty + 1e-9) + 0.01 * uniform(sampler) - sampler.uncertainty_threshold
        is_uncertain = margin > 0 and margin + np.log(novelty_of(recent, numbers, terms)) > 0
        wanted = min(1.0, (1 - audit_share) * share * min(3.0, max(0.5, 0.6 + 0.2 * spare)))
        step_size = max(THRESHOLD_STEP, 1 / (2 + budget.spent)) * (0.1 - min(0.0, sampler.uncertainty_threshold))
        sampler.uncertainty_threshold += step_size * (is_uncertain - wanted) * 3
        if is_uncertain and spare >= 1 and ask(batch, index, UNCERTAIN):
            return

    # An audit that finds no credit falls on a later instance, which is as random a choice as this one.
    sampler.audits_owed = min(3, sampler.audits_owed + (draw < audit_share * share))
    if sampler.audits_owed > 0 and ask(batch, index, AUDIT):
        sampler.audits_owed -= 1
