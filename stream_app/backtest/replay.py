"""Drives an Engine with a file's events, a chunk at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from stream_app.backtest.files.rows import FileRows, RowReader
from stream_app.backtest.files.schedule import Arrival, Schedule, Step
from stream_app.backtest.files.source import Document
from stream_app.core.compiled import Array
from stream_app.engine.engine import Engine
from stream_app.engine.outputs import Predictions, Refusal
from stream_app.events.batch import ACCEPTED, INSTANCE, LABEL, Batch, Instances, Labels
from stream_app.events.dead_letters import dead_letter, json_of
from stream_app.events.decoding.column_table import ColumnTable
from stream_app.events.decoding.decoder import Decoder
from stream_app.events.redaction import redacted
from stream_app.settings.topology import Topology
from stream_app.state_folder import TemporaryFolder


@dataclass
class ChunkOutputs:
    """All that came of one chunk of rows."""

    instances: Instances
    truths: list[Any]  # each row's class, whether or not it ever reached the model
    dead_letters: list[Document]
    predictions: Predictions | None = None
    arrivals: list[Array] = field(default_factory=list)  # the events of the labels that came
    joined: list[Array] = field(default_factory=list)  # the event, model and code of each that met its instance
    drift_events: list[Document] = field(default_factory=list)
    label_requests: list[Document] = field(default_factory=list)


class Replay:
    def __init__(self, reader: RowReader, topology: Topology, arrival: Arrival) -> None:
        self.reader, self.topology = reader, topology
        self._folder = TemporaryFolder(topology)
        # Nothing is rolled back in a backtest.
        models = topology.models.model_copy(update={"checkpoint_every": 0})
        self.engine = Engine(topology.model_copy(update={"models": models}), self._folder)
        self.decoder = Decoder(topology)
        remembered = topology.memory.max_waiting if self.engine.traits.asks_about_past else 0
        self.schedule = Schedule(arrival, reader.used, topology.seed, remembered)
        self.topics = {INSTANCE: topology.topics.named("instances"), LABEL: topology.topics.named("labels")}
        self.failures: list[str] = []

    def __iter__(self) -> Iterator[ChunkOutputs]:
        for rows in self.reader:
            steps = self.schedule.steps(rows, singly=self.engine.traits.asks_about_past)
            yield self._run(self._decoded(rows), steps, rows.instances)
        none = ColumnTable({}, 0)
        yield self._run(
            ChunkOutputs(self.decoder.instance_documents(none).table, [], []), self.schedule.last_steps(), none
        )

    def close(self) -> None:
        """Removes the Engine's files, idle models among them. Otherwise they go with the Engine."""
        self._folder.close()

    def _decoded(self, rows: FileRows) -> ChunkOutputs:
        instances, rejections = self.decoder.instance_documents(rows.instances)
        rejected = zip(rejections.items(), rows.instances.take(list(rejections)).documents(), strict=True)
        letters = [
            self.reader.dead_letter(int(rows.numbers[at]), rows.lines[at], why, row) for (at, why), row in rejected
        ]
        return ChunkOutputs(instances, rows.classes, rows.dead_letters + letters)

    def _run(self, served: ChunkOutputs, steps: Iterable[Step], instances: ColumnTable) -> ChunkOutputs:
        predictions, labels = [], self.decoder.label_documents([]).table
        events = 0
        for step in steps:
            if step.labels:  # else the last table stays, which the Engine has already looked through
                labels = self._labels(step, served)
            outputs = self.engine.process(Batch(served.instances, labels, step.events))
            predictions.append(outputs.predictions)
            if step.labels:
                served.arrivals.append(events + np.flatnonzero(step.events["kind"] == LABEL)[labels.status == ACCEPTED])
            if len(scored := outputs.scored.table):
                served.joined.append(np.column_stack((events + scored["event"], scored["model"], scored["label"])))
            events += len(step.events)
            served.drift_events += outputs.drift_events
            self.failures += outputs.failures
            if outputs.label_requests:
                served.label_requests += outputs.label_requests
                self.schedule.request(outputs.label_requests)
            for refusal in outputs.dead_letters:
                served.dead_letters.append(self._refused(refusal, step, instances))
        served.predictions = Predictions.joined(predictions) if predictions else None
        served.dead_letters.sort(key=lambda letter: letter["offset"])
        return served

    def _labels(self, step: Step, served: ChunkOutputs) -> Labels:
        labels, rejections = self.decoder.label_documents(step.labels)
        numbers = step.events["offset"][step.events["kind"] == LABEL].tolist() if rejections else []
        for row, rejection in rejections.items():
            payload = _payload(step.labels, row)
            served.dead_letters.append(dead_letter(self.topics[LABEL], 0, numbers[row], *rejection, payload))
        return labels

    def _refused(self, refusal: Refusal, step: Step, instances: ColumnTable) -> Document:
        kind, _, number, reason, detail, payload, event = refusal
        if event is not None:
            payload = _payload(step.labels if kind == LABEL else instances, step.events["row"][event])
            payload = redacted(self.topology, kind, payload, is_mapped=False)
        return dead_letter(self.topics[kind], 0, number, reason, detail, payload)


def _payload(documents: ColumnTable, row: int) -> bytes:
    return json_of(*documents.take([row]).documents())
