"""How far one application goes: failover, waiting instances, models, shards and time. See docs/guarantees.md."""
