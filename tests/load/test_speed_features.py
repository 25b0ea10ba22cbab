import pytest

from load_tests.speed.feature_costs import api_seconds, backtest_seconds
from load_tests.speed.feature_runs import FEATURES, messages_of, rows_of
from stream_app import Reprise

ROWS = 1000


def outcome(run, folder):
    """The predictions, the counts of labels, and whether anything went to disk."""
    with Reprise("default", run.settings_for(ROWS) | {"worker.state_dir": str(folder)}) as service:
        messages = messages_of(run, rows_of(run, ROWS))
        # Two batches, as memory goes to disk between them.
        predictions = [service.process(batch).predictions for batch in (messages[:ROWS], messages[ROWS:])]
        has_files = any(path.is_file() and path.stat().st_size > 1000 for path in folder.rglob("*"))
        return predictions, service.statistics(0)["labels"], has_files


def titled(word):
    [feature] = [feature for feature in FEATURES if word in feature.title]
    return feature


@pytest.mark.parametrize("word", ["explain", "thresholds", "use_carried", "time field", "withdrawal", "on disk"])
def test_a_timed_feature_takes_effect(tmp_path, word):
    feature = titled(word)

    assert outcome(feature.on, tmp_path / "on") != outcome(feature.off, tmp_path / "off")


def test_labels_without_a_model_join_as_the_others_do(tmp_path):
    feature = titled("without a model")

    assert not any("model" in it for it in messages_of(feature.on, rows_of(feature.on, ROWS)) if "label" in it)
    assert outcome(feature.on, tmp_path / "on") == outcome(feature.off, tmp_path / "off")


def test_a_budget_and_a_save_reach_the_backtest(tmp_path):
    for word in ("Saving", "budget"):
        run = titled(word).on
        backtest_seconds(run, rows_of(run, ROWS), tmp_path)

    assert (tmp_path / "saved.model").stat().st_size
    assert 0 < len((tmp_path / "out" / "label-requests.jsonl").read_text().splitlines()) < ROWS / 2


def test_a_run_that_drops_rows_gives_no_figure(tmp_path):
    run = titled("thresholds").on
    rows = rows_of(run, ROWS)

    with pytest.raises(RuntimeError, match="left out"):
        api_seconds(run, [*rows, rows[0]], tmp_path)
