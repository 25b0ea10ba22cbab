"""Prometheus metrics, behind one observer."""
