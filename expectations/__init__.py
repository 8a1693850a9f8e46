"""Reusable Great Expectations suites; data only."""
