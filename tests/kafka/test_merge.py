import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_app.events.batch import INSTANCE, LABEL
from stream_app.kafka.merge import CLOCK_SKEW, WINDOW_BYTES, Input, Merge, Records

NOW = 1000
FUTURE = NOW + CLOCK_SKEW + 1
PLACES = [(LABEL, 1), (INSTANCE, 2), (LABEL, 0), (INSTANCE, 0)]


def deliver(source, timestamps):
    offsets = np.arange(len(timestamps)) + max(source.read_offset, 0)
    values = [f"{source.kind}/{source.partition}/{offset}".encode() for offset in offsets]
    source.add(
        Records(values, list(values), [[("from", value)] for value in values]), offsets, np.array(timestamps), NOW
    )


def taken(merge, most):
    *records, events = merge.take(most)
    for kind, row, _, partition, offset in events.tolist():
        assert records[kind].values[row] == records[kind].keys[row] == f"{kind}/{partition}/{offset}".encode()
        assert records[kind].headers[row] == [("from", records[kind].values[row])]
    return events[["time", "kind", "partition", "offset"]].tolist()


def merge_of(*inputs):
    merge = Merge()
    for source in inputs:
        merge.include(source)
    return merge


@settings(max_examples=200, deadline=None, derandomize=True)
@given(
    partitions=st.tuples(*[st.lists(st.integers(-1, 8) | st.just(FUTURE), max_size=12)] * len(PLACES)),
    steps=st.lists(st.tuples(st.integers(0, len(PLACES) - 1), st.integers(1, 5), st.integers(0, 6))),
)
def test_the_order_does_not_depend_on_how_records_arrive(partitions, steps):
    expected = []
    for (kind, partition), timestamps in zip(PLACES, partitions, strict=True):
        time = 0
        for offset, timestamp in enumerate(timestamps):
            time = time if timestamp == FUTURE else max(time, timestamp)
            expected.append((time, kind, partition, offset))
    inputs = [Input(kind, "topic", partition) for kind, partition in PLACES]
    merge, unread, merged = merge_of(*inputs), list(partitions), []

    for index, count, most in steps + [(index, 99, 99) for index in range(len(PLACES))]:
        if unread[index]:
            deliver(inputs[index], unread[index][:count])
        unread[index] = unread[index][count:]
        if not unread[index]:
            inputs[index].reach_end(len(partitions[index]))
        merged += taken(merge, most)

    assert merged == sorted(expected)
    assert [(source.next_offset, source.bytes) for source in inputs] == [(len(part), 0) for part in partitions]


def test_a_restart_would_begin_at_the_first_unmerged_record():
    instances, labels = Input(INSTANCE, "instances", 0), Input(LABEL, "labels", 0)
    merge = merge_of(instances, labels)
    deliver(instances, [1, 2, 7, 9])
    deliver(labels, [5])

    assert len(taken(merge, 99)) == 3
    assert (instances.next_offset, instances.merged_time, labels.next_offset) == (2, 2, 1)


def test_a_stalled_input_holds_nothing_back_until_it_delivers_again():
    instances, labels = Input(INSTANCE, "instances", 0), Input(LABEL, "labels", 0)
    merge = merge_of(instances, labels)
    deliver(instances, [5, 6])
    assert taken(merge, 99) == []

    labels.is_stalled = True
    assert len(taken(merge, 99)) == 2

    deliver(instances, [7])
    deliver(labels, [1])
    assert taken(merge, 99) == [(1, LABEL, 0, 0)]


def test_a_window_is_bounded_in_bytes_and_holds_at_least_one_record():
    source, sizes = Input(INSTANCE, "topic", 0), [10] * 50 + [WINDOW_BYTES // 3] * 5 + [WINDOW_BYTES + 1]
    source.add(Records([bytes(size) for size in sizes], [None] * 56, []), np.arange(56), np.zeros(56, np.int64), NOW)
    source.reach_end(56)
    merge = merge_of(source)

    assert [len(merge.take(1000).events) for _ in range(4)] == [52, 3, 1, 0]
    assert source.bytes == 0
