"""Chooses which labels to request: a random audit, the most uncertain instances, and a burst after an alarm."""

import numpy as np

from stream_app.core.compiled import Record, record
from stream_app.core.compiled.rng import uniform
from stream_app.core.compiled.whole_program import part
from stream_app.core.instance_records import AUDIT, DRIFT, UNCERTAIN
from stream_app.core.steps import StepBatch, ask

AUDIT_SHARE = 0.25
SAVED_SHARE = 0.05
MOST_SAVED = 30
BURST_DENSITY = 4.0
THRESHOLD_STEP = 0.03

CHOICE = record(
    chance=np.uint64,
    doubt_limit=np.float64,  # instances with more doubt than this are uncertain; kept as a logarithm
    instances=np.float64,  # these two fade together, and give the share that a rate comes to
    earnings=np.float64,
    last_time=np.int64,
    audits_owed=np.int64,
    is_bursting=np.bool_,  # set it to spend the savings
)


@part
def _affordable_share(choice: Record, budget: Record, time: int) -> float:
    if budget.period == 0:
        return min(1.0, budget.share)
    if choice.instances > 0:
        choice.earnings = 0.999 * choice.earnings + min(
            budget.burst, budget.per_period * (time - choice.last_time) / budget.period
        )
    choice.instances, choice.last_time = 0.999 * choice.instances + 1, time
    return min(1.0, choice.earnings / choice.instances)


@part
def choose(choice: Record, batch: StepBatch, index: int, doubt: float) -> None:
    """Perhaps request the label of the instance just served. `doubt` runs from 0 to 1, or is NaN if unknown."""
    step = batch.steps[index]
    budget = batch.budgets[step.model]
    share = _affordable_share(choice, budget, step.time)
    if share >= 1:
        ask(batch, index, AUDIT)
        return
    savings = min(MOST_SAVED, SAVED_SHARE * budget.spent, budget.burst / 2 - 0.5)
    spare = budget.credit - choice.audits_owed - (0 if choice.is_bursting else savings)
    draw, audit_share = uniform(choice), 1.0 if np.isnan(doubt) else AUDIT_SHARE

    if choice.is_bursting:
        choice.is_bursting = spare >= 1
        if uniform(choice) < BURST_DENSITY * share and spare >= 1 and ask(batch, index, DRIFT):
            return
    elif not np.isnan(doubt):
        # The limit settles where uncertain instances use up their part of the budget, and yields as credit piles up.
        is_uncertain = np.log(doubt + 1e-9) + 0.01 * uniform(choice) > choice.doubt_limit
        wanted = min(1.0, (1 - audit_share) * share * min(3.0, max(0.5, 0.6 + 0.2 * spare)))
        step_size = max(THRESHOLD_STEP, 1 / (2 + budget.spent)) * (0.1 - min(0.0, choice.doubt_limit))
        choice.doubt_limit += step_size * (is_uncertain - wanted) * 3
        if is_uncertain and spare >= 1 and ask(batch, index, UNCERTAIN):
            return

    # An audit that finds no credit falls on a later instance, which is as random a choice as this one.
    choice.audits_owed = min(3, choice.audits_owed + (draw < audit_share * share))
    if choice.audits_owed > 0 and ask(batch, index, AUDIT):
        choice.audits_owed -= 1
