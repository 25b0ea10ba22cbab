"""Spends the label budget on an even sample, for strategies that prefer no instance to another."""

from stream_app.core.compiled import inline_kernel
from stream_app.core.instance_records import TRAINING
from stream_app.core.steps import StepBatch, ask

GOLDEN_RATIO = 0.6180339887498949


@inline_kernel
def ask_evenly(batch: StepBatch, index: int) -> bool:
    """Request the label of the instance just served, if it is its turn.

    Taking exactly every tenth could fall in step with a periodic stream and never see some classes. So each
    request waits for a further, irregular fraction of a credit.
    """
    budget = batch.budgets[batch.steps[index].model]
    if budget.credit < 1:
        return False
    margin = max(0.0, (budget.spent * GOLDEN_RATIO) % 1 - budget.share)
    return budget.credit >= min(1 + margin, budget.burst) and ask(batch, index, TRAINING)
