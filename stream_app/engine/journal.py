"""A batch and what was emitted for it, as data. A replay takes those outputs as fact.

Another version or CPU may compute other predictions, requests and events. The join and the budget must agree with
what the world has seen, so the replay overwrites them; only the learners go by what they compute now.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array
from stream_app.core.instance_records import NO_CLASS, NOT_REQUESTED, REQUEST_REASONS, SHARES, THE_CARRIED
from stream_app.core.state.layout import (
    Json,
    Values,
    dump,
    layout_of,
    stored,
)
from stream_app.core.state.packing import Tree
from stream_app.core.steps import StepBatch
from stream_app.engine.memory.join_state import ARRIVED
from stream_app.engine.memory.store import NOWHERE
from stream_app.engine.outputs import Outputs
from stream_app.engine.pipeline import Pipeline, StrategyReports
from stream_app.engine.shard_state import ShardState
from stream_app.events.batch import FOREIGN_INSTANCE, FOREIGN_LABEL, INSTANCE, LABEL, Batch, Instances, Labels
from stream_app.events.columns import Names, Texts
from stream_app.events.decoding.cells import take_rows

COUNTED = ("kind", "evidence", "action")


@stored(
    batch=Batch,
    served=Values(np.int32, "prediction"),
    confidences=Values(np.float32, "prediction"),
    share_classes=Values(np.int16, "prediction", SHARES),
    share_odds=Values(np.uint16, "prediction", SHARES),
    concepts=Values(np.int32, "prediction"),
    reasons=Values(np.int8, "prediction"),
    requests=Json(list[tuple[str, str, str]]),
    events=Json(list[tuple[str, str, str, str]]),
    admits_every_name=Json(bool),
)
class JournalledBatch(NamedTuple):
    batch: Batch
    served: Array  # each prediction's class code
    confidences: Array
    share_classes: Array  # these two as in its instance record
    share_odds: Array
    concepts: Array
    reasons: Array  # why its label was requested
    requests: list[tuple[str, ...]]  # a model, an id and a reason
    events: list[tuple[str, ...]]  # a model, then COUNTED
    admits_every_name: bool = False  # as in format 1


def journal_entry(batch: Batch, outputs: Outputs) -> Tree:
    predictions = outputs.predictions
    entry = JournalledBatch(
        batch=_only_used_rows(batch),
        served=predictions.table["served"],
        confidences=predictions.confidences.astype(np.float32),
        share_classes=predictions.table["share_classes"],
        share_odds=predictions.table["share_odds"],
        concepts=predictions.concepts,
        reasons=predictions.table["reason"],
        requests=[(request["model"], request["id"], request["reason"]) for request in outputs.label_requests],
        events=[tuple(event[name] for name in ("model", *COUNTED)) for event in outputs.drift_events],
    )
    return dump(entry)


def replay(tree: Tree, shard: ShardState, pipeline: Pipeline) -> None:
    entry = layout_of(JournalledBatch).load(tree)

    def amend(matches: Array, places: Array, step_batch: StepBatch, reports: StrategyReports) -> None:
        predicted = places[: len(matches)][matches["kind"] == ARRIVED]
        if not entry.batch.is_history:
            _amend_predictions(entry, shard, step_batch, predicted)
            _amend_requests(entry, shard, step_batch, predicted, reports)
        reports.events.clear()

    if entry.admits_every_name:
        shard.admission.admit_every_name(entry.batch)
    pipeline.process(entry.batch, amend)
    for model, *counted in entry.events:
        shard.announce(shard.admission.find(model), dict(zip(COUNTED, counted, strict=True)))


def _amend_predictions(entry: JournalledBatch, shard: ShardState, step_batch: StepBatch, predicted: Array) -> None:
    codes, slots = entry.served, step_batch.steps["slot"][predicted]
    classes = np.append(shard.admission.directory.codes["number"], NO_CLASS)[codes] if len(codes) else codes
    records = step_batch.instance_records
    if not shard.traits.serves_carried:
        classes = np.where(records["served"][slots] == THE_CARRIED, THE_CARRIED, classes)
        records["served"][slots], records["confidence"][slots] = classes, entry.confidences
        is_own = np.arange(SHARES) >= records["carried_shares"][slots, None]
        for name, shares in (("share_classes", entry.share_classes), ("share_odds", entry.share_odds)):
            records[name][slots] = np.where(is_own, shares, records[name][slots])
    step_batch.steps["concept"][predicted] = entry.concepts


def _amend_requests(
    entry: JournalledBatch, shard: ShardState, step_batch: StepBatch, predicted: Array, reports: StrategyReports
) -> None:
    steps, instance_records = step_batch.steps, step_batch.instance_records
    computed = [slot for _, slot in reports.past_requests] + steps["slot"][steps["reason"] != NOT_REQUESTED].tolist()
    emitted = [(shard.admission.find(model), id_, reason) for model, id_, reason in entry.requests]
    owed = Counter(model for model, _, _ in emitted)
    owed.subtract(instance_records["model"][computed].tolist())
    for model, count in owed.items():
        budget = shard.budgets[model]
        budget["credit"] -= count
        budget["spent"] += count
        budget["spent_in_period"] = max(0, budget["spent_in_period"] + count)
    if len(emitted) > np.count_nonzero(entry.reasons) or reports.past_requests:
        instance_records["reason"][computed] = NOT_REQUESTED
        reasons = {
            shard.memory.slot_by_id(model, id_): REQUEST_REASONS.index(why) for model, id_, why in entry.requests
        }
        reasons.pop(NOWHERE, None)
        instance_records["reason"][list(reasons)] = list(reasons.values())
        asked_at_once = predicted[entry.reasons != NOT_REQUESTED]
    else:
        asked_at_once = predicted
    steps["reason"][predicted] = entry.reasons
    instance_records["reason"][steps["slot"][asked_at_once]] = steps["reason"][asked_at_once]
    reports.past_requests.clear()


def _only_used_rows(batch: Batch) -> Batch:
    """A table may hold other shards' rows too."""
    instances, labels, events = batch[:3]
    is_own, is_label = events["kind"] == INSTANCE, (events["kind"] == LABEL) | (events["kind"] == FOREIGN_LABEL)
    if is_own.sum() >= len(instances.status) and is_label.sum() >= len(labels.status):
        return batch
    is_instance = is_own | (events["kind"] == FOREIGN_INSTANCE)
    events, rows = events.copy(), events["row"][is_instance]
    carried = instances.carried.take(rows)
    # Of another shard's instance, only the id and the model are kept.
    cells = take_rows(instances.cells, rows[is_own[is_instance]])
    cells = cells._replace(starts=cells.starts[np.concatenate(([0], np.cumsum(is_own[is_instance])))])
    times = instances.times[rows] if len(instances.times) else instances.times
    instances = Instances(*_identities(instances, rows), cells, carried, times)
    events["row"][is_instance], rows = np.arange(len(rows)), events["row"][is_label]
    events["row"][is_label] = np.arange(len(rows))
    return Batch(instances, Labels(*_identities(labels, rows), labels.classes.take(rows)), events, *batch[3:])


def _identities(table: Instances | Labels, rows: Array) -> tuple[Array, Texts, Names]:
    return table.status[rows], table.ids.take(rows), table.models.take(rows)
