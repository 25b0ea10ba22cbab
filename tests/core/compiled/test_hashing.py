import numpy as np
import pytest

from stream_app.core.compiled.hashing import HASH_TABLE_LAYOUT, table_of
from stream_app.errors import StateError


def test_a_stored_table_that_a_search_could_not_leave_is_refused():
    table = table_of(np.arange(1, 9, dtype=np.uint64) << np.uint64(32), 8)
    assert (HASH_TABLE_LAYOUT.load(HASH_TABLE_LAYOUT.dump(table)) == table).all()
    for damaged in (table[:-1], table[:0], table[1:9]):
        with pytest.raises(StateError, match="no hash table"):
            HASH_TABLE_LAYOUT.load(HASH_TABLE_LAYOUT.dump(damaged))
