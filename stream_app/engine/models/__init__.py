"""A shard's models: admitting, numbering, caching and steering them."""
