"""All broker I/O, on confluent-kafka: the source, the transaction, the state topic and who owns which shard."""
