"""Holds the scratch arrays that a batch's work is sorted in."""

import numpy as np

from stream_app.core.compiled import Array, grown
from stream_app.core.rows import TERM
from stream_app.core.steps import RANKED, RANKED_CLASSES, STEP, StepBatch
from stream_app.engine.memory.store import Store
from stream_app.engine.models.directory import Directory
from stream_app.engine.scheduling import Grouping, StepArrays, group_instances, group_matches, write_steps
from stream_app.events.batch import Batch

Runs = list[list[int]]  # a model, a start and a stop


class Scheduler:
    """What it returns is good until its next call."""

    def __init__(self) -> None:
        owners, places, order = np.zeros((3, 0), np.int32)
        self.grouping = Grouping(owners, places, order, np.zeros((0, 3), np.int64), np.zeros(0, np.int64))
        self._steps, self._rankings = np.zeros(0, STEP), np.zeros((0, RANKED_CLASSES), RANKED)
        self._numbers, self._terms = np.zeros(0, np.float32), np.zeros(0, TERM)
        self._words = self._numbers.view(np.uint32), self._terms.view(np.uint32)

    def instances_by_model(self, events: Array, admitted: Array, directory: Directory) -> Runs:
        """Runs of `grouping.order`, which holds indices of events."""
        self._make_room(len(events), directory)
        return self.grouping.runs[: group_instances(events, admitted, self.grouping)].tolist()

    def step_batch(
        self, batch: Batch, matches: Array, store: Store, directory: Directory, budgets: Array
    ) -> tuple[StepBatch, Runs]:
        """The steps of the matches. `grouping.places` then holds the step of each match."""
        self._make_room(len(matches), directory)
        count, numbers, terms = group_matches(matches, store, directory, self.grouping)
        runs = self.grouping.runs[:count].tolist()
        if numbers > len(self._numbers) or terms > len(self._terms):
            self._numbers, self._terms = grown(self._numbers, numbers), grown(self._terms, terms)
            self._words = self._numbers.view(np.uint32), self._terms.view(np.uint32)
        steps = self._steps[: runs[-1][2] if runs else 0]
        arrays, confidences = StepArrays(steps, *self._words, self._rankings), batch.instances.carried.confidences
        write_steps(matches, self.grouping.order, store, directory, batch.events, confidences, arrays)
        return StepBatch(
            steps, self._numbers, self._terms, store.instance_records, store.outcomes, budgets, self._rankings
        ), runs

    def _make_room(self, items: int, directory: Directory) -> None:
        if items > len(self._steps) or len(directory.models) > len(self.grouping.cursors):
            self._steps, self._rankings = grown(self._steps, items), grown(self._rankings, items)
            *by_item, cursors = self.grouping
            by_item = [grown(array, len(self._steps)) for array in by_item]
            self.grouping = Grouping(*by_item, grown(cursors, len(directory.models)))  # type: ignore[call-arg]
