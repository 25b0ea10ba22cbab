"""A seeded fuzz of all that reaches a shard from outside: messages, commands and model files."""
