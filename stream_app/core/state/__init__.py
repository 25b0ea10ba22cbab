"""Stored state: versioned, checksummed arrays and JSON, in declared layouts."""
