"""Real brokers and real worker processes, for the load tests and the tests."""
