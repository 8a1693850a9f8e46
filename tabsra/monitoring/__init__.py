"""Watching a stored version on new batches: their data, their drift and their outcomes."""
