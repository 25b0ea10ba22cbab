"""Live traffic for the chaos run, with labels by id, withdrawals, duplicates, corrections and unreadable records."""

import random
import threading
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import orjson

from load_tests.harness.application import Application
from load_tests.harness.traffic import traffic
from load_tests.harness.waiting import PATIENCE_SECONDS

MODELS = 12
ODDITY_SHARE = 0.002
BY_ID_EVERY, WITHDRAWN_EVERY = 5, 37  # rows. Neither divides MODELS, so every model meets both.
BURST_SECONDS, BURST, TRICKLE = 0.5, 2500, 25
# Nothing may be given up on, not even when a broker that has just started does not know of the topic yet.
PRODUCER_SETTINGS = {"linger.ms": 20, "message.timeout.ms": 0, "topic.metadata.propagation.max.ms": 3_600_000}


class Feeder(threading.Thread):
    """Sends in bursts until `due` instances are out, and then a trickle, so that every fault meets work under way.

    Whether a correction is learned depends on whether it overtakes its instance, so none is left to chance. It is sent
    after its instance's prediction has been read, or its instance is held back until every label has been taken in.
    """

    def __init__(self, application: Application, seed: int) -> None:
        super().__init__(daemon=True)
        self._application = application
        self._producer = application.producer(**PRODUCER_SETTINGS)
        self._chance = random.Random(seed)
        self._records = _records(random.Random(seed))
        self.held_back: list[dict[str, Any]] = []
        self._finishing = threading.Event()
        self.instances = self.due = 0

    def run(self) -> None:
        with closing(self._application.consumer("predictions")) as predictions:
            while not self._finishing.wait(BURST_SECONDS):
                self._send(max(TRICKLE, min(self.due - self.instances, BURST)))
                for message in predictions.consume(4 * BURST, 0):
                    if not message.error() and self._chance.random() < ODDITY_SHARE:
                        self._correct(orjson.loads(message.value()))

    def finish(self) -> None:
        self._finishing.set()
        self.join()
        self._send(self.due - self.instances)
        if self._producer.flush(PATIENCE_SECONDS):
            raise TimeoutError("Kafka did not take the traffic")

    def _correct(self, prediction: dict[str, Any]) -> None:
        model, early = prediction["model"], f"early-{len(self.held_back)}"
        self.held_back.append({"id": early, "model": model, "features": {"x0": 0}})
        for id_ in (early, early) if _is_every(WITHDRAWN_EVERY, prediction["id"]) else (prediction["id"], early, early):
            label = {"id": id_, "model": model, "label": self._chance.choice(["low", "high"])}
            self._producer.produce(self._application.topic("labels"), orjson.dumps(_as_sent(label)), id_)

    def _send(self, instances: int) -> None:
        target = self.instances + instances
        while self.instances < target:
            role, key, value, is_new_instance = next(self._records)
            self._producer.produce(self._application.topic(role), value, key)
            self.instances += is_new_instance
        self._producer.poll(0)


def _is_every(rows: int, id_: str) -> bool:
    return int(id_.removeprefix("early-")) % rows == 0


def _as_sent(label: dict[str, Any]) -> dict[str, Any]:
    """An instance's labels all name its model, or none does."""
    return {key: value for key, value in label.items() if key != "model" or not _is_every(BY_ID_EVERY, label["id"])}


def _records(chance: random.Random) -> Iterator[tuple[str, str, bytes | None, bool]]:
    for role, document in traffic(10**12, MODELS, delay=500, concept_length=5000, labelled=0.8):
        if role == "labels":
            if _is_every(WITHDRAWN_EVERY, document["id"]):
                document["withdraw"] = bool(document.pop("label"))
            document = _as_sent(document)
        yield role, document["id"], orjson.dumps(document), role == "instances"
        if chance.random() < ODDITY_SHARE:
            yield role, document["id"], chance.choice([orjson.dumps(document), b"not JSON", None]), False
