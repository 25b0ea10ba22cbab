import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from stream_app.monitoring.pages.history import BINS_IN_ALL, MOST_BINS, History


@given(st.integers(1, 9000), st.sampled_from([1, 3, 700]), st.lists(st.integers(0, 9000), max_size=5))
def test_bins_hold_the_same_sums_however_the_stream_was_cut_and_shared(count, models, cuts):
    """Half of the events are model 0's, and the other models appear one after another."""
    history, events = History(), np.arange(count)
    owners = np.where(events % 2, events * models // count, 0)
    positions = np.zeros(count, np.int64)
    for model in np.unique(owners):
        positions[owners == model] = np.arange((owners == model).sum())
    for some in np.split(events, sorted(cuts)):
        cells = history.place(owners[some], positions[some], opens=True)
        history.add("even", cells, positions[some] % 2 == 0)
        history.add("concept", cells, positions[some] // 700)
    assert history.bins * (owners.max() + 1) <= BINS_IN_ALL
    for model in (0, owners.max()):
        stop, used = (owners == model).sum(), history.used_bins(model)
        ends = np.minimum((np.arange(used) + 1) * history.widths[model], stop)
        assert used <= history.bins and ends[-1] == stop
        assert history.sums("even", model).cumsum().tolist() == ((ends + 1) // 2).tolist()
        assert history.sums("concept", model).tolist() == ((ends - 1) // 700).tolist()


def test_a_live_history_forgets_its_oldest_bins():
    history = History(longest=2 * MOST_BINS)
    history.add("seen", history.place(np.zeros(9500, int), np.arange(500, 10_000), opens=True))
    history.add("seen", history.place(np.array([0, 1]), np.array([600, 5])))
    assert 10_000 - 2 * MOST_BINS <= history.starts[0] <= 10_000 - MOST_BINS
    assert history.sums("seen").sum() == 10_000 - history.starts[0]
    assert history.used_bins(1) == 0
