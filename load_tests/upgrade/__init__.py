"""A worker of a released commit is killed on real Kafka, and the present code takes over."""
