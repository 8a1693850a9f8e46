"""Gather the results in one JSON document, from which each report is rendered."""
