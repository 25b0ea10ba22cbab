import numpy as np
import orjson
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_app.core.compiled import record
from stream_app.engine.wire import Served, prediction_records
from stream_app.events.batch import EVENT
from stream_app.events.columns import NO_NAME, Texts

ROW = record(event=np.int32, model=np.int32, ranked=np.int32, concept=np.int32, version=np.int64, served=np.int32)
TEXTS = st.text(min_size=1) | st.sampled_from(['"\\', "\x00\n\x1f" * 300, "ÿ€𝄞"])


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    ids=st.lists(TEXTS, min_size=1, max_size=5),
    model=TEXTS,
    shares=st.dictionaries(TEXTS, st.floats(0, 1) | st.sampled_from([0.0, 1.0, 1e-6, 0.9999996]), max_size=10),
    concept=st.integers(-1, 2**31 - 1),
    version=st.integers(0, 2**62),
    copies=st.sampled_from([1, 300]),
)
def test_messages_are_the_contracts_json(ids, model, shares, concept, version, copies):
    rows = np.tile(np.arange(len(ids))[::-1], copies)
    table = np.array([(0, 1, len(shares), concept, version, 1 if shares else NO_NAME)] * len(rows), ROW)
    codes, probabilities = np.full((len(rows), 10), 9999), np.zeros((len(rows), 10))
    codes[:, : len(shares)], probabilities[:, : len(shares)] = range(1, len(shares) + 1), list(shares.values())

    events = np.zeros(len(rows), EVENT)
    events["row"], table["event"] = rows, range(len(rows))
    names = map(Texts.of, (ids, ["unused", model], ["unused", *shares]))

    messages, keys = prediction_records(Served(table, codes, probabilities, events, *names))

    rest = {
        "model": model,
        "label": next(iter(shares), None),
        "probabilities": {name: np.round(share, 6) for name, share in shares.items()},
        "concept": concept,
        "version": version,
    }
    assert list(map(orjson.loads, messages)) == [{"id": ids[row], **rest} for row in rows]
    assert keys == [ids[row].encode() for row in rows]
