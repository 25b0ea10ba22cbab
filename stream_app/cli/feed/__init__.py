"""Produces a file's rows to Kafka, so that a worker meets them in a backtest's order."""
