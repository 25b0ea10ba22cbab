"""Batch boundaries, restores and replays never change a result, whatever the topology."""

import functools
import os
import subprocess
import sys
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_app.core.state.packing import pack, unpack
from stream_app.engine.engine import Engine
from stream_app.engine.journal import journal_entry
from stream_app.settings.loading import load_topology, shipped_topologies
from tests.messages import assert_balanced, batch_of, eventful_stream, restored

TIGHT = {
    "memory.max_waiting": 40,
    "memory.max_answered": 25,
    "memory.max_early": 2,
    "memory.waiting_age": "150ms",
    "features.max_terms": 64,
    "models.checkpoint_every": 100,
    "labelling.budget": "30/100ms",
    "labelling.expire_after": "1h",
}
SILENCE = {"labelling.silence_means": "b", "labelling.silence_after": "40ms"}
ON_DISK = {"memory.resident_megabytes": 0.001}  # three instances or so
SETUPS = {
    "plain": ({}, ("default",)),
    "tight": (TIGHT, ("default",)),
    "models": ({"models.max_in_memory": 1, "models.max_models": 2}, ("eu", "eu", "eu", "us", "us", "asia")),
    "models too large": ({"models.max_total_megabytes": 1, "models.checkpoint_every": 40}, tuple("abcdefgh")),
    "tight on disk": (TIGHT | ON_DISK, ("default",)),
    "silence on disk": (SILENCE | ON_DISK, ("eu", "us", "default")),
    "models on disk": (ON_DISK, ("eu", "eu", "us")),
    "silence": (SILENCE, ("default",)),
}
CUTS = st.lists(st.integers(0, 1700), max_size=12)


def run(topology, messages, cuts=(), between=lambda engine, batch, outputs: engine):
    engine, seen = Engine(topology), [[], [], [], []]
    for start, stop in pairwise([0, *sorted(cuts), len(messages)]):
        batch = batch_of(topology, messages[start:stop], range(start, stop))
        batch.events["offset"] += start
        outputs = engine.process(batch)
        assert not outputs.failures, outputs.failures[0]
        letters = [(refusal.offset, refusal.reason) for refusal in outputs.dead_letters]
        emitted = outputs.predictions.messages(), outputs.drift_events, outputs.label_requests, letters
        for kept, new in zip(seen, emitted, strict=True):
            kept += new
        engine = between(engine, batch, outputs)
    statistics = engine.statistics()
    assert_balanced(statistics)
    del statistics["bounds"]  # which models are in memory does depend on the batches
    return *seen[:3], sorted(seen[3]), statistics


@functools.cache
def undisturbed(name, setup):
    overrides, models = SETUPS[setup]
    topology, messages = load_topology(name, overrides), eventful_stream(len(setup), models=models, is_by_id=True)
    return topology, messages, run(topology, messages)


@pytest.mark.parametrize("name", shipped_topologies())
class TestEveryTopology:
    @settings(max_examples=10)
    @given(setup=st.sampled_from(list(SETUPS)), cuts=CUTS)
    def test_splitting_into_batches_changes_nothing(self, name, setup, cuts):
        topology, messages, expected = undisturbed(name, setup)
        assert run(topology, messages, cuts) == expected

    @pytest.mark.parametrize("setup", ["tight on disk", "models on disk"])
    def test_batches_of_one_change_nothing(self, name, setup):
        """In one batch nothing is ever on disk, and here nearly everything is."""
        topology, messages, expected = undisturbed(name, setup)
        assert run(topology, messages, range(len(messages))) == expected

    @settings(max_examples=10)
    @given(setup=st.sampled_from(list(SETUPS)), cuts=CUTS)
    def test_saving_and_restoring_changes_nothing(self, name, setup, cuts):
        topology, messages, expected = undisturbed(name, setup)
        assert run(topology, messages, cuts, lambda engine, *_: restored(engine)) == expected

    @settings(max_examples=6)
    @given(setup=st.sampled_from(list(SETUPS)), cuts=CUTS)
    def test_replaying_the_journal_gives_the_same_engine(self, name, setup, cuts):
        topology, messages, expected = undisturbed(name, setup)
        follower = Engine(topology)

        def take_over(_, batch, outputs):
            follower.replay(unpack(pack(journal_entry(batch, outputs))))
            return restored(follower)

        assert run(topology, messages, cuts, take_over) == expected


def test_the_streams_of_these_tests_reach_every_path():
    _, events, _, letters, statistics = undisturbed("referee", "tight")[2]
    assert {"drift", "warning", "new_class"} <= {event["kind"] for event in events}
    assert (
        min(statistics["labels"][fate] for fate in ("joined", "duplicate", "corrected", "withdrawn", "unmatched")) > 0
    )
    assert statistics["instances"]["duplicate"] > 0
    assert statistics["expired"] > 0
    assert len(letters) == statistics["labels"]["unmatched"]


def test_the_hash_seed_changes_nothing():
    script = "from tests.engine.test_guarantees import undisturbed; print(undisturbed('default', 'models')[2])"
    environment = os.environ | {"PYTHONHASHSEED": "12345"}
    other = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True, check=True)
    assert other.stdout.strip() == str(undisturbed("default", "models")[2])


def test_a_model_is_not_affected_by_its_neighbours():
    topology, messages = load_topology(), eventful_stream(1, models=("eu", "us"))
    together = run(topology, messages)[0]
    alone = run(topology, [message for message in messages if message["model"] == "eu"])[0]
    assert [prediction for prediction in together if b'"model":"eu"' in prediction] == alone
