"""The label budget: credit that instances or time earn, and that each request spends."""

import numpy as np

from stream_app.core.compiled import Record, inline_kernel, record
from stream_app.core.state.layout import (
    RecordArray,
)

BUDGET = record(
    share=np.float64,  # credit earned by each instance
    per_period=np.float64,  # for a rate: requests allowed in each period, else 0
    period=np.int64,  # milliseconds
    burst=np.float64,  # the most credit that can be saved up
    credit=np.float64,
    earned_until=np.int64,
    spent_in_period=np.int64,
    spent=np.int64,
)
BUDGETS_LAYOUT = RecordArray(BUDGET, "share per_period period burst credit earned_until spent_in_period spent", None)


@inline_kernel
def earn(budget: Record, time: int) -> None:
    budget.credit += budget.share
    if budget.period > 0:
        if budget.earned_until >= 0:
            budget.credit += budget.per_period * (time - budget.earned_until) / budget.period
        if time // budget.period != budget.earned_until // budget.period:
            budget.spent_in_period = 0
        budget.earned_until = time
    budget.credit = min(budget.credit, budget.burst)


@inline_kernel
def spend(budget: Record) -> bool:
    # Credit saved in one period must not push the next one over its allowance.
    if budget.credit < 1 or (budget.period > 0 and budget.spent_in_period + 1 > budget.per_period):
        return False
    budget.credit -= 1
    budget.spent_in_period += 1
    budget.spent += 1
    return True
