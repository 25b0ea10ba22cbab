import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from stream_app.monitoring.pages.history import BINS, History


@given(st.integers(1, 9000), st.lists(st.integers(0, 9000), max_size=5))
def test_bins_hold_the_same_sums_however_the_stream_was_cut(count, cuts):
    history, positions = History(), np.arange(count)
    for some in np.split(positions, sorted(cuts)):
        history.add("even", some, some % 2 == 0)
        history.add_concepts(some, some // 700)
    ends = history.ends()
    assert len(ends) <= BINS and ends[-1] == count
    assert history.counts("even").cumsum().tolist() == ends.tolist()
    assert history.sums("even").cumsum().tolist() == ((ends + 1) // 2).tolist()
    assert history.concepts[: len(ends)].tolist() == ((ends - 1) // 700).tolist()


def test_a_live_history_forgets_its_oldest_bins():
    history = History(start=500, widest=2)
    history.add("seen", np.arange(500, 10_000))
    history.add("seen", np.array([600]))
    assert 10_000 - 2 * BINS <= history.start <= 10_000 - BINS
    assert history.counts("seen").sum() == 10_000 - history.start
