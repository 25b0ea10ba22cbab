from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from stream_app.core.budget import BUDGET, earn, spend
from stream_app.engine.models.budgets import budgets_for
from stream_app.settings.engine import Labelling

# Each instance's wait since the one before, and how many requests a greedy strategy then tries.
APPETITES = st.lists(st.tuples(st.integers(0, 700), st.integers(0, 9)), max_size=200)


def granted(setting, appetites):
    budgets, time = budgets_for(np.zeros(0, BUDGET), 1, Labelling(budget=setting)), 0
    for wait, tries in appetites:
        time += wait
        earn(budgets[0], time)
        yield time, sum(spend(budgets[0]) for _ in range(tries))


@given(st.floats(0, 1), APPETITES)
def test_a_share_is_never_overspent(share, appetites):
    spent = 0
    for seen, (_, count) in enumerate(granted(f"{share:.4f}", appetites), 1):
        spent += count
        assert spent <= round(share, 4) * seen + 1e-9


@given(st.integers(0, 20), APPETITES)
def test_a_rate_is_never_overspent_in_any_period(allowance, appetites):
    spent = Counter()
    for time, count in granted(f"{allowance}/second", appetites):
        spent[time // 1000] += count
    assert max(spent.values(), default=0) <= allowance


def test_a_greedy_strategy_gets_the_whole_budget():
    assert sum(count for _, count in granted("0.25", [(1, 1)] * 100)) == 25
    assert sum(count for _, count in granted("4/second", [(125, 1)] * 81)) == 40
    assert sum(count for _, count in granted("unlimited", [(1, 9)] * 10)) == 90
