"""UUIDs that are a function of a row's number, so that a hundred million need no storing."""

import numpy as np

from stream_app.core.compiled import Array

LENGTH = 36
DIGITS = np.frombuffer(bytes(range(256)).hex().encode(), np.uint16)
PLACES = [place for place in range(LENGTH) if place not in (8, 13, 18, 23)]


def uuid_bytes(rows: Array) -> Array:
    """uint8[row, LENGTH], from SplitMix64, which gives no two rows the same."""
    mixed = (2 * rows.astype(np.uint64)[:, None] + np.array([1, 2], np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        mixed = (mixed ^ mixed >> np.uint64(shift)) * np.uint64(factor)
    spelled = np.full((len(rows), LENGTH), ord("-"), np.uint8)
    spelled[:, PLACES] = DIGITS[mixed.view(np.uint8)].view(np.uint8)
    return spelled


def uuids(rows: Array) -> list[bytes]:
    return uuid_bytes(rows).view(f"S{LENGTH}").ravel().tolist()
