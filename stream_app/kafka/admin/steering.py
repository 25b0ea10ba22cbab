"""Reads models from the state topic, and sends them commands."""

import time
import uuid
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import orjson
from confluent_kafka import KafkaException, TopicPartition

from stream_app.engine.engine import Engine
from stream_app.errors import BrokerError, RepriseError, UnavailableError
from stream_app.kafka import clients
from stream_app.kafka.control import FOR_EVERY_SHARD, Command, send_command
from stream_app.kafka.ends import Ends
from stream_app.kafka.failures import raise_if_lasting
from stream_app.kafka.routing import shard_of
from stream_app.kafka.state_topic.read_only import load_engine
from stream_app.kafka.topics import Cluster, state_topic
from stream_app.settings.topology import Topology

SENDS = 2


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

    def command(self, command: dict[str, Any], payload: bytes | None, seconds: float) -> list[dict[str, Any]]:
        """Returns the `control` event of each shard that it is for, or none if `seconds` is 0. Raises on a refusal."""
        command = {**command, "id": command.get("id") or uuid.uuid4().hex}
        try:
            Command(0, orjson.dumps(command), payload).arguments()
        except (ValueError, TypeError) as error:
            raise RepriseError(str(error)) from None
        starts = self._ends_of_drift_events() if seconds else []
        doubt = self._send(command, payload)
        shards = self._topology.shards if command["action"] in FOR_EVERY_SHARD else 1
        events = self._answers(command["id"], shards, starts, time.monotonic() + seconds) if seconds else []
        if len(events) < shards and (doubt or seconds):
            outcome = (
                f"{doubt}. It may or may not be stored."
                if doubt
                else f"No worker has answered in {seconds:g} s. The command is stored and will be applied once, when "
                "its shard has a worker."
            )
            raise UnavailableError(f"{outcome} It is safe to run again with --id {command['id']}")
        for event in events:
            if not (event["applied"] or event.get("repeated")):
                raise RepriseError(event["detail"])
        return events

    def _send(self, command: dict[str, Any], payload: bytes | None) -> str | None:
        """Returns why it is in doubt. A shard applies an id once, so sending again does no harm."""
        for _ in range(SENDS):
            try:
                send_command(self._topology, command, payload)
                return None
            except UnavailableError as error:
                doubt = str(error)
        return doubt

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

    def _answers(
        self, command_id: str, shards: int, starts: list[TopicPartition], deadline: float
    ) -> list[dict[str, Any]]:
        """The first of each shard."""
        action = f"read the topic {starts[0].topic}, so the command is sent and its answer is unknown"
        wanted, events = b'"command_id":' + orjson.dumps(command_id), dict[int, Any]()
        with closing(clients.consumer(self._topology)) as consumer:
            consumer.assign(starts)
            while len(events) < shards and time.monotonic() < deadline:
                message = consumer.poll(0.2)
                if message is not None and (error := message.error()):
                    raise_if_lasting(error, action, self._topology.name)
                elif message is not None and wanted in (value := message.value() or b""):
                    event = orjson.loads(value)
                    events.setdefault(event.get("shard", 0), event)
        return list(events.values())
