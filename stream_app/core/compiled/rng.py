"""Random numbers from SplitMix64. Its whole state is the uint64 field `rng_state` of any record."""

import numpy as np

from stream_app.core.compiled import Record
from stream_app.core.compiled.kernels import part


@part
def uniform(rng: Record) -> float:
    """A number in [0, 1)."""
    rng.rng_state += np.uint64(0x9E3779B97F4A7C15)
    bits = rng.rng_state
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(bits >> np.uint64(11)) * 2.0**-53


@part
def below(rng: Record, limit: int) -> int:
    return int(uniform(rng) * limit)
