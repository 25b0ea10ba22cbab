"""Live traffic for the chaos run, with a few duplicates, corrections, tombstones and unreadable records in it."""

import random
import threading
from collections.abc import Iterator

import orjson

from load_tests.harness.application import Application
from load_tests.harness.traffic import traffic
from load_tests.harness.waiting import PATIENCE_SECONDS

MODELS = 12
CORRECTED_MODEL = "m0"  # the only one, so that the checker knows the exact version of the others
ODDITY_SHARE = 0.002
BURST_SECONDS, BURST, TRICKLE = 0.5, 2500, 25
# Nothing may be given up on, not even when a broker that has just started does not know of the topic yet.
PRODUCER_SETTINGS = {"linger.ms": 20, "message.timeout.ms": 0, "topic.metadata.propagation.max.ms": 3_600_000}


class Feeder(threading.Thread):
    """Sends in bursts until `due` instances are out, and then a trickle, so that every fault meets work under way."""

    def __init__(self, application: Application, seed: int) -> None:
        super().__init__(daemon=True)
        self._application = application
        self._producer = application.producer(**PRODUCER_SETTINGS)
        self._records = _records(random.Random(seed))
        self._finishing = threading.Event()
        self.instances = self.due = 0

    def run(self) -> None:
        while not self._finishing.wait(BURST_SECONDS):
            self._send(max(TRICKLE, min(self.due - self.instances, BURST)))

    def finish(self) -> None:
        self._finishing.set()
        self.join()
        self._send(self.due - self.instances)
        if self._producer.flush(PATIENCE_SECONDS):
            raise TimeoutError("Kafka did not take the traffic")

    def _send(self, instances: int) -> None:
        target = self.instances + instances
        while self.instances < target:
            role, key, value, is_new_instance = next(self._records)
            self._producer.produce(self._application.topic(role), value, key)
            self.instances += is_new_instance
        self._producer.poll(0)


def _records(chance: random.Random) -> Iterator[tuple[str, str, bytes | None, bool]]:
    for role, document in traffic(10**12, MODELS, delay=500, concept_length=5000, labelled=0.8):
        yield role, document["id"], orjson.dumps(document), role == "instances"
        if chance.random() < ODDITY_SHARE:
            is_correction = role == "labels" and document["model"] == CORRECTED_MODEL
            other = (
                {**document, "label": "high" if document["label"] == "low" else "low"} if is_correction else document
            )
            oddity = chance.choice([orjson.dumps(document), orjson.dumps(other), b"not JSON", None])
            yield role, document["id"], oddity, False
