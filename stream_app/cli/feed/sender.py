"""Turns a schedule's events into records."""

from typing import Any

from confluent_kafka import KafkaError, KafkaException, Message

from stream_app.backtest.files.source import Document
from stream_app.cli.feed.stamps import Stamps
from stream_app.core.compiled import Array
from stream_app.errors import BrokerError
from stream_app.events.batch import INSTANCE, LABEL
from stream_app.events.dead_letters import dead_letter, json_of
from stream_app.events.decoding.column_table import ColumnTable
from stream_app.events.decoding.decoder import DEFAULT_MODEL, WHOLE_MESSAGE
from stream_app.events.decoding.fields import texts_of, values_at
from stream_app.events.redaction import redacted
from stream_app.events.rejections import TOO_LARGE
from stream_app.kafka import clients
from stream_app.kafka.failures import raise_if_lasting
from stream_app.kafka.topics import input_topics
from stream_app.settings.messages import Identity, InstanceFields
from stream_app.settings.topology import Topology

PRODUCER = {"linger.ms": 5, "message.timeout.ms": 60_000, "queue.buffering.max.kbytes": 128 * 1024}


class Sender:
    def __init__(self, topology: Topology, stamps: Stamps) -> None:
        self.topology, self.stamps, self.topics = topology, stamps, input_topics(topology)
        self.sent = [0, 0]  # by kind
        self.dead_letters = 0
        self.first_detail = ""
        reports = {"delivery.report.only.error": True, "on_delivery": self._failed}
        self.producer = clients.producer(topology, PRODUCER, **reports)

    def send(self, events: Array, instances: ColumnTable, labels: ColumnTable) -> None:
        kinds, records = events["kind"], {}
        for kind, documents in ((INSTANCE, instances), (LABEL, labels)):
            chosen = documents.take(events["row"][kinds == kind].tolist())
            if kind == INSTANCE:
                chosen = with_times(chosen, events["time"][kinds == kind])
            records[kind] = zip(values_of(self.topology, kind, chosen), self._keys(chosen), strict=True)
            self.sent[kind] += len(chosen)
        for kind, stamp, number in zip(kinds.tolist(), self.stamps.take(kinds), events["offset"].tolist(), strict=True):
            value, key = next(records[kind])
            if not self._produce(self.topics[kind], value, key, stamp):
                self.sent[kind] -= 1
                payload = redacted(self.topology, kind, value)
                self.refuse([dead_letter(self.topics[kind], 0, number, *TOO_LARGE, payload)])
        self.producer.poll(0)

    def refuse(self, letters: list[Document]) -> None:
        for letter in letters:
            self._produce(self.topology.topics.named("dead_letters"), json_of(letter), None, 0)
            self.dead_letters += 1
            self.first_detail = self.first_detail or letter["detail"]

    def flush(self) -> None:
        while self.producer.flush(0.5):  # in slices, so that Ctrl-C is heard
            pass

    def _keys(self, documents: ColumnTable) -> list[str | None]:
        if self.topology.keyed_by_model:
            return [name or DEFAULT_MODEL for name in texts_of(values_at(documents, "model"), "model", {})]
        return texts_of(values_at(documents, "id"), "id", {})

    def _produce(self, topic: str, value: bytes, key: str | None, stamp: int) -> bool:
        """False for a record that is too large."""
        while True:
            try:
                self.producer.produce(topic, value, key, timestamp=stamp)
                return True
            except BufferError:
                self.producer.poll(0.05)
            except KafkaException as error:
                if error.args[0].code() == KafkaError.MSG_SIZE_TOO_LARGE:
                    return False
                raise self._failure(error.args[0], topic) from None

    def _failed(self, error: KafkaError, message: Message) -> None:
        raise self._failure(error, str(message.topic()))

    def _failure(self, error: KafkaError, topic: str) -> BrokerError:
        raise_if_lasting(error, f"write to the topic {topic}", self.topology.name)
        return BrokerError(f"Cannot write to the topic {topic}, so only part of the file is there: {error.str()}")


def with_times(instances: ColumnTable, times: Array) -> ColumnTable:
    """The file's times go in the messages, as a broker would soon delete a record that was stamped with them."""
    return ColumnTable(instances.columns | {InstanceFields().time: times}, len(instances))


def values_of(topology: Topology, kind: int, rows: ColumnTable) -> list[bytes]:
    """As JSON, with each field where `messages.*` has the worker look for it."""
    paths = topology.messages.instances if kind == INSTANCE else topology.messages.labels
    usual = type(paths)()
    documents = [{name: value for name, value in row.items() if value is not None} for row in rows.documents()]
    return list(map(json_of, documents if paths == usual else [_moved(one, usual, paths) for one in documents]))


def _moved(document: Document, usual: Identity, paths: Identity) -> Document:
    message: Document = {}
    for field in sorted(
        type(paths).model_fields.keys() - {"transform"}, key=lambda field: (field != "features", field)
    ):
        [value], path = values_at([document], getattr(usual, field)), getattr(paths, field)
        if path == WHOLE_MESSAGE and isinstance(value, dict):
            message.update(value)
        elif value is not None:
            *parents, name = path.split(".")
            place: Any = message
            for parent in parents:
                place = place.setdefault(parent, {})
            place[name] = value
    return message
