import json
import re

import pytest

from stream_app import Reprise
from stream_app.settings.loading import shipped_topologies
from tests.messages import eventful_stream, is_label
from tests.schemas import FOLDER, assert_valid, validator


@pytest.mark.parametrize("topology", shipped_topologies())
def test_every_topologys_outputs_fit_their_schemas(topology):
    reprise = Reprise(topology, {"labelling.budget": 0.2, "labelling.expire_after": "1d", "memory.max_early": 1})
    predictions, drift_events, label_requests, dead_letters = reprise.process([*eventful_stream(1), {"id": 1}, []])
    for command in ({"action": "freeze", "model": "default", "id": "c1"}, {"action": "freeze", "model": "absent"}):
        drift_events += reprise.engine.control(command).drift_events
    assert predictions and label_requests and dead_letters
    assert {event["kind"] for event in drift_events} >= {"new_class", "control"}
    assert_valid("predictions", predictions[:50] + predictions[50::10])
    assert_valid("drift-events", drift_events)
    assert_valid("label-requests", label_requests)
    assert_valid("dead-letters", dead_letters)


def test_the_examples_of_the_reference_fit():
    page = (FOLDER.parent / "messages.md").read_text()
    examples = re.findall(r"^([a-z-]+) +(\{.*(?:\n +\".*)*)", page, re.MULTILINE)
    assert len(examples) == len(list(FOLDER.glob("*.json")))
    for topic, text in examples:
        assert_valid(topic, [json.loads(text)])


def test_the_input_schemas_accept_what_the_engine_accepts():
    good = [*eventful_stream(2, rows=40), {"id": 1.0, "model": None, "features": [1, 2]}, {"id": True, "label": False}]
    bad = [{"id": 1}, {"id": 2, "features": 3}, {"id": {}, "features": {}}, {"id": "x" * 1025, "features": {}}]
    bad += [{"id": 1, "label": value} for value in (None, "", ["a"])]
    reprise = Reprise("static")
    for message in good + bad:
        is_valid = validator("labels" if is_label(message) else "instances").is_valid(message)
        assert is_valid == (not reprise.process([message]).dead_letters) == (message in good), message
