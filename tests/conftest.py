import os

import pytest
from hypothesis import HealthCheck, settings

# Seeded, and with no deadline, as the first example may compile kernels.
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=50, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def _without_the_callers_settings():
    for name in [name for name in os.environ if name.startswith("REPRISE_")]:
        del os.environ[name]
