"""Labels that name no model, on one shard and on several."""

import random
from collections import Counter

import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_app.engine.engine import Engine
from stream_app.settings.loading import load_topology
from tests.messages import assert_balanced, instance, label, process, restored, withdrawal
from tests.shards import Shards

RESIDENT = pytest.mark.parametrize("resident", [0.0001, 16])


def engine_with(resident):
    return Engine(load_topology("static", {"memory.resident_megabytes": resident}))


def one_by_one(engine, messages):
    return [process(engine, [message]) for message in messages][-1]


@RESIDENT
@pytest.mark.parametrize("is_early", [False, True])
def test_it_joins_the_instance_of_any_model(resident, is_early):
    engine, messages = engine_with(resident), [instance(1, "eu", x=1), instance(2, "us", x=1), label(1, "a", None)]
    scored = one_by_one(engine, messages[::-1] if is_early else messages).scored
    assert (scored.models, scored.labels) == (["eu"], ["a"])
    assert set(engine.model_names()) == {"eu", "us"}


@RESIDENT
@pytest.mark.parametrize("place", range(4))
def test_the_default_models_instance_comes_first(resident, place):
    models = ["eu", "us", "asia"]
    models.insert(place, "default")
    messages = [*(instance(1, model, x=1) for model in models), label(1, "a", None)]
    assert one_by_one(engine_with(resident), messages).scored.models == ["default"]


@RESIDENT
def test_an_id_that_several_models_have_makes_it_a_dead_letter(resident):
    engine = engine_with(resident)
    outputs = one_by_one(engine, [instance(1, "eu", x=1), instance(1, "us", x=1), label(1, "a", None)])
    assert ([letter.reason for letter in outputs.dead_letters], len(outputs.scored)) == (["ambiguous_label"], 0)
    assert engine.statistics()["labels"]["rejected"] == 1
    assert_balanced(engine.statistics())


@RESIDENT
def test_many_models_may_share_their_ids_if_their_labels_name_them(resident):
    engine, models = engine_with(resident), [f"sensor{number}" for number in range(40)]
    for row in range(3):
        process(engine, [instance(row, model, x=1) for model in models])
    assert len(process(engine, [instance(1, model, x=1) for model in models]).predictions) == 0
    assert process(restored(engine), [label(1, "a", model) for model in models]).scored.models == models


def test_one_that_joins_nothing_is_a_dead_letter_without_a_model():
    engine = Engine(load_topology("static", {"memory.max_early": 0}))
    letters = process(engine, [label(1, "a", None), withdrawal(2, None)]).dead_letters
    assert [orjson.loads(it.payload) for it in letters] == [{"id": "1", "label": "a"}, {"id": "2", "withdraw": True}]


def traffic(seed, named_share):
    rng, timed = random.Random(seed), []
    for row in range(300):
        model = rng.choice(["default", "eu", "us", "asia", "africa"])
        timed += [(row + 9 * again, instance(row, model, x=row)) for again in range(rng.choice([0, 1, 1, 1, 1, 1, 2]))]
        for _ in range(rng.randrange(3)):
            named = model if rng.random() < named_share else None
            message = rng.choice(
                [label(row, "a", named), label(row, "a", named), label(row, "b", named), withdrawal(row, named)]
            )
            timed.append((row + rng.uniform(-20, 60), message))
    return [message for _, message in sorted(timed, key=lambda pair: pair[0])]


@settings(max_examples=15)
@given(
    seed=st.integers(), count=st.integers(2, 5), resident=st.sampled_from([0.002, 16]), named=st.sampled_from([0, 0.3])
)
def test_any_number_of_shards_predicts_and_counts_as_one_does(seed, count, resident, named):
    one, many = (Shards(shards, {"memory.resident_megabytes": resident}) for shards in (1, count))
    messages = traffic(seed, named)
    for start in range(0, len(messages), 50):
        assert many.process(messages[start : start + 50]) == one.process(messages[start : start + 50])
        many.replace_by_replays()
    totals = many.totals(), one.totals()
    # Where one instance has early labels of both kinds, two shards may each count theirs as the first.
    for counts in (total["labels"] for total in totals if named):
        counts["joined"] += sum(counts.pop(fate) for fate in ("duplicate", "corrected", "withdrawn"))
    assert totals[0] == totals[1]
    assert min(Counter(one.totals()["labels"])[fate] for fate in ("joined", "waiting", "withdrawn")) > 0


def test_the_default_models_label_does_not_join_another_shards_instance_too():
    shards, models = Shards(4), ["eu", "us", "asia", "africa", "default"]
    shards.process([instance(row, model, x=1) for row in range(20) for model in models])
    shards.process([label(row, "a", None) for row in range(20)])
    assert shards.totals()["versions"] == dict.fromkeys(models, 0) | {"default": 20}


def test_one_that_no_shard_joins_is_one_dead_letter():
    shards = Shards(3, {"memory.early_age": "10ms"})
    shards.process([label(row, "a", None) for row in range(30)])
    _, letters = shards.process([instance(row, "eu", x=1) for row in range(30)], time=100)
    assert letters == ["unmatched_label"] * 30
    assert shards.totals()["versions"] == {"eu": 0}
