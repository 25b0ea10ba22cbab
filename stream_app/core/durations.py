"""Lengths of time, in milliseconds."""

HOUR_MS, DAY_MS, YEAR_MS = 3_600_000, 86_400_000, 31_556_952_000
