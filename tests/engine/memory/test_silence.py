"""One-sided feedback as a whole: chargebacks come soon, and a good payment is never heard of again."""

import numpy as np
import pytest

from stream_app import Reprise
from stream_app.backtest import backtest
from stream_app.errors import SettingsError
from stream_app.settings.loading import load_topology

POLICY = {"labelling.silence_means": "legit", "labelling.silence_after": "2000s"}


def payments():
    """Messages and their times. A payment comes each second, and from the 6,000th on, four do."""
    rng, timed = np.random.default_rng(0), []
    for row, time in enumerate(np.cumsum([1000] * 6000 + [250] * 12_000).tolist()):
        is_fraud = rng.random() < 0.1
        prediction = {"label": "fraud" if is_fraud and rng.random() < 0.5 else "legit"}
        timed.append((time, {"id": row, "features": {"amount": rng.normal(3 * is_fraud)}, "prediction": prediction}))
        if is_fraud:
            timed.append((time + int(rng.integers(1, 200_000)), {"id": row, "label": "fraud"}))
    times, messages = zip(*sorted(timed, key=lambda pair: pair[0]), strict=True)
    return messages, times


@pytest.mark.parametrize("topology", ["default", "monitor"])
def test_early_positives_do_not_look_like_drift(topology):
    reprise = Reprise(topology, POLICY)
    assert [event for event in reprise.process(*payments()).drift_events if event["kind"] == "drift"] == []
    served = reprise.statistics()["models"]["default"]["served"]
    assert served["classes"]["fraud"]["labelled"] / served["labelled"] == pytest.approx(0.1, abs=0.01)
    assert served["recent_accuracy"] > 0.93


def test_a_memory_too_small_for_the_wait_does_not_teach_that_everything_is_fraud():
    reprise = Reprise("static", POLICY | {"memory.max_waiting": 1000})
    assert reprise.process(*payments()).prediction["version"] == 0
    assert reprise.statistics()["bounds"]["memory.max_waiting"]["hits"] == reprise.statistics()["expired"] == 17_000


def test_a_backtest_says_when_that_happens():
    topology = load_topology("static", POLICY | {"memory.max_waiting": 10})
    [note] = backtest([{"amount": row, "label": "legit"} for row in range(30)], topology).summary["notes"]
    assert note.startswith("20 rows were forgotten within labelling.silence_after")


def test_an_age_limit_inside_the_wait_is_refused():
    with pytest.raises(SettingsError, match=r"memory\.waiting_age is shorter than labelling\.silence_after"):
        Reprise("static", POLICY | {"memory.waiting_age": "1999s"})
