"""Moves everything that some shards remember into another number of them."""
