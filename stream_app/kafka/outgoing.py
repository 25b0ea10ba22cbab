"""The Engine's outputs, and the records that were refused, as Kafka records."""

from typing import Any

import orjson

from stream_app.engine.outputs import Outputs
from stream_app.events.batch import Batch
from stream_app.events.dead_letters import dead_letter
from stream_app.events.decoding.decoder import Decoded
from stream_app.events.redaction import redacted
from stream_app.kafka.headers import Headers
from stream_app.kafka.merge import Merged
from stream_app.kafka.topics import input_topics
from stream_app.kafka.transactions import ANY_PARTITION, Writes
from stream_app.settings.topology import Topology

Document = dict[str, Any]


def dead_letters_of(
    topology: Topology, merged: Merged, decoded: tuple[Decoded, Decoded], batch: Batch, outputs: Outputs
) -> list[Document]:
    topics, values = input_topics(topology), (merged.instances.values, merged.labels.values)
    letters = []
    for kind, (_, rejections) in enumerate(decoded):
        if rejections:
            places = merged.events[merged.events["kind"] == kind][["partition", "offset"]].tolist()
            for row, (reason, detail) in sorted(rejections.items()):
                partition, offset = places[row]
                payload = redacted(topology, kind, values[kind][row])
                letters.append(dead_letter(topics[kind], partition, offset, reason, detail, payload))
    for kind, partition, offset, reason, detail, payload, event in outputs.dead_letters:
        if event is not None:
            payload = redacted(topology, kind, values[kind][batch.events["row"][event]])
        letters.append(dead_letter(topics[kind], partition, offset, reason, detail, payload))
    return letters


def output_writes(
    topology: Topology, outputs: Outputs | None, dead_letters: list[Document], headers: list[Headers]
) -> list[Writes]:
    """`headers` are by the instances' rows."""

    def documents(role: str, messages: list[Document], key: str) -> Writes:
        keys = [message.get(key) for message in messages]
        return Writes(topology.topics.named(role), map(orjson.dumps, messages), keys)

    writes = [documents("dead_letters", dead_letters, "id")]
    if outputs is not None:
        predictions = outputs.predictions
        rows = predictions.events["row"][predictions.event].tolist() if headers else []
        writes += [
            Writes(
                topology.topics.named("predictions"),
                *predictions.records(),
                ANY_PARTITION,
                [headers[row] for row in rows],
            ),
            documents("drift_events", outputs.drift_events, "model"),
            documents("label_requests", outputs.label_requests, "id"),
        ]
    return writes
