"""Hold the table to its expectations, and search it for leaks."""

from tabsra.validation.draft import draft_suite
from tabsra.validation.gate import Validation, validate
from tabsra.validation.suite import Suite, load_suite

__all__ = ["Suite", "Validation", "draft_suite", "load_suite", "validate"]
