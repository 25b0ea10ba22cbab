"""Faults on real brokers and workers, and a checker that knows only the topics and the metrics."""
