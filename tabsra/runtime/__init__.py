"""Fitted models as plain arrays, and the one evaluator of them. Nothing here imports torch."""
