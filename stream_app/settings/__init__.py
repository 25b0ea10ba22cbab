"""Topologies: every setting, its default, and how they are loaded."""
