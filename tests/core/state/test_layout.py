"""Stored state is checked against its layout as it opens, and survives changes of settings and of the code's names."""

import copy
import zlib
from typing import NamedTuple

import numpy as np
import pytest

from stream_app.core.compiled import record
from stream_app.core.state.layout import NOT_STORED, RecordArray, dump, load, stored
from stream_app.core.state.packing import pack, unpack
from stream_app.engine.engine import Engine
from stream_app.engine.journal import journal_entry
from stream_app.errors import SettingsError, StateError
from stream_app.settings.loading import load_topology
from stream_app.strategies.adaptive.blend import EXTRA_ROWS
from tests.messages import assert_balanced, batch_of, eventful_stream, process, restored, snapshot

MESSAGES = eventful_stream(0, models=("eu", "eu", "eu", "us"))


def trained(name, **settings):
    engine = Engine(load_topology(name, {"models.checkpoint_every": 200, "models.max_in_memory": 1} | settings))
    process(engine, MESSAGES[:1200])
    return engine


def test_stored_names_do_not_follow_pythons():
    old_record, new_record = record(chance=np.int64), record(rng_state=np.int64)

    @stored(state=RecordArray(old_record, "seed", 1), limit=NOT_STORED)
    class Old(NamedTuple):
        holder: np.ndarray
        limit: int

    @stored(state=RecordArray(new_record, "seed", 1), limit=NOT_STORED)
    class New(NamedTuple):
        rng: np.ndarray
        most: int

    loaded = load(unpack(pack(dump(Old(np.array([(7,)], old_record), 1)))), New(None, 2))
    assert (loaded.rng["rng_state"].tolist(), loaded.most) == ([7], 2)


def spoiled(tree):
    """Copies of the tree, each with one key missing, or with one array of another type or rank."""
    for key, part in tree.items():
        if key in ("identity", "refused", "drift_counts"):  # these may have any keys
            continue
        yield {name: it for name, it in tree.items() if name != key}
        if isinstance(part, dict):
            yield from (tree | {key: inner} for inner in spoiled(part))
        elif isinstance(part, np.ndarray):
            yield from (tree | {key: wrong} for wrong in (np.zeros(part.shape, np.float16), part[..., None], None))


@pytest.mark.parametrize("name", ["default", "monitor", "referee", "leaf-shift", "ddm-retrain"])
def test_any_missing_key_or_wrong_array_in_a_snapshot_is_refused_as_it_opens(name):
    engine = trained(name)
    parts = snapshot(engine)
    for kind in ("head", "model", "idle", "checkpoint"):
        part = next(it for it in parts if it.startswith(kind))
        wrap, unwrap = (lambda data: zlib.compress(data, 0), zlib.decompress) if kind == "idle" else (bytes, bytes)
        trees = list(spoiled(unpack(unwrap(parts[part]))))
        for tree in trees[:: 1 if kind in ("head", "model") else 7]:
            with pytest.raises(StateError):
                Engine.restore(engine.topology, (parts | {part: wrap(pack(tree))}).items())


def test_a_missing_part_is_refused():
    engine = trained("default")
    parts = snapshot(engine)
    for part in (it for it in parts if not it.startswith("checkpoint")):
        with pytest.raises(StateError):
            Engine.restore(engine.topology, (it for it in parts.items() if it[0] != part))


def test_a_spoiled_journal_entry_or_export_is_refused():
    engine = trained("default")
    batch = batch_of(engine.topology, MESSAGES[1200:1250])
    for tree in spoiled(unpack(pack(journal_entry(batch, engine.process(batch))))):
        with pytest.raises(StateError):
            engine.replay(tree)
    for tree in list(spoiled(unpack(engine.export_model("us"))))[::5]:
        assert not engine.control({"action": "import", "model": "us"}, pack(tree)).drift_events[0]["applied"]


def imported(engine, export):
    return engine.control({"action": "import", "model": "eu"}, pack(export)).drift_events[0]


def without_input(blend, at):
    return np.delete(np.delete(blend, at, -1), at, -2)


