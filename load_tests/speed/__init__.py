"""Reprise's speed beside its peers, and on each of its interfaces. Run as `python -m load_tests.speed`."""
