"""Stored state: versioned, checksummed arrays and JSON."""
