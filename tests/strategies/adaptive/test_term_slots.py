import numpy as np

from stream_app.engine.engine import Engine
from stream_app.settings.loading import load_topology
from tests.messages import instance, label, process, restored


def tickets(rows, queues=30):
    """Each has two words that tell its queue, and ten that nearly never recur."""
    rng, messages = np.random.default_rng(0), []
    for row, queue in enumerate(rng.integers(queues, size=rows).tolist()):
        words = [f"w{it}" for it in rng.integers(10**6, size=10)] + [f"k{queue}x{it}" for it in rng.integers(3, size=2)]
        messages += [instance(row, text=" ".join(words)), label(row, queue)]
    return messages


def served(outputs):
    return list(outputs.predictions.documents())


def test_a_model_at_its_bound_prunes_rare_terms_and_keeps_those_that_tell():
    engine, messages = Engine(load_topology("default", {"models.max_megabytes": 2})), tickets(3000)
    predictions = served(process(engine, messages))[-500:]
    assert (
        np.mean([it["label"] == str(truth["label"]) for it, truth in zip(predictions, messages[-999::2], strict=True)])
        > 0.9
    )
    assert engine.model_statistics("default")["gauges"]["terms_pruned"] > 20_000
    unbounded = Engine(load_topology("default", {}))
    process(unbounded, messages)
    assert len(engine.export_model("default")) < len(unbounded.export_model("default")) / 4


def test_pruning_does_not_depend_on_batches_or_restores():
    topology, messages = load_topology("default", {"models.max_megabytes": 1}), tickets(400)
    engine, found = Engine(topology), []
    for start in range(0, len(messages), 37):
        found += served(process(engine, messages[start : start + 37]))
        engine = restored(engine)
    assert found == served(process(Engine(topology), messages))
