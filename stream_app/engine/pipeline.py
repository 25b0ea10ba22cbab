"""The stages that a batch goes through: admit, encode, join, run each model's strategy, score."""

import traceback
from collections.abc import Callable
from operator import itemgetter
from typing import NamedTuple, cast

import numpy as np

from stream_app.core.compiled import Array, Record
from stream_app.core.compiled.kernels import unchecked
from stream_app.core.instance_records import SHARES, UNSERVED
from stream_app.core.steps import RANKED_CLASSES, StepBatch
from stream_app.core.strategy import AsksAboutPast, Change, Effects
from stream_app.engine.memory.join_state import ARRIVED, LABELLED
from stream_app.engine.memory.memory import ShortTermMemory
from stream_app.engine.memory.store import NOWHERE
from stream_app.engine.messages import change_event, plain_event, refused_label, why_refused
from stream_app.engine.models.directory import FAILED
from stream_app.engine.outputs import Message, Outputs, Predictions, Refusal, Scored
from stream_app.engine.quality.class_windows import LISTED
from stream_app.engine.quality.scoring import SCORED, SERVED, ScoringArrays, score
from stream_app.engine.reasons import Explainer, by_field, reasons_of
from stream_app.engine.scheduler import Runs, Scheduler
from stream_app.engine.scheduling import next_boundary
from stream_app.engine.shard_state import ShardState
from stream_app.events.batch import LABEL, Batch


class StrategyReports(NamedTuple):
    """What the strategies reported besides predictions, each with the step that it came from."""

    events: list[tuple[int, Message]]
    past_requests: list[tuple[int, int]]  # with the slot asked about
    failures: list[str]
    reasons: dict[int, list[Message]]  # by event


# Called between the strategies and the scoring, with the step of each match. A replay uses it.
Amendment = Callable[[Array, Array, StepBatch, StrategyReports], None]


class _PastInstances:
    """What a strategy keeps to find earlier instances. It must not lead back to the models, which would be a cycle."""

    def __init__(self, memory: ShortTermMemory) -> None:
        self._memory = memory
        self.fault: Exception | None = None  # of the disk, and so none of the model that asked

    def slots_by_position(self, model: int, positions: Array) -> Array:
        try:
            return self._memory.slots_by_position(model, positions)
        except Exception as error:
            self.fault = error
            raise


