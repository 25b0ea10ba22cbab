"""A Faust application that leaves all broker I/O to confluent-kafka.

Faust's own transport sends to output topics outside its transaction, and commits a message whose agent raised.
"""

import logging
from pathlib import Path

import faust
import mode
from faust.app.base import BootStrategy
from faust.web.base import BlueprintManager

from stream_app.settings.topology import Topology


class WithoutTransport(BootStrategy):
    enable_kafka = False


class App(faust.App):
    BootStrategy = WithoutTransport
    logger = logging.getLogger("faust.app")

    def __init__(self, topology: Topology) -> None:
        super().__init__(
            topology.name,
            broker="confluent://unused",  # the default driver does not import beside aiokafka 0.15
            agent_supervisor=mode.CrashingSupervisor,
            datadir=Path(),
            web_bind=topology.web.host,
            web_port=topology.web.port,
        )
        self.web.blueprints = BlueprintManager()  # without Faust's own pages, which are about its tables

    async def on_first_start(self) -> None:
        """Faust would make folders for its tables, and there are none."""

    async def on_start(self) -> None:
        await super().on_start()
        self.flow_control.resume()  # Faust waits for a rebalance of its own consumer to do this
