import os
import subprocess
import sys

import pytest

from stream_app import Reprise
from stream_app.core.compiled.cache import PACKAGE, _compiled_imports
from tests.messages import eventful_stream

PROGRAM = """
from stream_app import Reprise
from tests.messages import eventful_stream
reprise, messages = Reprise({name!r}), eventful_stream(0, rows=150)
served = reprise.process(messages[:200]).predictions + Reprise.load(reprise.save()).process(messages[200:]).predictions
print(*(prediction["label"] for prediction in served))
"""


@pytest.mark.parametrize("name", ["default", "referee"])
def test_kernels_run_as_plain_python_for_a_debugger(name):
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    command = [sys.executable, "-c", PROGRAM.format(name=name)]
    interpreted = subprocess.check_output(command, env=environment, text=True).split()
    compiled = [str(it["label"]) for it in Reprise(name).process(eventful_stream(0, rows=150)).predictions]
    assert sum(ours == theirs for ours, theirs in zip(interpreted, compiled, strict=True)) > 0.95 * len(compiled)


def test_the_cache_follows_modules_that_a_registry_names():
    adaptive = PACKAGE / "strategies" / "adaptive"
    assert adaptive / "members" / "forest.py" in _compiled_imports(adaptive / "scopes.py")