class Pipeline:
    def __init__(self, shard: ShardState) -> None:
        self.explainer = Explainer(shard.topology)
        self._shard, self._scheduler = shard, Scheduler(shard, self.explainer)
        self._serves_carried = shard.traits.serves_carried
        self._listed = np.zeros(SHARES + 1, LISTED)
        self._checkpoint_every = shard.topology.models.checkpoint_every
        self._past = _PastInstances(shard.memory)

    def process(self, batch: Batch, amend: Amendment | None = None) -> Outputs:
        shard = self._shard
        if not batch.events.flags.c_contiguous:  # as every other array is, which `unchecked` relies on
            batch = batch._replace(events=batch.events.copy())
        shard.cache.prepare()
        shard.memory.prepare()
        admitted, refusals = shard.admission.admit(batch)
        matches = shard.memory.join(batch, admitted, *self._encode(batch, admitted))
        shard.make_room(bool(batch.instances.carried.labels.names))
        step_batch, runs = self._scheduler.step_batch(batch, matches)
        if batch.is_history:
            reports = self._run_history(matches, step_batch, runs)
        else:
            reports = self._run_strategies(step_batch, runs)
        self._scheduler.keep_extras(step_batch, shard.memory.store)
        if amend is not None:
            amend(matches, self._scheduler.grouping.places, step_batch, reports)
        outputs = self._outputs(batch, matches, step_batch, reports, refusals)
        shard.memory.end_batch()
        shard.cache.end_turn(len(batch.events))
        return outputs

    def _encode(self, batch: Batch, admitted: Array) -> tuple[Array, ...]:
        shard, encoder, directory = self._shard, self._shard.encoder, self._shard.admission.directory
        encoder.begin(batch.instances.cells, batch.events, admitted["model"], batch.instances.times)
        runs = (
            self._scheduler.instances_by_model(batch.events, admitted, directory) if len(batch.instances.status) else []
        )
        for number, start, stop in runs:
            model = shard.cache.use(number)
            model.schema = encoder.encode(model.schema, self._scheduler.grouping.order, start, stop)
        rows = encoder.rows
        return rows.spans, rows.numbers.view(np.uint32), rows.terms.view(np.uint32), encoder.text_vectors()

    def _run_history(self, matches: Array, step_batch: StepBatch, runs: Runs) -> StrategyReports:
        """With a budget of nothing, so that none is spent or saved up. Only a model's failure is reported."""
        arrived, counts = matches["slot"][matches["kind"] == ARRIVED], self._shard.memory.counts
        step_batch.instance_records["reason"][arrived] = UNSERVED
        counts["predicted"] -= len(arrived)
        counts["history"] += len(arrived)
        reports = self._run_strategies(step_batch._replace(budgets=np.zeros_like(step_batch.budgets)), runs)
        return reports._replace(events=[(step, it) for step, it in reports.events if it["kind"] == "control"])

    def _run_strategies(self, step_batch: StepBatch, runs: Runs) -> StrategyReports:
        """Each run is cut at a new class or a checkpoint, so that what is done there
        does not depend on where batches end.
        """
        reports, models = StrategyReports([], [], [], {}), self._shard.admission.directory.models
        modes, classes = models["mode"], step_batch.steps["classes"]
        boundary = next_boundary(step_batch.steps, 0, self._checkpoint_every)
        for number, start, stop in runs:
            while start < stop:
                end = min(stop, boundary + 1)
                if modes[number] != FAILED:
                    self._run(number, step_batch, start, end, int(classes[end - 1]), reports)
                if end > boundary:
                    self._at_boundary(number, step_batch, boundary, reports)
                    boundary = next_boundary(step_batch.steps, end, self._checkpoint_every)
                start = end
        return reports

    def _run(
        self, number: int, step_batch: StepBatch, start: int, stop: int, classes: int, reports: StrategyReports
    ) -> None:
        model = self._shard.cache.use(number)
        if self._shard.traits.asks_about_past:
            cast(AsksAboutPast, model.strategy).slots_by_position = self._past.slots_by_position
        try:
            for report in model.run(step_batch, start, stop, classes):
                if isinstance(report, Change):
                    seen, names = step_batch.steps[report.step]["seen"], self._shard.admission.classes_of(number)
                    rows = self._shard.encoder.rows_until(model.schema, number, step_batch.steps[report.step]["event"])
                    reports.events.append((report.step, change_event(report, seen, model.schema, rows, names)))
                elif isinstance(report, Effects):
                    effects = by_field(report, model.schema)
                    reports.reasons[int(step_batch.steps[report.step]["event"])] = reasons_of(effects)
                    if report.is_sample and self.explainer.measures_importances:
                        self.explainer.add_sample(number, effects)
                else:
                    reports.past_requests.append(report)
        except MemoryError:
            raise
        except Exception as error:
            if error is self._past.fault:
                raise
            # One model's fault must not stop the others. It serves null until it is unfrozen, rolled back or replaced.
            self._shard.admission.directory.models[number]["mode"] = FAILED
            details = {"command": "fail", "detail": type(error).__name__}
            reports.events.append(
                (stop - 1, plain_event("control", step_batch.steps[stop - 1]["seen"], None, **details))
            )
            reports.failures.append(f"Model {self._shard.admission.model_names[number]!r}: {traceback.format_exc()}")

    def _at_boundary(self, number: int, step_batch: StepBatch, place: int, reports: StrategyReports) -> None:
        shard, step = self._shard, step_batch.steps[place]
        if shard.admission.directory.models[number]["mode"] == FAILED:
            return
        if step["is_new_class"]:
            name = shard.admission.classes_of(number)[step["label"]]
            concept = int(shard.cache.use(number).strategy.gauges()["concept"])
            reports.events.append((place, plain_event("new_class", step["seen"], concept, label=name)))
        if self._checkpoint_every and step["version"] % self._checkpoint_every == 0:
            shard.cache.checkpoints.add(number, int(step["version"]), shard.cache.use(number).strategy.state())

    def _outputs(
        self, batch: Batch, matches: Array, step_batch: StepBatch, reports: StrategyReports, refusals: list[Refusal]
    ) -> Outputs:
        shard, names, directory = self._shard, self._shard.vocabulary, self._shard.admission.directory
        ranks = min(len(batch.events), len(matches)), min(RANKED_CLASSES, max(1, directory.class_codes.shape[1]))
        results = ScoringArrays(
            np.empty(ranks[0], SERVED),
            np.empty(ranks, np.int32),
            np.empty(ranks),
            np.empty(len(matches), SCORED),
            self._listed,
        )
        places = self._scheduler.grouping.places
        served, scored, requests, unmatched = unchecked(score)(
            matches, places, step_batch, directory, self._serves_carried, shard.scores, results
        )
        table, codes, probabilities = (array[:served] for array in results[:3])
        predictions = Predictions(table, names, codes, probabilities, batch)
        if self.explainer.classes:
            rows = self.explainer.rows_to_explain(table["served"])
            predictions.reasons = {row: reports.reasons.get(int(table["event"][row]), []) for row in rows}
        outputs = Outputs(predictions, Scored(results.scored[:scored], names), [], [], refusals, reports.failures)
        order = self._scheduler.grouping.order
        for place, event in sorted(reports.events, key=lambda note: order[note[0]]):
            outputs.drift_events.append(shard.announce(int(step_batch.steps[place]["model"]), event))
        if requests or reports.past_requests:
            outputs.label_requests = self._requests(step_batch, reports)
        if unmatched:
            refusals += (self._refusal(batch, match) for match in matches[matches["kind"] > LABELLED])
        return outputs

    def _requests(self, step_batch: StepBatch, reports: StrategyReports) -> list[Message]:
        shard, steps, order = self._shard, step_batch.steps, self._scheduler.grouping.order
        own = np.flatnonzero(steps["reason"])
        asked = [*reports.past_requests, *zip(own.tolist(), steps["slot"][own].tolist(), strict=True)]
        places, slots = (np.array(column) for column in zip(*asked, strict=True))
        columns = (
            order[places],
            slots,
            steps["model"][places],
            step_batch.instance_records["reason"][slots],
            steps["time"][places],
        )
        rows = sorted(zip(*(column.tolist() for column in columns), strict=True), key=itemgetter(0))
        return [shard.request(shard.memory.id_of(slot), model, reason, time) for _, slot, model, reason, time in rows]

    def _refusal(self, batch: Batch, match: Record) -> Refusal:
        slot, event, topology = int(match["slot"]), int(match["event"]), self._shard.topology
        if slot != NOWHERE:
            return refused_label(match["kind"], self._shard.memory.early_label(slot), topology)
        *_, partition, offset = batch.events[event].item()
        return Refusal(LABEL, partition, offset, *why_refused(match["kind"], topology), None, event)
