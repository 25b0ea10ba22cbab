"""A change of settings that makes everything due at once is worked off over many events, in any batches."""

import pytest

from stream_app.engine.engine import Engine
from stream_app.settings.loading import load_topology
from tests.messages import instance, label, process, restored

SILENCE = {"labelling.silence_means": "legit", "labelling.silence_after": "30d"}
CHANGES = {
    "a lower bound": (SILENCE | {"memory.max_waiting": 10}, 0),
    "a shorter silence": (SILENCE | {"labelling.silence_after": "1s"}, 3000),
    "no silence": ({}, 300),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_little_expires_with_each_event_until_all_has(monkeypatch, change):
    monkeypatch.setattr("stream_app.engine.memory.limits.MOST_EXPIRED_AT_ONCE", 400)
    (settings, learned), results = CHANGES[change], []
    later = [one for row in range(300) for one in (instance(f"new{row}", x=1), label(2990 - 10 * row, "fraud"))]
    for resident, size in ((16, 1000), (0.02, 1), (0.02, 37)):
        small = {"memory.resident_megabytes": resident}
        engine = Engine(load_topology("relearn", SILENCE | small))
        for start in range(0, 3000, 500):
            process(engine, [instance(row, x=row) for row in range(start, start + 500)], [0] * 500)
        process(engine, [label(row, "fraud") for row in range(0, 3000, 10)], [0] * 300)
        engine = restored(engine, load_topology("relearn", settings | small))
        process(engine, [instance("first", x=1)], [5000])
        assert 2500 < engine.statistics()["memory"]["waiting"] < 3000
        batches = (later[start : start + size] for start in range(0, len(later), size))
        results.append([it for some in batches for it in process(engine, some, [5000] * size).predictions.messages()])
        statistics = engine.statistics()
        assert statistics["models"]["default"]["version"] == learned
        assert statistics["memory"]["waiting"] == {0: 10, 3000: 301, 300: 3001}[learned]
    assert results[0] == results[1] == results[2]
