"""Reads models from the state topic, and sends them commands."""

import time
import uuid
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import orjson
from confluent_kafka import KafkaException, TopicPartition

from stream_app.engine.engine import Engine
from stream_app.engine.models.exports import open_export
from stream_app.errors import BrokerError, RepriseError, UnavailableError
from stream_app.kafka import clients
from stream_app.kafka.control import send_command
from stream_app.kafka.ends import Ends
from stream_app.kafka.failures import raise_if_lasting
from stream_app.kafka.routing import shard_of
from stream_app.kafka.state_topic.onlooker import load_engine
from stream_app.kafka.topics import Cluster, state_topic
from stream_app.settings.topology import Topology


class Steering:
    def __init__(self, topology: Topology) -> None:
        self._topology, self._cluster = topology, Cluster(topology)
        if not self._cluster.partitions(state_topic(topology)):
            raise BrokerError(
                f"There is no application named {topology.name} on {clients.servers(topology)}: the topic "
                f"{state_topic(topology)} does not exist. Give this command the workers' topology and settings."
            )

    def models(self) -> Iterator[dict[str, Any]]:
        """The statistics of each, with its `model` and `shard`."""
        for shard in range(self._topology.shards):
            engine = load_engine(self._topology, shard)
            yield from (self._statistics(engine, model) for model in sorted(engine.model_names()))

    def details(self, model: str) -> dict[str, Any]:
        engine = self._engine_of(model)
        return self._statistics(engine, model) | {"features": engine.feature_types(model)}

    def export(self, model: str) -> bytes:
        return self._engine_of(model).export_model(model)

    def command(self, command: dict[str, Any], payload: bytes | None, seconds: float) -> dict[str, Any] | None:
        """Returns its `control` event, or None if `seconds` is 0. Raises if the shard refuses it."""
        command = {**command, "id": uuid.uuid4().hex}
        starts = self._ends_of_drift_events() if seconds else []
        send_command(self._topology, command, payload)
        if not seconds:
            return None
        event = self._event_for(command["id"], starts, time.monotonic() + seconds)
        if event is None:
            raise UnavailableError(
                f"No worker has answered in {seconds:g} s. The command is stored and will be applied once, when the "
                "model's shard has a worker, so do not send it again."
            )
        if not event["applied"]:
            raise RepriseError(event["detail"])
        return event

    def _engine_of(self, model: str) -> Engine:
        return load_engine(self._topology, shard_of(model, self._topology.shards))

    def _statistics(self, engine: Engine, model: str) -> dict[str, Any]:
        return {"model": model, "shard": shard_of(model, self._topology.shards), **engine.model_statistics(model)}

    def _ends_of_drift_events(self) -> list[TopicPartition]:
        topic = self._topology.topics.named("drift_events")
        places = [(topic, partition) for partition in range(self._cluster.partitions(topic))]
        if not places:
            raise BrokerError(f"The topic {topic}, where workers answer, does not exist. Check topics.prefix.")
        try:
            with closing(Ends(self._topology)) as ends:
                return [TopicPartition(*place, end) for place, end in zip(places, ends.of(places), strict=True)]
        except KafkaException as error:
            raise UnavailableError(f"Cannot read {topic}: {error.args[0].str()}") from None

    def _event_for(self, command_id: str, starts: list[TopicPartition], deadline: float) -> dict[str, Any] | None:
        action = f"read the topic {starts[0].topic}, so the command is sent and its answer is unknown"
        with closing(clients.consumer(self._topology)) as consumer:
            consumer.assign(starts)
            while time.monotonic() < deadline:
                message = consumer.poll(0.2)
                if message is not None and (error := message.error()):
                    raise_if_lasting(error, action, self._topology.name)
                elif message is not None and command_id.encode() in (value := message.value() or b""):
                    return orjson.loads(value)
        return None


def exported_name(payload: bytes, topology: Topology) -> str:
    """The name that a model was exported under. Raises if no worker of this topology would take it."""
    return open_export(payload, topology)[0].name
