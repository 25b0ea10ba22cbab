"""The settings that are stored with a shard's state, and the changes to them that a worker refuses."""

from stream_app.core.state.packing import FORMAT, Tree
from stream_app.engine.compatibility import identity_of, refuse_incompatible
from stream_app.errors import StateError
from stream_app.kafka.topics import input_topics
from stream_app.settings.topology import Topology

# These may change between runs, and decide what an Engine makes of a journal entry.
REPLAY_SECTIONS = ("features", "memory", "models", "labelling")


def stored_settings(topology: Topology) -> Tree:
    sections = topology.model_dump(mode="json", include=set(REPLAY_SECTIONS))
    return {
        "format": FORMAT,
        "routing": _routing(topology),
        "identity": identity_of(topology),
        "seed": topology.seed,
    } | sections


def check_compatible(stored: Tree, topology: Topology) -> None:
    for key, now in _routing(topology).items():
        if (before := stored["routing"][key]) != now:
            moving = "start under a new name and bring the models over with `reprise models export` and `import`"
            raise StateError(
                f"The state of {topology.name} was written with {key} = {before}, and this worker has {now}. Set it "
                f"back, or {'run `reprise reshard`' if key == 'shards' else moving}."
            )
    refuse_incompatible(stored["identity"], topology)


def as_stored(stored: Tree, topology: Topology) -> Topology:
    """The topology that a journal was written under, as far as this version knows its settings."""
    changes = {"seed": stored["seed"]}
    for name in REPLAY_SECTIONS:
        section = type(getattr(topology, name))
        known = {key: value for key, value in stored[name].items() if key in section.model_fields}
        changes[name] = section.model_validate(known)
    return topology.model_copy(update=changes)


def _routing(topology: Topology) -> Tree:
    """What decides which records a shard has already seen."""
    return {
        "shards": topology.shards,
        "keyed_by_model": topology.keyed_by_model and topology.shards > 1,
        "input topics": input_topics(topology),
    }
