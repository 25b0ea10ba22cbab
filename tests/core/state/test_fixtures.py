"""State that any released version stored opens, whole."""

import numpy as np
import pytest

from stream_app import Reprise
from tests.core.state.make_fixtures import CASES, FIXTURES, read

RELEASED_FORMATS = 2
STORED = sorted(path for name in CASES for path in FIXTURES.glob(f"*/{name}.*"))

NEW_FATES = {"instances": {"history": 0}, "labels": {"withdrawn": 0}}


def agreement(predictions, expected):
    """Not all: another version or CPU may compute other probabilities."""
    return np.mean([new["label"] == old["label"] for new, old in zip(predictions, expected, strict=True)])


def assert_holds(new, old):
    """Later versions may have more figures."""
    if isinstance(old, dict):
        for key in old:
            assert_holds(new[key], old[key])
    else:
        assert new == (pytest.approx(old) if isinstance(old, float) else old)


def test_every_released_format_has_its_fixtures():
    assert len(STORED) == RELEASED_FORMATS * len(CASES)


@pytest.mark.parametrize("path", STORED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_saved_engine_goes_on_and_its_model_can_be_imported(path):
    fixture = read(path)
    reprise, held = Reprise.load(fixture["state"].tobytes()), fixture["statistics"]
    opened = reprise.statistics()
    for fact in ("instances", "labels", "memory", "label_requests", "drift_events"):
        assert opened[fact] == (NEW_FATES[fact] | held[fact] if fact in NEW_FATES else held[fact])
    for fact in ("seen", "version", "checkpoints", "served", "carried"):
        assert_holds(opened["models"]["default"][fact], held["models"]["default"][fact])
    assert agreement(reprise.process(fixture["messages"]).predictions, fixture["predictions"]) > 0.9
    assert reprise.statistics()["labels"]["joined"] > held["labels"]["joined"] + 30

    fresh = Reprise(*CASES[path.stem])
    fresh.engine.control({"action": "import", "model": "default"}, fixture["model"].tobytes())
    assert agreement(fresh.process(fixture["messages"]).predictions[:10], fixture["predictions"][:10]) >= 0.8


@pytest.mark.parametrize("name", ["default", "idle", "referee"])
def test_the_migration_erases_the_words_that_format_1_spelled(name):
    fixture = read(next(it for it in STORED if it.stem == name))
    assert b"password" in fixture["model"].tobytes()
    reprise = Reprise.load(fixture["state"].tobytes())
    assert b"password" not in reprise.save() + reprise.engine.export_model("default")


def test_a_new_key_joins_the_bag_that_format_1_stored():
    fixture = read(next(it for it in STORED if it.stem == "referee"))
    reprise = Reprise.load(fixture["state"].tobytes())
    reprise.predict("new", {"bag": {"unseen": 1}})
    assert reprise.engine.feature_types("default")["bag.unseen"] == "bag"
