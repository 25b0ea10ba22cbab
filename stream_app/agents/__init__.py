"""The worker: a Faust application whose agents decode and learn, and what drives each shard through them."""
