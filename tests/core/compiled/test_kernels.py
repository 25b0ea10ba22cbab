import copy
import os
import subprocess
import sys
from typing import NamedTuple

import numpy as np
import pytest

from stream_app import Reprise
from stream_app.core.compiled import fast_kernel, simd
from stream_app.core.compiled.cache import PACKAGE, _compiled_imports
from stream_app.core.compiled.references import Unboxed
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


@fast_kernel
def weighted_sum(rows, factors, total):
    sums = simd.load(total, 16)
    for at in range(len(rows)):
        simd.prefetch(rows, at + 1000)
        sums = simd.plus_scaled(sums, simd.load(rows[at], 16), factors[at])
    simd.store(sums, total)


def test_vectors_add_up_as_arrays_do_and_leave_the_rest_alone():
    rows, factors = np.random.default_rng(0).random((5, 20), np.float32), np.arange(5, dtype=np.float32)
    total = np.ones(20, np.float32)
    weighted_sum(rows, factors, total)
    assert total[:16] == pytest.approx(1 + factors @ rows[:, :16])
    assert (total[16:] == 1).all()


@fast_kernel
def count_one(outer):
    outer.rows[0] += 1
    return outer.limit


class Outer(NamedTuple):
    limit: int
    rows: np.ndarray


def test_a_copy_of_an_unboxed_tuple_has_arrays_of_its_own():
    original = Unboxed(Outer(7, np.zeros(1)))
    assert [count_one(original.argument) for _ in range(2)] == [7, 7]
    copied = copy.deepcopy(original)
    count_one(copied.argument)
    assert (original.value.rows[0], copied.value.rows[0]) == (2, 3)
