"""`decision.explain`, and the importances that are taken in the same way."""

from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_app import Reprise
from stream_app.errors import SettingsError
from stream_app.settings.loading import load_topology
from stream_app.strategies.adaptive import strategy
from stream_app.strategies.adaptive.reasons import effects_of
from tests.engine.test_guarantees import run as run_in_batches
from tests.messages import restored
from tests.strategies.streams import SMALL_TALK, messages

EXPLAIN = {"decision.explain": ["fraud"]}


def payments(count, seed=0):
    random = Random(seed)
    frauds = (random.random() < 0.1 for _ in range(count))
    return [
        {name: random.gauss(2.0 * is_fraud * (name in "ab"), 1) for name in "abc"}
        | {"shop": random.choice("pqrs"), "label": ("legit", "fraud")[is_fraud]}
        for is_fraud in frauds
    ]


def declines(rows, start, **more):
    predictions = Reprise("default", EXPLAIN | more).process(messages(rows)).predictions
    assert all(("reasons" in prediction) == (prediction["label"] == "fraud") for prediction in predictions)
    return [(it["reasons"], row) for it, row in list(zip(predictions, rows, strict=True))[start:] if "reasons" in it]


def first(reasons):
    return reasons[0]["feature"] if reasons else None


def test_the_deciding_number_comes_first():
    found = declines(payments(5000), 2500)
    clear = [first(reasons) == max("ab", key=row.get) for reasons, row in found if abs(row["a"] - row["b"]) > 1]
    assert len(clear) > 50
    assert np.mean(clear) > 0.9
    for reasons, _ in found:
        effects = [reason["effect"] for reason in reasons]
        assert 1 <= len(effects) <= 3
        assert effects == sorted(effects, reverse=True)
        assert effects[-1] > 0


def test_a_history_is_named_by_its_field():
    """A terminal is compromised for a while, so only its recent labels tell. Other fraud has a large amount."""
    random, rows = Random(0), []
    for at in range(16_000):
        terminal, is_large = random.randrange(200), random.random() < 0.03
        is_compromised = (terminal * 7 + at // 3000) % 20 == 0
        features = {"terminal": f"t{terminal}", "amount": random.gauss(50 + 200 * is_large, 10), "c": random.random()}
        rows.append(features | {"label": "fraud" if is_large or is_compromised else "legit"})
    found = [
        (first(reasons), row["amount"] > 150) for reasons, row in declines(rows, 10_000) if row["label"] == "fraud"
    ]
    for field, is_large in (("terminal", False), ("amount", True)):
        named = [name == field for name, large in found if large == is_large]
        assert len(named) > 50
        assert np.mean(named) > 0.9


@pytest.mark.parametrize(
    ("field", "values"),
    [
        ("memo", lambda r, fraud: {"memo": " ".join([*r.sample(SMALL_TALK.split(), 4), *["gift cards"] * fraud])}),
        ("profile", lambda r, fraud: {"profile": [r.gauss(1.5 * fraud, 1) for _ in range(12)]}),
        ("zip", lambda r, fraud: {"zip": None if fraud else r.gauss(0, 1)}),
        ("seen.vpn", lambda r, fraud: {"seen": dict.fromkeys([f"k{r.randrange(40)}", *["vpn"] * fraud], 1)}),
    ],
)
def test_each_kind_of_field_is_named_as_the_user_wrote_it(field, values):
    random = Random(0)
    frauds = [random.random() < 0.1 for _ in range(3000)]
    rows = [values(random, it) | {"noise": random.random(), "label": ("legit", "fraud")[it]} for it in frauds]
    named = [first(reasons) == field for reasons, _ in declines(rows, 2000)]
    assert len(named) > 50
    assert np.mean(named) > 0.9


def test_the_class_that_a_threshold_serves_is_the_one_explained():
    found = declines(payments(3000), 1000, **{"decision.thresholds.fraud": 0.1})
    assert len(found) > len(declines(payments(3000), 1000))
    assert np.mean([first(reasons) in ("a", "b") for reasons, _ in found]) > 0.9


def test_reasons_and_importances_change_nothing_else():
    stream = list(messages(payments(3000), 50))
    plain, explaining = Reprise(), Reprise("default", {"decision.explain": ["fraud", "legit"]})
    explaining.engine.measure_importances()
    expected, results = plain.process(stream), explaining.process(stream)
    assert [{key: it[key] for key in it if key != "reasons"} for it in results.predictions] == expected.predictions
    assert results.label_requests == expected.label_requests
    assert plain.engine.feature_importances("default") == {}
    importances = explaining.engine.feature_importances("default")
    assert set(list(importances)[:2]) == {"a", "b"}
    assert min(importances["a"], importances["b"]) > 2 * max(importances["c"], importances["shop"])


def test_batches_and_restores_change_no_reason():
    rows = payments(900)
    rows[600:] = [row | {"late": row["a"], "note": "seen twice"} for row in rows[600:]]
    topology, stream = load_topology("default", EXPLAIN), list(messages(rows, 20))
    expected = run_in_batches(topology, stream)
    assert "reasons" in str(expected[0])

    @settings(max_examples=5)
    @given(st.lists(st.integers(0, len(stream)), max_size=15))
    def check(cuts):
        assert run_in_batches(topology, stream, cuts, lambda engine, *_: restored(engine)) == expected

    check()


def test_a_strategy_that_cannot_explain_says_so():
    with pytest.raises(SettingsError, match="needs the default strategy"):
        load_topology("monitor", EXPLAIN)


def test_another_shards_thread_changes_no_reason(monkeypatch):
    """A thread may be switched between the kernel that finds the effects and the Python that reads them."""

    def predictions(seed):
        return Reprise("default", {"decision.explain": ["legit"]}).process(messages(payments(12, seed))).predictions

    def after_another_model(*arguments):
        with monkeypatch.context() as patch:
            patch.setattr(strategy, "effects_of", effects_of)
            predictions(seed=1)
        return effects_of(*arguments)

    alone = predictions(seed=0)
    assert any(prediction.get("reasons") for prediction in alone)
    monkeypatch.setattr(strategy, "effects_of", after_another_model)
    assert predictions(seed=0) == alone
