import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_app.core.compiled import record
from stream_app.core.state.packing import FORMAT, MAGIC, pack, unpack
from stream_app.errors import StateError

ROWS = np.zeros(1, record(flag=np.int8, pair=(np.float64, (2,))))  # with clean padding
ROWS["flag"], ROWS["pair"] = 1, [0.5, np.nan]


def test_arrays_and_json_come_back_whole_and_writable():
    tree = unpack(pack({"rows": ROWS, "more": [np.arange(6).reshape(2, 3).T, np.zeros((0, 2)), np.int64(3), None]}))
    assert (tree["rows"].dtype, tree["rows"].tobytes()) == (ROWS.dtype, ROWS.tobytes())
    assert tree["more"][0].tolist() == [[0, 3], [1, 4], [2, 5]]
    assert (tree["more"][1].shape, tree["more"][2:]) == ((0, 2), [3, None])
    assert tree["rows"].flags.writeable


@given(st.data())
def test_damage_anywhere_is_refused(data):
    packed = bytearray(pack({"rows": ROWS}))
    packed[data.draw(st.integers(0, len(packed) - 1))] ^= data.draw(st.integers(1, 255))
    with pytest.raises(StateError):
        unpack(bytes(packed))


def test_a_newer_format_is_refused():
    with pytest.raises(StateError, match="Upgrade"):
        unpack(MAGIC + (FORMAT + 1).to_bytes(4, "little") + pack({})[8:])


def test_objects_are_never_stored_or_loaded():
    with pytest.raises(TypeError):
        pack(np.array([object()]))


def test_the_padding_of_a_record_is_not_stored():
    records = np.frombuffer(b"\x01password"[:8] + bytes(8), np.dtype([("a", np.int8), ("b", np.int64)], align=True))
    assert b"passwor" not in pack(records) and unpack(pack(records)) == records
