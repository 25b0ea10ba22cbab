"""`reprise run`."""

import logging

from stream_app.cli.options import BootstrapServers, Overrides, TopologyName, chosen_topology


def run(topology: TopologyName = None, overrides: Overrides = None, bootstrap_servers: BootstrapServers = None) -> None:
    """Run a worker until SIGTERM or Ctrl-C. It creates the topics that are missing."""
    settings = chosen_topology(topology, overrides, bootstrap_servers)
    from stream_app.agents.worker import Worker

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("stream_app").setLevel(logging.INFO)
    Worker(settings).run()
