"""Measure drift against a reference that is frozen on the training rows."""

from tabsra.drift.measure import ColumnDrift, drift_check, measure_drift

__all__ = ["ColumnDrift", "drift_check", "measure_drift"]
