from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_app.backtest.files import documents
from stream_app.backtest.files.reading import Reading
from stream_app.backtest.files.rows import RowReader
from stream_app.backtest.files.schedule import Arrival, Schedule
from stream_app.errors import RepriseError
from stream_app.events.batch import LABEL
from stream_app.settings.loading import load_topology


def order(rows, delay=None, labels="all", asks=None, chunk=100, singly=False):
    """`i3` is the instance of row 3 and `L3` its label. `asks` maps an event to the rows that it requests."""
    with mock.patch.object(documents, "CHUNK_ROWS", chunk):
        reader = RowReader(documents.Documents(rows), Reading(), load_topology("default", {}))
        schedule, seen, times = Schedule(Arrival.parse(delay, labels), reader.used, 0, len(rows)), [], []

        def follow(steps):
            for step in steps:
                for kind, number, time in step.events[["kind", "offset", "time"]].tolist():
                    seen.append(f"{'L' if kind == LABEL else 'i'}{number}")
                    times.append(time)
                    schedule.request([{"model": "default", "id": str(row)} for row in (asks or {}).get(seen[-1], ())])
                assert step.labels.values("id") == [str(n) for n in step.events["offset"][step.events["kind"] == LABEL]]

        for some in reader:
            follow(schedule.steps(some, singly=singly))
        follow(schedule.last_steps())
    assert times == sorted(times)
    return " ".join(seen)


def plain(count):
    return [{"x": 1, "label": "a"}] * count


def test_a_row_is_predicted_and_then_the_label_of_an_earlier_one_arrives():
    assert order(plain(3)) == "i0 L0 i1 L1 i2 L2"
    assert order(plain(4), 2) == "i0 i1 i2 L0 i3 L1 L2 L3"
    assert order(plain(4), "2s") == "i0 i1 i2 L0 i3 L1 L2 L3"
    assert order([{"label": 0}, {"label": None}, {"label": ""}, {"label": False}]) == "i0 L0 i1 i2 i3 L3"


def test_label_timestamps_decide_unless_a_delay_is_given():
    rows = [{"timestamp": t, "label_timestamp": due, "label": "a"} for t, due in [(1, 9), (2, 3), (3, 0), (4, 4)]]
    assert order(rows) == "i0 i1 i2 L1 L2 i3 L3 L0"
    assert order(rows, 0) == "i0 L0 i1 L1 i2 L2 i3 L3"
    with pytest.raises(RepriseError, match="no timestamp"):
        order([{"label_timestamp": 1, "label": "a"}])


def test_a_share_of_the_labels_arrives():
    assert 160 < order(plain(2000), labels=0.1).count("L") < 240


def test_a_requested_label_arrives_at_the_later_of_its_request_and_its_delay():
    asks = {"i0": [0], "i4": [1, 3], "L1": [2]}
    assert order(plain(7), 2, "requested", asks, singly=True) == "i0 i1 i2 L0 i3 i4 L1 L2 i5 L3 i6"


@given(
    st.lists(st.tuples(st.integers(0, 2), st.integers(0, 6)), min_size=1, max_size=20),
    st.sampled_from([None, 0, 3, "2s"]),
    st.integers(1, 6),
    st.sets(st.integers(0, 19)),
)
def test_chunks_and_the_length_of_steps_change_no_order(gaps, delay, chunk, asked):
    rows, time = [], 0
    for gap, wait in gaps:
        rows.append({"timestamp": (time := time + gap), "label_timestamp": time + wait, "label": "a"})
    every = order(rows, delay)
    assert order(rows, delay, chunk=chunk) == every
    assert order(rows, delay, 0.5, chunk=chunk) == order(rows, delay, 0.5)
    wanted = " ".join(event for event in every.split() if event[0] == "i" or int(event[1:]) in asked)
    for singly in (False, True):
        assert order(rows, delay, "requested", {f"i{row}": [row] for row in asked}, chunk, singly) == wanted


@pytest.mark.parametrize(
    ("delay", "labels"), [("-1", "all"), ("soon", "all"), ("9" * 30, "all"), (0, "10"), (0, "nan")]
)
def test_wrong_options_are_refused(delay, labels):
    with pytest.raises(RepriseError, match="--label"):
        Arrival.parse(delay, labels)
