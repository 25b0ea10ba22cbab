"""Reads the newest records of the input topics, to see whether they decode and join."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from confluent_kafka import Message, TopicPartition

from stream_app.events.batch import ACCEPTED, INSTANCE, LABEL
from stream_app.events.decoding.decoder import Decoded, Decoder
from stream_app.events.decoding.flattening import dotted
from stream_app.events.registry import parsers
from stream_app.kafka import clients
from stream_app.kafka.admin.findings import FAILED, OK, WARNING, Finding
from stream_app.kafka.admin.footprint import Footprint
from stream_app.kafka.ends import once_led
from stream_app.kafka.failures import raise_if_lasting
from stream_app.kafka.topics import INPUT_ROLES, input_topics
from stream_app.settings.topology import Topology
from stream_app.strategies import strategy_class

READING_SECONDS = 20
RECORDS_AT_ONCE = 500
NAMES_SHOWN = 8
REGISTRY_MARKERS = (b"\0", b"\1")


@dataclass
class Sample:
    accepted: list[tuple[str, str]] = field(default_factory=list)  # the model and id of each
    reasons: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)  # by reason
    names: set[str] = field(default_factory=set)  # of features, or of classes
    carried: int = 0
    footprint: Footprint = field(default_factory=Footprint)
    framed: int = 0  # records that look as if a Schema Registry's serializer wrote them
    is_whole: bool = True  # it holds all of the topic


def take_sample(topology: Topology, kind: int, partitions: int, size: int) -> Sample:
    decoder, new_parser, sample = Decoder(topology), parsers(topology, INPUT_ROLES[kind]), Sample()
    decode: Any = decoder.instances if kind == INSTANCE else decoder.labels
    for records in _newest(topology, input_topics(topology)[kind], partitions, size, sample):
        values = [record.value() for record in records]
        keys = None if topology.keyed_by_model else [record.key() for record in records]
        _add(sample, kind, records, decoded := decode(values, keys, new_parser()))
        if kind == INSTANCE:
            sample.footprint.add(decoded.table, strategy_class(topology.strategy.kind).traits)
            for record in records:
                sample.footprint.times.setdefault(record.partition() or 0, []).append(record.timestamp()[1])
        sample.framed += sum(value[:1] in REGISTRY_MARKERS for value in values if value)
    return sample


def _newest(topology: Topology, topic: str, partitions: int, size: int, sample: Sample) -> Iterator[list[Message]]:
    with closing(clients.consumer(topology, {"auto.offset.reset": "earliest"})) as consumer:
        starts, ends = [], {}
        for partition in range(partitions):
            ask = partial(consumer.get_watermark_offsets, TopicPartition(topic, partition), READING_SECONDS)
            first, ends[partition] = once_led(ask, READING_SECONDS)
            starts.append(TopicPartition(topic, partition, max(first, ends[partition] - max(1, size // partitions))))
            sample.is_whole &= starts[-1].offset == first
        consumer.assign(starts)
        unfinished, deadline = set(ends), time.monotonic() + READING_SECONDS
        while unfinished and time.monotonic() < deadline:
            records = []
            for message in consumer.consume(RECORDS_AT_ONCE, 0.1):
                partition, offset = message.partition() or 0, message.offset() or 0
                if error := message.error():
                    raise_if_lasting(error, f"read the topic {topic}", topology.name)
                if offset >= ends.get(partition, 0):
                    unfinished.discard(partition)
                elif not error:
                    records.append(message)
            yield records
        sample.is_whole &= not unfinished


def _add(sample: Sample, kind: int, records: list[Message], decoded: Decoded) -> None:
    table = decoded.table
    rows = np.flatnonzero(table.status == ACCEPTED)
    models = map([*table.models.names, ""].__getitem__, table.models.codes[rows].tolist())  # "" where a label has none
    sample.accepted += zip(models, table.ids.pick(rows), strict=True)
    for row, (reason, detail) in decoded.rejections.items():
        sample.reasons[reason] += 1
        sample.examples[reason] = f"{detail} (partition {records[row].partition()}, offset {records[row].offset()})"
    if kind == LABEL:
        sample.names.update(table.classes.names[code] for code in table.classes.codes[rows].tolist() if code >= 0)
    else:
        sample.names.update(map(dotted, table.cells.names.take(np.arange(len(table.cells.numbers))).names))
        sample.carried += int((table.carried.labels.codes[rows] >= 0).sum())


def _some(names: set[str]) -> str:
    shown = ", ".join(map(repr, sorted(names)[:NAMES_SHOWN]))
    return shown + (f" and {len(names) - NAMES_SHOWN:,} more" if len(names) > NAMES_SHOWN else "")


def decoding(topology: Topology, kind: int, sample: Sample) -> Iterator[Finding]:
    subject, good, bad = ("instances", "labels")[kind], len(sample.accepted), sample.reasons.total()
    if not good + bad:
        yield Finding(WARNING, subject, "There are none to sample.")
        return
    verdict = FAILED if bad > good else WARNING if bad else OK
    yield Finding(verdict, subject, f"{good:,} of the newest {good + bad:,} decode ({good / (good + bad):.1%}).")
    for reason, count in sample.reasons.most_common():
        yield Finding(verdict, subject, f"{count:,} would be dead letters for {reason}: {sample.examples[reason]}")
    if bad and sample.framed and not topology.registry:
        yield Finding(verdict, subject, "Some look like Avro, Protobuf or JSON Schema records. Set registry.url.")
    if good and kind == LABEL:
        yield Finding(OK, subject, f"Classes: {_some(sample.names)}.")
    elif good:
        yield from _contents_of_instances(topology, sample)


def _contents_of_instances(topology: Topology, sample: Sample) -> Iterator[Finding]:
    yield Finding(OK, "instances", f"Models: {_some({model for model, _ in sample.accepted})}.")
    if sample.names:
        yield Finding(OK, "instances", f"Features: {_some(sample.names)}.")
    else:
        yield Finding(WARNING, "instances", "They have no features. Check messages.instances.features and features.*.")
    if repeated := len(sample.accepted) - len(set(sample.accepted)):
        yield Finding(WARNING, "instances", f"{repeated:,} repeat an id, and would get no prediction of their own.")
    if sample.carried:
        yield Finding(OK, "instances", f"{sample.carried:,} carry a prediction.")
    elif topology.strategy.kind == "monitor":
        yield Finding(FAILED, "instances", "None carries a prediction. Check messages.instances.predicted_label.")


def joining(instances: Sample, labels: Sample) -> Iterator[Finding]:
    """Late labels may be for instances before the sample, so only a whole topic can prove that none joins."""
    if not (instances.accepted and labels.accepted):
        return
    known, ids, count = set(instances.accepted), {id_ for _, id_ in instances.accepted}, len(labels.accepted)
    joined = sum((model, id_) in known if model else id_ in ids for model, id_ in labels.accepted)
    text = f"{joined:,} of {count:,} labels ({joined / count:.1%}) are for a sampled instance."
    if not joined and any(id_ in ids for _, id_ in labels.accepted):
        yield Finding(FAILED, "join", f"{text} Their ids match, but not their models. Check messages.labels.model.")
    elif 2 * joined >= count:
        yield Finding(OK, "join", text)
    elif instances.is_whole:
        yield Finding(WARNING if joined else FAILED, "join", f"{text} Check messages.*.id, and the topics' retention.")
    else:
        yield Finding(WARNING, "join", f"{text} If labels come late, raise --sample. If not, check messages.*.id.")
