"""What a strategy notes about an instance when it predicts comes back with each label, wherever the instance lies."""

from itertools import pairwise

import pytest

from stream_app.core.steps import PREDICT
from stream_app.engine.engine import Engine
from stream_app.engine.models.model import Model
from stream_app.engine.pipeline import Pipeline
from stream_app.settings.loading import load_topology
from tests.messages import instance, label, process, restored


@pytest.mark.parametrize("resident", [0.001, 16])
@pytest.mark.parametrize("size", [1, 7, 1000])
def test_extras_come_back_with_the_label_and_its_correction(monkeypatch, resident, size):
    encode, learned = Pipeline._encode, []

    def with_room(self, batch, admitted):
        spans, *rest = encode(self, batch, admitted)
        spans["extra_count"] = 2 * spans["width"] ** 3
        return spans, *rest

    def run(self, batch, start, stop, classes):
        for step in batch.steps[start:stop]:
            extras = batch.extras[step["extras_at"] :][: step["extra_count"]]
            if step["kind"] == PREDICT:
                assert not extras.any()
                extras[:] = step["position"] + 1000
            else:
                learned.append((step["position"], extras.tolist()))
        return []

    monkeypatch.setattr(Pipeline, "_encode", with_room)
    monkeypatch.setattr(Model, "run", run)
    messages = []
    for row in range(60):
        messages += [instance(row, **dict.fromkeys("xyz"[: 1 + row % 3], 1)), label(row - 2, "a"), label(row - 20, "b")]
    messages = [message for message in messages if message["id"] >= 0]
    engine = Engine(load_topology("static", {"memory.resident_megabytes": resident}))
    for start, stop in pairwise(range(0, len(messages) + size, size)):
        assert not process(engine, messages[start:stop]).failures
        engine = restored(engine) if start % 5 == 0 else engine
    assert len(learned) == 58 + 40
    assert all(extras == [row + 1000] * 2 * (1 + row % 3) ** 3 for row, extras in learned)
