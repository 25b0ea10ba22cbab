import orjson

from stream_app.engine.engine import Engine
from stream_app.events.decoding import decoder as decoding
from stream_app.settings.loading import load_topology
from tests.messages import batch_of, eventful_stream, is_label


def test_decoding_in_runs_changes_nothing(monkeypatch):
    topology, messages = load_topology(), eventful_stream(3, models=("eu", "us"))
    messages[5::97] = [b"not JSON"] * len(messages[5::97])
    records = [
        orjson.dumps(it) if isinstance(it, dict) else it for it in messages if it == b"not JSON" or not is_label(it)
    ]
    results = []
    for run_bytes in (10**9, 1):
        monkeypatch.setattr(decoding, "RUN_BYTES", run_bytes)
        outputs = Engine(topology).process(batch_of(topology, messages))
        rejections = decoding.Decoder(topology).instances(records, [b"key"] * len(records)).rejections
        results.append((outputs.predictions.messages(), outputs.scored.carried, outputs.drift_events, rejections))
    assert results[0] == results[1]
    assert max(results[0][-1]) > 10 * decoding.FEWEST_IN_A_RUN
