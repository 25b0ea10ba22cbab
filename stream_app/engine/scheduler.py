"""Holds the scratch arrays that a batch's work is sorted in."""

import numpy as np

from stream_app.core.compiled import Array, grown
from stream_app.core.compiled.kernels import unchecked
from stream_app.core.decisions import NO_THRESHOLD, scaled_thresholds
from stream_app.core.instance_records import SHARES
from stream_app.core.rows import TERM
from stream_app.core.steps import RANKED, RANKED_CLASSES, STEP, StepBatch
from stream_app.engine.carried import NOTHING_CARRIED, carried_arrays
from stream_app.engine.memory.store import Store
from stream_app.engine.models.directory import Directory
from stream_app.engine.reasons import Explainer
from stream_app.engine.scheduling import Grouping, StepArrays, group_instances, group_matches, keep_extras, write_steps
from stream_app.engine.shard_state import ShardState
from stream_app.events.batch import Batch, Carried

Runs = list[list[int]]  # a model, a start and a stop


class Scheduler:
    """What it returns is good until its next call."""

    def __init__(self, shard: ShardState, explainer: Explainer) -> None:
        self._shard, self._explainer, topology = shard, explainer, shard.topology
        self._by_name = scaled_thresholds(topology.decision.thresholds, topology.messages.class_aliases)
        self._by_code, self._coded = np.zeros(0), 0
        self._thresholds: Array = np.zeros((0, 0))
        self._carried = np.zeros((0, RANKED_CLASSES), RANKED)
        self._carried_table: Carried | None = None
        self._carried_arrays = NOTHING_CARRIED
        self._policy = (
            SHARES if shard.traits.serves_carried else SHARES // 2,
            topology.labelling.silence_means is not None,
        )
        owners, places, order = np.zeros((3, 0), np.int32)
        self.grouping = Grouping(owners, places, order, np.zeros((0, 3), np.int64), np.zeros(0, np.int64))
        self._steps, self._rankings = np.zeros(0, STEP), np.zeros((0, RANKED_CLASSES), RANKED)
        self._numbers, self._terms = np.zeros(0, np.float32), np.zeros(0, TERM)
        self._extras, self._arrivals, self._has_extras = np.zeros(0, np.uint16), np.zeros(0, np.int32), False
        self._words = self._numbers.view(np.uint32), self._terms.view(np.uint32)

    def instances_by_model(self, events: Array, admitted: Array, directory: Directory) -> Runs:
        """Runs of `grouping.order`, which holds indices of events."""
        self._make_room(len(events), directory)
        return self.grouping.runs[: unchecked(group_instances)(events, admitted, self.grouping)].tolist()

    def step_batch(self, batch: Batch, matches: Array) -> tuple[StepBatch, Runs]:
        """The steps of the matches. `grouping.places` then holds the step of each match."""
        shard, store, directory = self._shard, self._shard.memory.store, self._shard.admission.directory
        self._make_room(len(matches), directory)
        count, numbers, terms, extras = unchecked(group_matches)(matches, store, directory, self.grouping)
        runs = self.grouping.runs[:count].tolist()
        if numbers > len(self._numbers) or terms > len(self._terms):
            self._numbers, self._terms = grown(self._numbers, numbers), grown(self._terms, terms)
            self._words = self._numbers.view(np.uint32), self._terms.view(np.uint32)
        self._has_extras = extras > 0
        if extras > len(self._extras) or (extras and len(store.links) > len(self._arrivals)):
            self._extras, self._arrivals = grown(self._extras, extras), grown(self._arrivals, len(store.links))
        if batch.instances.carried is not self._carried_table:  # one table may serve many batches
            self._carried_table, self._carried_arrays = batch.instances.carried, carried_arrays(batch.instances.carried)
        steps, answers = self._steps[: runs[-1][2] if runs else 0], (self._rankings, self._extras)
        arrays = StepArrays(
            steps, *self._words, *answers, self._arrivals, self._carried, shard.scores.pairs, *self._policy
        )
        unchecked(write_steps)(
            matches,
            self.grouping.order,
            store,
            directory,
            batch.events,
            batch.instances.times,
            self._carried_arrays,
            arrays,
        )
        if self._by_name:
            self._set_thresholds(self.grouping.runs[:count, 0], directory)
        explained = self._explainer.wanted(
            self.grouping.runs[:count, 0], directory.class_codes, shard.admission.class_names
        )
        rows, by_slot = (steps, self._numbers, self._terms), (store.instance_records, store.outcomes)
        return StepBatch(*rows, *by_slot, shard.budgets, *answers, self._carried, self._thresholds, explained), runs

    def keep_extras(self, step_batch: StepBatch, store: Store) -> None:
        """Once the strategies have run."""
        if self._has_extras:
            unchecked(keep_extras)(store, step_batch.steps, step_batch.extras)

    def _set_thresholds(self, models: Array, directory: Directory) -> None:
        names, known = self._shard.admission.class_names, self._coded
        self._by_code, self._coded = grown(self._by_code, len(names)), len(names)
        self._by_code[known : len(names)] = [self._by_name.get(name, NO_THRESHOLD) for name in names[known:]]
        if self._thresholds.shape != directory.class_codes.shape:
            self._thresholds = np.zeros(directory.class_codes.shape)
        self._thresholds[models] = self._by_code[directory.class_codes[models]]

    def _make_room(self, items: int, directory: Directory) -> None:
        if items > len(self._steps) or len(directory.models) > len(self.grouping.cursors):
            self._steps, self._rankings = grown(self._steps, items), grown(self._rankings, items)
            self._carried = grown(self._carried, items)
            *by_item, cursors = self.grouping
            by_item = [grown(array, len(self._steps)) for array in by_item]
            self.grouping = Grouping(*by_item, grown(cursors, len(directory.models)))  # type: ignore[call-arg]
