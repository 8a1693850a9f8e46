"""Hold the table to its expectations, and search it for leaks."""

from tabsra.data.validation.draft import draft_suite
from tabsra.data.validation.gate import Validation, validate
from tabsra.data.validation.suite import Suite, load_suite

__all__ = ["Suite", "Validation", "draft_suite", "load_suite", "validate"]
