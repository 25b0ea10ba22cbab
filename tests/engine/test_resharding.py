"""Changing the number of shards, at any point, changes no result."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_app.errors import RepriseError
from tests.messages import eventful_stream, instance, label
from tests.shards import Shards

MODELS = ("default", "eu", "us", "asia", "africa")
SILENCE = {"labelling.silence_means": "b", "labelling.silence_after": "150ms"}


def run(shards, messages, counts):
    outputs = []
    for step, start in enumerate(range(0, len(messages), 100)):
        outputs.append(shards.process([*messages[start : start + 100]], time=start))
        if step % 4 == 3 and counts:
            shards.reshard(counts[step // 4 % len(counts)])
    models = {name: it for engine in shards.engines for name, it in engine.statistics(None)["models"].items()}
    totals = shards.totals()
    # Two shards may each count an instance's label as its first: see `test_labels_by_id.py`.
    totals["labels"]["joined"] += sum(totals["labels"].pop(fate) for fate in ("duplicate", "corrected", "withdrawn"))
    return outputs, sorted(map(str, shards.events)), models, totals


@settings(max_examples=8)
@given(
    seed=st.integers(),
    counts=st.lists(st.integers(1, 4), min_size=2, max_size=4),
    resident=st.sampled_from([0.004, 16]),
    more=st.sampled_from([{}, SILENCE, {"models.max_in_memory": 1, "models.checkpoint_every": 20}]),
)
def test_outputs_models_and_counts_are_those_of_one_shard(seed, counts, resident, more):
    messages, more = eventful_stream(seed, 700, MODELS, is_by_id=True), more | {"memory.resident_megabytes": resident}
    if "labelling.silence_after" in more:  # every shard's clock moves with each batch
        messages = [one for at, message in enumerate(messages) for one in [None] * (at % 99 == 0) + [message]]
    expected = run(Shards(1, more, "default"), messages, [])
    assert run(Shards(counts[0], more, "default"), messages, counts[1:]) == expected


def test_ids_that_models_share_stay_apart_when_their_shards_merge():
    shards = Shards(4, {"memory.resident_megabytes": 0.002})
    shards.process([instance(row, model, x=1) for row in range(50) for model in MODELS[1:]])
    shards.reshard(1)
    _, letters = shards.process([label(0, "a", None), *(label(row, "a", "eu") for row in range(50))])
    assert letters == ["ambiguous_label"]
    assert shards.totals()["versions"] == {"eu": 50, "us": 0, "asia": 0, "africa": 0}


@pytest.mark.parametrize("bound", ["memory.max_waiting", "models.max_models"])
def test_a_shard_that_would_pass_a_bound_is_refused(bound):
    shards = Shards(4, {bound: 4})
    shards.process([instance(model, model, x=1) for model in MODELS])
    with pytest.raises(RepriseError, match=bound):
        shards.reshard(1)
