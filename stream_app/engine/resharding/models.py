"""Moves each model with its classes, scores and budget, and hands each old shard's counts to a new one."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array
from stream_app.core.compiled.hashing import ABSENT
from stream_app.core.state.layout import Values, layout_of
from stream_app.engine.memory.store import EARLY
from stream_app.engine.quality.scores import Scores
from stream_app.engine.shard_state import ALL_MODELS, ShardState
from stream_app.errors import RepriseError
from stream_app.events.batch import ACCEPTED, LABEL

LATEST = ("sequence", "clock")  # of the join's counts. Each new shard goes on from the highest.
RECOUNTED = ("held", "last_sweep", "expiry_debt")


class Renumbering(NamedTuple):
    """Where one old shard's models go."""

    shards: Array  # these two by old model
    models: Array
    codes: Array  # by old code

    def of_codes(self, codes: Array) -> Array:
        """A negative one is no code, and stays."""
        return np.where(codes >= 0, np.append(self.codes, 0)[codes.clip(0, len(self.codes))], codes)


def move_models(old: ShardState, new: list[ShardState], shard_of: Callable[[str], int]) -> Renumbering:
    names, directory = old.admission.model_names, old.admission.directory
    shards = np.array([shard_of(name) for name in names], np.int64)
    models = np.array([new[shard].admission.model(name) for shard, name in zip(shards, names, strict=True)], np.int64)
    if (models == ABSENT).any():
        raise RepriseError("A shard would have more models than models.max_models allows. Raise that first.")
    owners = directory.codes["model"][: len(old.admission.class_names)]
    classes = zip(shards[owners].tolist(), models[owners].tolist(), old.admission.class_names, strict=True)
    codes = np.array([new[shard].admission.code(model, name) for shard, model, name in classes], np.int64)
    renumbering = Renumbering(shards, models, codes)
    for shard, state in enumerate(new):
        state.make_room(has_carried=len(old.scores.carried_windows) > 0)
        _copy(old, state, np.flatnonzero(shards == shard), np.flatnonzero(shards[owners] == shard), renumbering)
    return renumbering


def _copy(old: ShardState, new: ShardState, models: Array, codes: Array, renumbering: Renumbering) -> None:
    """`models` and `codes` are the old numbers of those that go to this shard."""
    source, target = old.admission.directory, new.admission.directory
    new_models, new_codes = renumbering.models[models], renumbering.codes[codes]
    target.models[new_models], target.codes[new_codes] = source.models[models], source.codes[codes]
    target.codes["model"][new_codes] = renumbering.models[source.codes["model"][codes]]
    for field in ("silence_code", "slowest"):
        target.models[field][new_models] = renumbering.of_codes(source.models[field][models])
    width = min(source.class_codes.shape[1], target.class_codes.shape[1])
    target.class_codes[new_models, :width] = renumbering.of_codes(source.class_codes[models, :width])
    new.budgets[new_models] = old.budgets[models]

    for before, after, layout in zip(old.scores, new.scores, layout_of(Scores).fields.values(), strict=True):
        axis = layout.axes[0] if isinstance(layout, Values) else "code"
        if axis == "model":
            after[new_models] = before[models]
        elif axis == "code" and len(before):
            after[new_codes] = before[codes]
    new.scores.pairs["codes"][new_models] = renumbering.of_codes(old.scores.pairs["codes"][models])

    numbers = dict(zip(models.tolist(), new_models.tolist(), strict=True))
    new.cache.take_over(old.cache, numbers)
    totals = Counter(new.drift_counts.get(ALL_MODELS))
    for before, after in numbers.items():
        if counts := old.drift_counts.get(str(before)):
            new.drift_counts[str(after)] = dict(counts)
            totals.update(counts)
    new.drift_counts[ALL_MODELS] = dict(totals)


def move_counts(old: list[ShardState], new: list[ShardState]) -> None:
    """Their sums over the shards stay, and each shard's own accounts balance. Follows the moving of the entries."""
    for number, state in enumerate(old):
        target = new[number % len(new)]
        for name in set(target.memory.counts.dtype.names or ()) - {*LATEST, *RECOUNTED}:
            target.memory.counts[name] += state.memory.counts[name]
        target.admission.directory.intake[:] += state.admission.directory.intake
        target.admission.directory.intake[LABEL, ACCEPTED] -= state.memory.store.queues[EARLY]["size"]
        target.scores.delays[:] += state.scores.delays
        for name, count in state.admission.refused.items():
            target.admission.refused[name] += count
        target.encoder.restore(
            {name: count + target.encoder.state()[name] for name, count in state.encoder.state().items()}
        )
    for state in new:
        state.admission.directory.intake[LABEL, ACCEPTED] += state.memory.store.queues[EARLY]["size"]
        state.commands = list(dict.fromkeys(command for other in old for command in other.commands))
        for name in LATEST:
            state.memory.counts[name] = max(other.memory.counts[0][name] for other in old)
        # What was erased has not been copied.
        state.memory.erasure_schedule["done"] = state.memory.erasure_schedule["up_to"] = state.memory.counts["erasures"]
