import os
from contextlib import ExitStack

import pytest
from hypothesis import HealthCheck, settings

from load_tests.harness.application import Application
from load_tests.harness.brokers import any_broker

# Seeded, and with no deadline, as the first example may compile kernels.
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=50, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def _without_the_callers_settings():
    for name in [name for name in os.environ if name.startswith("REPRISE_")]:
        del os.environ[name]


@pytest.fixture(scope="session")
def servers():
    with any_broker() as found:
        yield found


@pytest.fixture
def application(servers, tmp_path):
    """Makes applications, as in `application("shards=2", topology="referee")`, and clears them away afterwards."""
    with ExitStack() as made:

        def make(*overrides, topology="default", servers=servers):
            made_one = made.enter_context(Application(servers, tmp_path, *overrides, topology=topology))
            # pytest shows this only for a test that fails.
            made.callback(lambda: print(*(worker.log for worker in made_one.workers), sep="\n--- next worker ---\n"))
            return made_one

        yield make
