"""The size of windows under backlog, for a shard whose costs are made up."""

from stream_app.kafka.pacing import WindowSize


def settled(models, seconds_for_an_event, seconds_for_a_model=20e-6):
    """The events and the seconds of a window."""
    size = WindowSize()
    for _ in range(30):
        met = min(models, size.events)
        seconds = size.events * seconds_for_an_event + met * seconds_for_a_model
        size.adapt(size.events, met, seconds, models)
    return size.events, seconds


def test_a_dear_model_gets_short_windows():
    assert 0.14 < settled(1, 1e-3)[1] < 0.16


def test_many_models_get_longer_windows_that_leave_time_for_a_commit():
    events, seconds = settled(2000, 10e-6)

    assert events >= 20_000
    assert seconds < 0.31


def test_thousands_of_models_that_all_refit_at_once_make_no_long_window():
    events, _ = settled(10_000, 10e-6)

    assert events * 1e-3 < 0.5


def test_only_the_window_after_long_maintenance_is_short():
    size = WindowSize()
    size.events = 5000

    assert [size.after_maintenance(seconds) for seconds in (0.01, 0.3, 0.01)] == [5000, 64, 5000]


def test_slices_of_a_snapshot_are_short_while_predictions_keep_up_and_longer_under_backlog():
    size = WindowSize()
    size.adapt(10, 1, 0.001, 1)
    calm = size.slice_seconds
    size.adapt(5000, 1, 0.15, 1)

    assert calm <= 0.01 < 0.04 < size.slice_seconds
