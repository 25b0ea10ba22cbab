"""Compiles the kernels before a worker joins its group, so that no shard waits for them."""

import numpy as np

from stream_app.core.compiled import Array
from stream_app.engine.engine import Engine
from stream_app.engine.journal import journal_entry
from stream_app.events.batch import EVENT, INSTANCE, LABEL, Batch, Instances
from stream_app.events.decoding.decoder import Decoder
from stream_app.events.features.embedding import compile_embedding
from stream_app.settings.engine import Labelling, Memory
from stream_app.settings.loading import load_topology, shipped_topologies
from stream_app.settings.topology import Topology

ROWS = 1500


def warm_up(topology: Topology) -> None:
    """Runs a throwaway Engine over every kind of feature, drifts in labels and inputs, and then recovers it."""
    sizes = (np.random.default_rng(0).random(ROWS) + 2 * (np.arange(ROWS) > ROWS * 0.8)).tolist()
    instances = [
        {"id": row, "features": {"size": size, "kind": f"kind{row % 3}", "note": f"note on row{row % 7}"}}
        for row, size in enumerate(sizes)
    ]
    instances[0]["prediction"] = {"probabilities": {"true": 0.4}}
    labels = [{"id": row, "label": (size % 1 > 0.5) != (row > ROWS * 0.7)} for row, size in enumerate(sizes)]
    events = np.zeros(2 * ROWS, EVENT)
    events["kind"] = np.tile([INSTANCE, LABEL], ROWS)
    events["row"] = events["time"] = np.repeat(np.arange(ROWS), 2)
    decoder, engine = Decoder(topology), Engine(topology)
    tables = decoder.instance_documents(instances).table, decoder.label_documents(labels).table
    engine.process(Batch(*tables, events[:-100]))
    engine.worst_models(1)
    recovered = Engine.restore(topology, ((part.name, part.read()) for part in engine.parts()))
    batch = Batch(*tables, events[-100:])
    outputs = engine.process(batch)
    outputs.predictions.messages()
    recovered.replay(journal_entry(batch, outputs))
    recovered.statistics()
    compile_embedding()  # the notes are too short for word vectors, so that a worker with no text loads none
    _use_the_disk(topology, decoder, tables[0], events[::2])


def _use_the_disk(topology: Topology, decoder: Decoder, instances: Instances, events: Array) -> None:
    """Or a shard would stop to compile when its memory first spills, and again at its first withdrawal."""
    memory = Memory(resident_megabytes=0.002, max_waiting=90)
    labelling = Labelling.model_validate({"silence_means": "false", "silence_after": "1h"})
    small = topology.model_copy(update={"memory": memory, "labelling": labelling})
    documents = [{"id": 50, "label": True}, {"id": 50, "label": False}, {"id": 60, "withdraw": True}]
    engine, labels = Engine(small), decoder.label_documents(documents).table
    for start in range(0, 120, 20):
        engine.process(Batch(instances, labels, events[start : start + 20].copy()))
    for row in range(len(documents)):
        engine.process(Batch(instances, labels, np.array([(LABEL, row, ROWS, 0, 0)], EVENT)))
        engine.process(Batch(instances, labels, events[120 + 20 * row :][:20].copy()))
    engine.erase_all()
    Engine.restore(small, ((part.name, part.read()) for part in engine.parts()))


if __name__ == "__main__":  # an image's build fills the cache this way
    for name in shipped_topologies():
        warm_up(load_topology(name))
