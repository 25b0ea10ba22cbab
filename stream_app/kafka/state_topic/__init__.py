"""A shard's state in its partition of the state topic: a snapshot in parts, its manifest, and the journal since."""
