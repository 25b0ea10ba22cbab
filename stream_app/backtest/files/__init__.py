"""Turns a file's rows into instances and labels, and decides when each label arrives."""
