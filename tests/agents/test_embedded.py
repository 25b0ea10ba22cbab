"""The worker on librdkafka's built-in broker, as the demo runs it."""

import sys

from confluent_kafka import Producer

from load_tests.harness.application import Application
from load_tests.harness.traffic import fill, traffic

EMBEDDED_WORKER = """
import sys
from stream_app.agents.worker import Worker
from stream_app.settings.loading import load_topology
Worker(load_topology("referee", sys.argv[5::2]), embedded=True).run()
"""


def test_a_worker_needs_no_admin_calls(tmp_path):
    host = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    [broker] = host.list_topics(timeout=10).brokers.values()
    app = Application(f"{broker.host}:{broker.port}", tmp_path, topology="referee")
    worker = app.start_worker(program=[sys.executable, "-c", EMBEDDED_WORKER])
    try:
        fill(app, traffic(500))
        assert {prediction["id"] for prediction in app.read("predictions", 500)} == set(map(str, range(500)))
        assert worker.stop() == 0
    finally:
        worker.kill()
