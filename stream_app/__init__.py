"""Reprise classifies a stream whose labels come late, rarely or never."""
