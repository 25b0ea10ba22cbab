"""The Engine. The Kafka worker, the backtest and the Python API are its callers."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self

import numpy as np

from stream_app.core.compiled import Array
from stream_app.core.state.packing import Tree
from stream_app.core.state.parts import Part
from stream_app.engine import journal
from stream_app.engine.capture import Capture
from stream_app.engine.memory.disk import Disk, RamDisk
from stream_app.engine.models import control
from stream_app.engine.models.model import Model
from stream_app.engine.outputs import Outputs
from stream_app.engine.pipeline import Pipeline
from stream_app.engine.quality.figures import overall_weights
from stream_app.engine.resharding.entries import move_entries
from stream_app.engine.resharding.models import move_counts, move_models
from stream_app.engine.shard_state import ShardState
from stream_app.engine.statistics import Statistics, model_statistics, shard_statistics, worst_models
from stream_app.events.batch import EVENT, Batch
from stream_app.events.decoding.decoder import Decoder
from stream_app.events.features.names import feature_types
from stream_app.settings.topology import Topology


class Engine:
    """One shard's models and short-term memory. Synchronous, and for one thread at a time."""

    def __init__(self, topology: Topology, disk: Disk | None = None) -> None:
        """Without a disk, all of short-term memory stays in RAM."""
        self.topology = topology
        self._shard = ShardState(topology, disk or RamDisk())
        self.traits = self._shard.traits
        self._pipeline = Pipeline(self._shard)

    def process(self, batch: Batch) -> Outputs:
        """Where one batch ends and the next begins never changes an output. After a DiskError, nothing has happened."""
        return self._pipeline.process(batch)

    def replay(self, entry: Tree) -> None:
        """Go through a `journal_entry` again, taking what was emitted for it as fact."""
        journal.replay(entry, self._shard, self._pipeline)

    def control(self, command: dict[str, Any], payload: bytes | None = None) -> Outputs:
        """`command` has an `action` from `control.ACTIONS`, a `model`, and perhaps `version` and `id`."""
        decoder = Decoder(self.topology)
        outputs = self.process(
            Batch(decoder.instance_documents([]).table, decoder.label_documents([]).table, np.zeros(0, EVENT))
        )
        outputs.drift_events.append(control.apply_command(self._shard, command, payload))
        return outputs

    def measure_importances(self) -> None:
        """From now on, take the effects of a few hundred of each model's predictions. No output changes."""
        self._pipeline.explainer.measures_importances = True

    def feature_importances(self, model: str) -> dict[str, float]:
        """Each field's mean absolute effect on the log-odds of recent predictions, the largest first.

        It is empty without `measure_importances`, for a young model, and for a strategy other than the default.
        """
        return self._pipeline.explainer.importances(self._shard.admission.model_names.index(model))

    def export_model(self, name: str) -> bytes:
        """The payload of an `import` command."""
        return control.export_model(self._shard, name)

    def import_model(self, data: bytes) -> None:
        """Under its own name. Unlike the command, it raises StateError and makes no event."""
        control.import_model(self._shard, data)

    def rewind_model(self, name: str, model: Model, seen: int) -> None:
        """Put an earlier copy of a frozen model in its place, from when it had seen that many instances."""
        number = control.number_of(self._shard, name)
        self._shard.cache.replace(number, model)
        self._shard.admission.directory.models["seen"][number] = seen

    def erase_some(self, now: int) -> bool | None:
        """Rewrite a segment without what was withdrawn or forgotten, if that is due at `now` milliseconds.

        It changes no result. Returns None if nothing was due, else whether it has finished, so that a snapshot would
        hold none of that.
        """
        return self._shard.memory.erase_some(now)

    def erase_all(self) -> None:
        while self._shard.memory.erase_some(None) is False:
            pass

    def parts(self) -> Iterator[Part]:
        """A snapshot."""
        return self._shard.parts()

    def capture(self, is_stored: Callable[[Part], bool]) -> Capture:
        """A snapshot that stays as it is while batches go on. Only one may be under way."""
        return Capture(self._shard, is_stored)

    @classmethod
    def restore(cls, topology: Topology, parts: Iterable[tuple[str, bytes]], disk: Disk | None = None) -> Self:
        """`parts` may leave out the files of segments that the disk has, or can get."""
        engine = cls(topology, disk)
        engine._shard.restore(parts)
        return engine

    @staticmethod
    def reshard(old: list[Engine], new: list[Engine], shard_of: Callable[[str], int]) -> Iterator[int]:
        """Copy all of `old` into `new`, which must be empty. Yields counts of entries, and is done when exhausted."""
        before, after = ([engine._shard for engine in engines] for engines in (old, new))
        yield from move_entries(before, after, [move_models(shard, after, shard_of) for shard in before], shard_of)
        move_counts(before, after)

    def statistics(self, models: int | None = 20) -> Statistics:
        """The shard's counts, and the details of its first `models` models (None for all)."""
        return shard_statistics(self._shard, models)

    def model_names(self) -> list[str]:
        return list(self._shard.admission.model_names)

    def model_statistics(self, name: str) -> Statistics:
        return model_statistics(self._shard, control.number_of(self._shard, name))

    def worst_models(self, most: int) -> list[Statistics]:
        """A few recent figures of each, the worst first."""
        return worst_models(self._shard, most)

    def has_selective_labels(self) -> Array:
        """By model: whether its labels lean to the instances that it chose."""
        return overall_weights(self._shard.scores) != 1

    def feature_types(self, name: str) -> dict[str, str]:
        """Each feature's type, declared or inferred so far: number, category, text, bag or time."""
        return feature_types(self._shard.cache.peek(control.number_of(self._shard, name)).schema)
