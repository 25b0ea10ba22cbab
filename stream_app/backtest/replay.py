"""Drives an Engine with a file's events, a chunk at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from stream_app.compiled import Array
from stream_app.engine.engine import Engine
from stream_app.engine.outputs import Predictions
from stream_app.events.batch import INSTANCE, LABEL, Batch, Instances, Labels
from stream_app.events.dead_letters import dead_letter
from stream_app.events.decoding import Decoder
from stream_app.files.rows import RowReader, Rows, json_of
from stream_app.files.schedule import Arrival, Schedule, Step
from stream_app.files.source import Document
from stream_app.settings.topology import Topology


@dataclass
class Served:
    """All that came of one chunk of rows."""

    instances: Instances
    truths: list[Any]  # each row's class, whether or not it ever reached the model
    dead_letters: list[Document]
    batches: list[Batch] = field(default_factory=list)
    predictions: list[Predictions] = field(default_factory=list)  # of each batch
    drift_events: list[Document] = field(default_factory=list)
    label_requests: list[Document] = field(default_factory=list)

    def column(self, name: str) -> Array:
        """One column of all the predictions."""
        return np.concatenate([getattr(predictions, name) for predictions in self.predictions])

    def events(self) -> tuple[Array, Array, Array]:
        """Over all the batches: each event's kind and row, and which events were predicted."""
        events = [batch.events for batch in self.batches]
        kinds, rows = (np.concatenate([some[name] for some in events]) for name in ("kind", "row"))
        firsts = np.cumsum([0, *map(len, events[:-1])])
        predicted = [predictions.event for predictions in self.predictions]
        return kinds, rows, np.concatenate(predicted) + np.repeat(firsts, list(map(len, predicted)))

    def classes(self) -> list[str | None]:
        return [label for predictions in self.predictions for label in predictions.labels]


class Replay:
    def __init__(self, reader: RowReader, topology: Topology, arrival: Arrival) -> None:
        self.reader, self.topology = reader, topology
        self.engine, self.decoder = Engine(topology), Decoder(topology)
        remembered = topology.memory.max_waiting if self.engine.asks_about_past else 0
        self.schedule = Schedule(arrival, reader.used, topology.seed, remembered)
        self.no_labels: Labels = self.decoder.label_documents([]).table
        self.topics = {INSTANCE: topology.topics.named("instances"), LABEL: topology.topics.named("labels")}
        self.failures: list[str] = []

    def __iter__(self) -> Iterator[Served]:
        for rows in self.reader:
            steps = self.schedule.steps(rows, singly=self.engine.asks_about_past)
            yield self._run(self._decoded(rows), steps, rows.instances)
        yield self._run(Served(self.decoder.instance_documents([]).table, [], []), self.schedule.last_steps(), [])

    def _decoded(self, rows: Rows) -> Served:
        instances, rejections = self.decoder.instance_documents(rows.instances)
        letters = rows.dead_letters + [
            self.reader.dead_letter(int(rows.numbers[row]), rows.lines[row], rejection, rows.instances[row])
            for row, rejection in rejections.items()
        ]
        return Served(instances, [label["label"] for label in rows.labels], letters)

    def _run(self, served: Served, steps: Iterable[Step], instances: list[Document]) -> Served:
        for step in steps:
            batch = Batch(served.instances, self._labels(step, served) if step.labels else self.no_labels, step.events)
            outputs = self.engine.process(batch)
            served.batches.append(batch)
            served.predictions.append(outputs.predictions)
            served.drift_events += outputs.drift_events
            self.failures += outputs.failures
            if outputs.label_requests:
                served.label_requests += outputs.label_requests
                self.schedule.request(outputs.label_requests)
            for kind, _, number, reason, detail, payload, event in outputs.dead_letters:
                if event is not None:
                    payload = json_of((step.labels if kind == LABEL else instances)[step.events["row"][event]])
                served.dead_letters.append(dead_letter(self.topics[kind], 0, number, reason, detail, payload))
        served.dead_letters.sort(key=lambda letter: letter["offset"])
        return served

    def _labels(self, step: Step, served: Served) -> Labels:
        labels, rejections = self.decoder.label_documents(step.labels)
        numbers = step.events["offset"][step.events["kind"] == LABEL].tolist() if rejections else []
        for row, rejection in rejections.items():
            payload = json_of(step.labels[row])
            served.dead_letters.append(dead_letter(self.topics[LABEL], 0, numbers[row], *rejection, payload))
        return labels
