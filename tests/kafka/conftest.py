from contextlib import ExitStack

import pytest

from load_tests.harness.application import Application
from load_tests.harness.brokers import any_broker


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
