"""Fit the project's model and its rivals on the training rows."""

from tabsra.training.baselines import Baseline, fit_baselines
from tabsra.training.predictor import Predictor, with_cells, with_column, with_values

__all__ = ["Baseline", "Predictor", "fit_baselines", "with_cells", "with_column", "with_values"]
