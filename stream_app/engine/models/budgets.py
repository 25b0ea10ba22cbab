"""Applies the `labelling` settings to each model's budget."""

import math

from stream_app.core.compiled import Array, grown
from stream_app.settings.engine import Labelling


def budgets_for(budgets: Array, models: int, settings: Labelling) -> Array:
    """`budgets` with room for `models`, under the present settings. What has been earned and spent stays."""
    known, budgets = len(budgets), grown(budgets, models)
    share, per_period, period = settings.budget
    budgets["share"], budgets["per_period"], budgets["period"] = share, per_period, period
    budgets["burst"] = math.inf if share == math.inf else min(settings.burst, per_period if period else math.inf)
    budgets["credit"] = budgets["credit"].clip(max=budgets["burst"])
    budgets["earned_until"][known:] = -1
    return budgets
