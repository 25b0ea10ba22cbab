"""The retrained peers are given every label that has arrived, and no other."""

import numpy as np

from load_tests.accuracy.retraining import DAY, as_labels_grow, nightly, retrained, scores


def test_fits_follow_one_another_and_see_only_labels_that_have_arrived():
    arrivals = np.arange(5000) + np.random.default_rng(0).integers(1, 300, 5000)
    fits = list(as_labels_grow(arrivals))
    assert len(fits) >= 20 and fits[-1].served.stop == 5000
    assert [fit.served.start for fit in fits[1:]] == [fit.served.stop for fit in fits[:-1]]
    for known, served in fits:
        assert known.tolist() == np.flatnonzero(arrivals <= served.start).tolist()


def test_a_nightly_fit_has_the_latest_days_that_have_labels():
    times = np.arange(200) * DAY // 10
    known, served = list(nightly(np.arange(200) + 71, times, days=3))[-1]
    assert (served, known.tolist()) == (slice(190, 200), list(range(90, 120)))


def test_rows_before_the_first_fit_count_as_wrong():
    classes = np.arange(1000) % 4 // 3
    probabilities = retrained(
        lambda _, __, rows: np.eye(2)[classes[rows]], as_labels_grow(np.arange(1000) + 30), classes
    )
    assert scores(probabilities, classes) == {"accuracy": 95, "log loss": 0, "ROC AUC": 100, "average precision": 100}
