"""The stages that a batch goes through: admit, encode, join, run each model's strategy, score."""

import traceback
from collections.abc import Callable
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from stream_app.compiled import Array, Record
from stream_app.engine.announcements import change_event, plain_event, unmatched_label
from stream_app.engine.directory import FAILED
from stream_app.engine.outputs import Message, Outputs, Predictions, Refusal, Scored
from stream_app.engine.scheduler import Runs, Scheduler
from stream_app.engine.scheduling import next_landmark
from stream_app.engine.scoring import SCORED, SERVED, Results, score
from stream_app.engine.shard import Shard
from stream_app.events.batch import Batch
from stream_app.memory.join import UNMATCHED, Arrivals
from stream_app.strategies.interface import Change
from stream_app.strategies.work import RANKED_CLASSES, Work


class Notes(NamedTuple):
    """What the strategies reported besides predictions, each with the step that it came from."""

    events: list[tuple[int, Message]]
    past_requests: list[tuple[int, int]]  # with the slot asked about
    failures: list[str]


# Called between the strategies and the scoring, with the step of each match. A replay uses it.
Amendment = Callable[[Array, Array, Work, Notes], None]


class Pipeline:
    def __init__(self, shard: Shard) -> None:
        self._shard, self._scheduler = shard, Scheduler()
        self._echoes = shard.topology.strategy.kind == "monitor"
        self._checkpoint_every = shard.topology.models.checkpoint_every

    def process(self, batch: Batch, amend: Amendment | None = None) -> Outputs:
        shard = self._shard
        admitted, refusals = shard.admission.admit(batch)
        shard.make_room()
        matches = shard.memory.join(self._encode(batch, admitted), batch.complete_until)
        work, runs = self._scheduler.work(batch, matches, shard.memory.store, shard.admission.directory, shard.budgets)
        notes = self._run_strategies(work, runs)
        if amend is not None:
            amend(matches, self._scheduler.grouping.places, work, notes)
        outputs = self._outputs(batch, matches, work, notes, refusals)
        shard.memory.end_batch()
        shard.shelf.end_turn(len(batch.events))
        return outputs

    def _encode(self, batch: Batch, admitted: Array) -> Arrivals:
        shard, encoder, directory = self._shard, self._shard.encoder, self._shard.admission.directory
        encoder.begin(batch.instances.cells, batch.events)
        runs = self._scheduler.instances_by_model(batch.events, admitted, directory)
        for number, start, stop in runs:
            model = shard.shelf.use(number)
            model.schema = encoder.encode(model.schema, self._scheduler.grouping.order, start, stop)
        ids, rows = (batch.instances.ids, batch.labels.ids), encoder.rows
        words = rows.numbers.view(np.uint32), rows.terms.view(np.uint32)
        return Arrivals(batch.events, admitted, *ids, rows.spans, *words, directory.models)

    def _run_strategies(self, work: Work, runs: Runs) -> Notes:
        """Each run is cut at its landmarks, so that what is done there does not depend on where batches end."""
        notes, models = Notes([], [], []), self._shard.admission.directory.models
        modes, classes = models["mode"], models["classes"]
        landmark = next_landmark(work.steps, 0, self._checkpoint_every)
        for number, start, stop in runs:
            while start < stop:
                end = min(stop, landmark + 1)
                if modes[number] != FAILED:
                    self._run(number, work, start, end, int(classes[number]), notes)
                if end > landmark:
                    self._at_landmark(number, work, landmark, notes)
                    landmark = next_landmark(work.steps, end, self._checkpoint_every)
                start = end
        return notes

    def _run(self, number: int, work: Work, start: int, stop: int, classes: int, notes: Notes) -> None:
        model = self._shard.shelf.use(number)
        try:
            for report in model.run(work, start, stop, classes):
                if isinstance(report, Change):
                    seen, names = work.steps[report.step]["seen"], self._shard.admission.classes_of(number)
                    notes.events.append((report.step, change_event(report, seen, model.schema, names)))
                else:
                    notes.past_requests.append(report)
        except MemoryError:
            raise
        except Exception as error:
            # One model's fault must not stop the others. It serves null until it is unfrozen, rolled back or replaced.
            self._shard.admission.directory.models[number]["mode"] = FAILED
            details = {"command": "fail", "detail": type(error).__name__}
            notes.events.append((stop - 1, plain_event("control", work.steps[stop - 1]["seen"], None, **details)))
            notes.failures.append(f"Model {self._shard.admission.model_names[number]!r}: {traceback.format_exc()}")

    def _at_landmark(self, number: int, work: Work, place: int, notes: Notes) -> None:
        shard, step = self._shard, work.steps[place]
        if shard.admission.directory.models[number]["mode"] == FAILED:
            return
        if step["is_new_class"]:
            name = shard.admission.classes_of(number)[step["label"]]
            concept = int(shard.shelf.use(number).strategy.gauges()["concept"])
            notes.events.append((place, plain_event("new_class", step["seen"], concept, label=name)))
        if self._checkpoint_every and step["version"] % self._checkpoint_every == 0:
            shard.shelf.checkpoint(number, int(step["version"]))

    def _outputs(self, batch: Batch, matches: Array, work: Work, notes: Notes, refusals: list[Refusal]) -> Outputs:
        shard, names, directory = self._shard, self._shard.vocabulary, self._shard.admission.directory
        ranks = min(len(batch.events), len(matches)), min(RANKED_CLASSES, max(1, directory.class_codes.shape[1]))
        results = Results(
            np.empty(ranks[0], SERVED), np.empty(ranks, np.int32), np.empty(ranks), np.empty(len(matches), SCORED)
        )
        places = self._scheduler.grouping.places
        served, scored, requests, unmatched = score(
            matches, places, work, directory, self._echoes, shard.scores, results
        )
        table, codes, probabilities = (array[:served] for array in results[:3])
        predictions = Predictions(table, names, codes, probabilities, batch)
        outputs = Outputs(predictions, Scored(results.scored[:scored], names), [], [], refusals, notes.failures)
        order = self._scheduler.grouping.order
        for place, event in sorted(notes.events, key=lambda note: order[note[0]]):
            outputs.drift_events.append(shard.announce(int(work.steps[place]["model"]), event))
        if requests or notes.past_requests:
            outputs.label_requests = self._requests(work, notes)
        if unmatched:
            refusals += map(self._unmatched, matches[matches["kind"] == UNMATCHED])
        return outputs

    def _requests(self, work: Work, notes: Notes) -> list[Message]:
        shard, steps, order = self._shard, work.steps, self._scheduler.grouping.order
        own = np.flatnonzero(steps["reason"])
        asked = [*notes.past_requests, *zip(own.tolist(), steps["slot"][own].tolist(), strict=True)]
        places, slots = (np.array(column) for column in zip(*asked, strict=True))
        columns = order[places], slots, steps["model"][places], work.tickets["reason"][slots], steps["time"][places]
        rows = sorted(zip(*(column.tolist() for column in columns), strict=True), key=itemgetter(0))
        return [shard.request(shard.memory.id_of(slot), model, reason, time) for _, slot, model, reason, time in rows]

    def _unmatched(self, match: Record) -> Refusal:
        memory, names, slot = self._shard.memory, self._shard.vocabulary, int(match["slot"])
        model, label = names.models[match["model"]], names.classes[match["code"]]
        return unmatched_label(memory.id_of(slot), model, label, *memory.origin_of(slot))
