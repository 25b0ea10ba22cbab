"""Scores the predictions that were served."""
