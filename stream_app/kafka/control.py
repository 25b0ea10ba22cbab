"""Commands to a model (freeze, unfreeze, rollback, import, forget), as they travel through the control topic."""

from typing import Any, NamedTuple

import orjson
from confluent_kafka import KafkaException, Message

from stream_app.errors import UnavailableError
from stream_app.events.rejections import MAX_NAME_LENGTH
from stream_app.kafka import clients
from stream_app.kafka.failures import raise_if_lasting
from stream_app.kafka.merge import UNREAD
from stream_app.kafka.state_topic.records import chunks
from stream_app.kafka.topics import control_topic
from stream_app.settings.topology import Topology

PAYLOAD_KEY = b"payload"
SEND_SECONDS = 30
MAX_COMMAND_BYTES = 16 * 1024
FOR_EVERY_SHARD = ("forget",)


class Command(NamedTuple):
    offset: int
    text: bytes  # a JSON object with at least `action` and `model`, unless someone else wrote it
    payload: bytes | None

    def arguments(self) -> dict[str, Any]:
        """Raises ValueError unless they are plain and short, as they are stored, and come back in an event."""
        try:
            arguments = orjson.loads(self.text) if len(self.text) <= MAX_COMMAND_BYTES else None
        except orjson.JSONDecodeError:
            arguments = None
        if not isinstance(arguments, dict):
            raise ValueError(f"A command must be a JSON object of at most {MAX_COMMAND_BYTES:,} bytes.")
        if any(isinstance(value, dict | list) or len(str(value)) > MAX_NAME_LENGTH for value in arguments.values()):
            raise ValueError(f"A command holds no object, no list, and no text over {MAX_NAME_LENGTH:,} characters.")
        if not all(isinstance(value := arguments.get(name), str) and value for name in ("action", "model")):
            raise ValueError("A command must name an action and a model.")
        if type(arguments.get("version")) not in (int, type(None)):
            raise ValueError("A command's version must be a whole number.")
        return arguments if arguments.get("id") is None else arguments | {"id": str(arguments["id"])}


def send_command(topology: Topology, command: dict[str, Any], payload: bytes | None = None) -> None:
    """The shard that owns `command["model"]` deals with it exactly once, and answers with a `control` event.

    The payload's chunks and then the command go in one transaction, under one id for all senders, so that the
    committed records of two commands never mix. After an UnavailableError it may or may not be stored.
    """
    topic = control_topic(topology)
    rules: dict[str, Any] = {"transactional.id": f"{topology.name}-control", "queue.buffering.max.kbytes": 2**31 - 1}
    producer = clients.producer(topology, **rules)
    try:
        producer.init_transactions(SEND_SECONDS)
        producer.begin_transaction()
        for chunk in chunks(payload or b""):
            producer.produce(topic, chunk, PAYLOAD_KEY, 0)
        producer.produce(topic, orjson.dumps(command), b"command", 0)
        producer.commit_transaction(SEND_SECONDS)
    except KafkaException as error:
        raise_if_lasting(error.args[0], f"write to the topic {topic}", topology.name)
        raise UnavailableError(f"Kafka did not confirm the command: {error.args[0].str()}") from None
    finally:
        producer.purge(blocking=False)
        clients.close(producer)


class Commands:
    """Puts the control topic's records together again. Commands go ahead of any backlog of events."""

    def __init__(self, topology: Topology, offset: int = UNREAD) -> None:
        self.topic, self.partition = control_topic(topology), 0
        self.read_offset = offset
        self.has_backlog = True
        self._whole: list[tuple[int, Command]] = []  # each with the offset of its first record
        self._chunks: list[Message] = []

    def add(self, message: Message) -> None:
        offset = message.offset() or 0
        self.read_offset = offset + 1
        if message.key() == PAYLOAD_KEY:
            self._chunks.append(message)
            return
        payload = b"".join(chunk.value() or b"" for chunk in self._chunks) or None
        first = (self._chunks[0].offset() or 0) if self._chunks else offset
        self._whole.append((first, Command(offset, message.value() or b"", payload)))
        self._chunks = []

    def reach_end(self, offset: int) -> None:
        self.read_offset, self.has_backlog = max(self.read_offset, offset), False

    def __len__(self) -> int:
        return len(self._whole)

    def take(self) -> Command:
        return self._whole.pop(0)[1]

    @property
    def next_offset(self) -> int:
        if self._whole:
            return self._whole[0][0]
        return (self._chunks[0].offset() or 0) if self._chunks else self.read_offset
