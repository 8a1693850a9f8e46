"""Measure the model and its rivals on the test rows."""

from tabsra.evaluation.comparison import Evaluation, evaluate

__all__ = ["Evaluation", "evaluate"]
