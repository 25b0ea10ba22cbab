import numpy as np
import pytest

from stream_app.core.state.packing import pack, unpack
from stream_app.engine.engine import Engine
from stream_app.engine.journal import journal_entry
from stream_app.settings.loading import load_topology
from tests.messages import batch_of, eventful_stream, instance, is_label, process, restored


def test_a_replay_takes_what_was_emitted_as_fact():
    """Another strategy stands in for a version that computes other outputs."""
    original, follower = Engine(load_topology("default")), Engine(load_topology("static"))
    messages = eventful_stream(5)
    for start in range(0, 1500, 300):
        batch = batch_of(original.topology, messages[start : start + 300])
        follower.replay(unpack(pack(journal_entry(batch, original.process(batch)))))
    labels = [message for message in messages[1500:1560] if is_label(message)]
    assert process(follower, labels).scored.served == process(original, labels).scored.served
    facts = ("served", "label_requests", "estimated_accuracy", "drift_events", "version")
    told, replayed = (engine.model_statistics("default") for engine in (original, follower))
    assert told["label_requests"] > 0
    assert replayed["budget_credit"] == pytest.approx(told["budget_credit"])
    assert {fact: replayed[fact] for fact in facts} == {fact: told[fact] for fact in facts}


def test_an_entry_holds_only_the_rows_that_its_events_name():
    engine = Engine(load_topology("static"))
    batch = batch_of(
        engine.topology, [instance(1, "theirs", t="their secret"), instance(2, "ours", t="our words", x=2)]
    )
    batch = batch._replace(events=batch.events[np.array([1])])
    entry, follower = pack(journal_entry(batch, engine.process(batch))), Engine(engine.topology)
    assert b"their" not in entry
    follower.replay(unpack(entry))
    assert restored(follower).feature_types("ours") == {"t": "text", "x": "number"}