def test_a_blend_of_the_wrong_length_is_refused():
    engine = trained("default")
    export = unpack(engine.export_model("eu"))
    for owner, key in ((lambda model: model, "blend"), (lambda model: model["pool"], "blends")):
        short = copy.deepcopy(export)
        arrays = owner(short["model"]["strategy"]["model"])
        arrays[key] = without_input(arrays[key], 0)
        assert "does not fit" in imported(engine, short)["detail"]


def test_a_member_that_the_state_never_had_starts_empty_and_the_others_keep_their_weights():
    engine = trained("default")
    export = unpack(engine.export_model("eu"))
    strategy = export["model"]["strategy"]
    model, names = strategy["model"], strategy["blend_inputs"]
    gone = [at for at, name in enumerate(names) if name.endswith(".network")]
    in_concept = [name for name in names if name.startswith("concept.")].index("concept.network")
    del model["ensembles"]["members"]["network"]
    model["blend"], model["pool"]["blends"] = (
        without_input(model["blend"], gone),
        without_input(model["pool"]["blends"], in_concept),
    )
    model["served"]["logits"], strategy["blend_inputs"] = (
        np.delete(model["served"]["logits"], gone, 1),
        np.delete(names, gone).tolist(),
    )

    assert imported(engine, export)["applied"]
    now = unpack(engine.export_model("eu"))["model"]["strategy"]["model"]
    assert np.array_equal(without_input(now["blend"], gone)[-1], model["blend"][-1])
    assert now["blend"].shape == (len(names) + EXTRA_ROWS, len(names))
    assert not now["ensembles"]["members"]["network"]["output_weights"].any()
    assert not process(engine, MESSAGES[1200:]).failures
    assert unpack(engine.export_model("eu"))["model"]["strategy"]["model"]["ensembles"]["members"]["network"][
        "output_weights"
    ].any()


TUNINGS = {
    "default": [{"false_alarm_every": 100, "max_concepts": 1, "label_free_vote": False, "without": "forest,echo"}],
    "monitor": [{"false_alarm_every": 100}],
    "referee": [{"memory": 5, "max_concepts": 1, "detector.drift_level": 9, "learner.smoothing": 3}, {"reuse": False}],
    "relearn": [{"reuse": True, "memory": 5000}],
    "leaf-shift": [
        {"training_size": 9, "trend.horizon": 3},
        {"training_size": 900, "trend.horizon": 90, "training_set": "extending"},
    ],
    "ddm-retrain": [{"training_size": 9, "periodic": True}],
    "sliding-window": [{"training_size": 5000, "periodic": False}],
}


@pytest.mark.parametrize(
    ("name", "tuning"), [(name, tuning) for name, some in TUNINGS.items() for tuning in some], ids=str
)
def test_tuning_keeps_the_models_there_and_back(name, tuning):
    engine = trained(name)
    settings = {f"strategy.{key}": value for key, value in tuning.items()}
    tuned = restored(engine, load_topology(name, settings | {"features.max_columns": 1, "features.max_terms": 2**18}))
    assert tuned.model_statistics("eu")["version"] == engine.model_statistics("eu")["version"]
    assert imported(tuned, unpack(engine.export_model("eu")))["applied"]
    assert not process(tuned, MESSAGES[1200:1500]).failures
    back = restored(tuned, load_topology(name, {"features.max_terms": 2**18}))
    assert not process(back, MESSAGES[1500:]).failures
    assert_balanced(back.statistics())


def test_a_tuned_setting_takes_effect_on_a_stored_model():
    engine = Engine(load_topology("referee"))
    process(engine, MESSAGES[:400])
    deaf = load_topology("referee", {"strategy.detector.warning_level": 900, "strategy.detector.drift_level": 900})
    kinds = [
        {it["kind"] for it in process(restored(engine, topology), MESSAGES[400:]).drift_events}
        for topology in (None, deaf)
    ]
    assert "drift" in kinds[0] - kinds[1]

    assert trained("default").model_statistics("eu")["gauges"]["concepts"] > 1
    fewer = restored(trained("default"), load_topology("default", {"strategy.max_concepts": 1}))
    assert fewer.model_statistics("eu")["gauges"]["concepts"] == 1


def test_an_unknown_member_is_refused_at_the_start():
    with pytest.raises(SettingsError, match="'forrest' is no member"):
        Engine(load_topology("default", {"strategy.without": "forrest"}))
