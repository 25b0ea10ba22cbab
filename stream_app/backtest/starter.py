"""The topology that `reprise init` prints: what the user chose, and the feature types that a file's first rows show."""

from contextlib import closing
from typing import Any

import tomli_w

from stream_app.backtest.files.rows import RowReader
from stream_app.backtest.files.schedule import Arrival
from stream_app.backtest.replay import Replay
from stream_app.errors import RepriseError
from stream_app.settings.loading import load_topology
from stream_app.settings.topology import Topology

MOST_LISTED = 200
MOST_MODELS = 20


def starter_topology(reader: RowReader, rows: int, base: str, topology: Topology) -> str:
    """`topology` is the one named `base`, with the user's changes."""
    with closing(Replay(reader, topology, Arrival(delay_rows=0, share=0))) as replay:
        types = _inferred_types(replay, rows)
    # A declared name is also a pattern, and the keys of a bag are too many to list.
    listed = {name: kind for name, kind in types.items() if kind != "bag" and not set(name) & {"*", "?"}}
    if len(listed) > MOST_LISTED:
        listed = dict([(name, kind) for name, kind in listed.items() if kind != "number"][:MOST_LISTED])
    # Secrets belong in REPRISE_KAFKA_* variables, not in a file that is likely to be committed.
    dumps = (some.model_dump(mode="json", exclude={"kafka", "registry"}) for some in (topology, load_topology(base)))
    table: dict[str, Any] = {"extends": base, "name": topology.name} | _changes(*dumps)
    features = table.setdefault("features", {})
    features["types"] = dict(sorted(listed.items())) | dict(topology.features.types)
    if reader.ignored:
        features["ignore"] = [*topology.features.ignore, *reader.ignored]
    comments = [
        f"# Feature types inferred from {reader.count:,} rows. Check them: a code such as a postcode is a category.",
        "# The types are number, category, text, time and bag. Use this file with --topology PATH.",
    ]
    if len(listed) < len(types):
        comments.append(f"# {len(types) - len(listed):,} more numbers or keys of a bag are left to be inferred.")
    return "\n".join([*comments, "", tomli_w.dumps(table)])


def _inferred_types(replay: Replay, rows: int) -> dict[str, str]:
    for _ in replay:
        if replay.reader.count >= rows:
            break
    models = replay.engine.model_names()[:MOST_MODELS]
    if not models:
        raise RepriseError("The file has no row that can be read.")
    return {name: kind for model in reversed(models) for name, kind in replay.engine.feature_types(model).items()}


def _changes(changed: dict[str, Any], base: dict[str, Any]) -> dict[str, Any]:
    """A section of another `kind` starts afresh, so all of it is a change."""
    base = base if changed.get("kind") == base.get("kind") else {}
    return {
        key: _changes(value, base.get(key) or {}) if isinstance(value, dict) else value
        for key, value in changed.items()
        if value is not None and value != base.get(key)
    }
