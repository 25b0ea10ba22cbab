"""Writes the present format's fixtures: `python -m tests.core.state.make_fixtures`. Older ones are never rewritten."""

import gzip
import lzma
import tempfile
from pathlib import Path

import numpy as np

from load_tests.harness.application import Application
from load_tests.harness.brokers import any_broker
from stream_app import Reprise
from stream_app.core.state.packing import FORMAT, pack, unpack
from tests.kafka.shards import DrivenShard
from tests.messages import eventful_stream, instance, is_label

FIXTURES = Path(__file__).with_name("fixtures")
SGD = {"kind": "scikit-learn", "estimator": "sklearn.linear_model.SGDClassifier", "term_places": 64}
# A topology and its settings: each strategy, detector and learner, and models that are idle or have not run.
CASES = {
    **{name: (name, {}) for name in ("default", "monitor", "referee", "leaf-shift", "ddm-retrain")},
    "idle": ("default", {"models.max_in_memory": 1, "models.checkpoint_every": 0, "features.word_vectors": "none"}),
    "adwin": ("relearn", {"strategy.detector.kind": "adwin"}),
    "eddm": ("sliding-window", {"strategy.detector.kind": "eddm"}),
    "scikit-learn": ("static", {"strategy.learner": SGD}),
}
APPLICATION = ("name=stored", "topics.prefix=stored-")
MESSAGES = eventful_stream(0, rows=420)
# Memos become free text only just before the state is saved, as a full covariance of word vectors does not compress.
for message in MESSAGES[:-140]:
    if not is_label(message):
        message["features"]["memo"] = message["features"]["memo"].rpartition(" ")[0]


def write(name, data):
    folder = FIXTURES / f"format-{FORMAT}"
    folder.mkdir(exist_ok=True)
    with (folder / f"{name}.xz").open("xb") as file:
        file.write(lzma.compress(data))


def read(path):
    return unpack({".gz": gzip, ".xz": lzma}[path.suffix].decompress(path.read_bytes()))


def saved(name):
    """With what it held, and what it went on to predict."""
    topology, settings = CASES[name]
    reprise = Reprise(topology, {"models.checkpoint_every": 300} | settings)
    reprise.process(MESSAGES[:-100])
    if name == "idle":
        reprise.process([instance(0, "new", x=1), instance(0, "rolled back", x=1)])
        reprise.engine.control({"action": "rollback", "model": "rolled back", "version": 0})
    state, statistics = reprise.save(), reprise.statistics()
    model = reprise.engine.export_model("default")
    later = reprise.process(MESSAGES[-100:]).predictions
    blobs = {"state": np.frombuffer(state, np.uint8), "model": np.frombuffer(model, np.uint8)}
    return pack({**blobs, "statistics": statistics, "messages": MESSAGES[-100:], "predictions": later})


def state_topic():
    """A snapshot, and the journal that a crash left after it."""
    with (
        any_broker() as servers,
        tempfile.TemporaryDirectory() as folder,
        Application(servers, Path(folder), *APPLICATION) as app,
    ):
        app.create_topics()
        for messages in (MESSAGES[:200], MESSAGES[200:300]):
            for message in messages:
                app.send("labels" if is_label(message) else "instances", [message], timestamp=next(app.stamps))
            with DrivenShard(app) as shard:
                shard.read(len(messages))
                if len(messages) == 200:
                    shard.finish()
        app.settle("state")
        records = [
            (record.offset(), record.key().decode(), np.frombuffer(record.value(), np.uint8))
            for record in app.records("state")
            if record.value() is not None
        ]
    labels = sum(map(is_label, MESSAGES[:300]))
    return pack({"records": records, "instances": 300 - labels, "labels": labels})


if __name__ == "__main__":
    for name in CASES:
        write(name, saved(name))
    write("state-topic", state_topic())
