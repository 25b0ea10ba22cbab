"""Short-term memory: the join of instances and their labels."""
