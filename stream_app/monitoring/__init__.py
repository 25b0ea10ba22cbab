"""What a worker shows: Prometheus metrics, probes and pages."""
