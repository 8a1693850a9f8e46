"""Say what the model does, over all cases and for single ones."""

from tabsra.explanation.cases import Case, explain_case, sample_cases
from tabsra.explanation.effects import Effect, global_effects

__all__ = [
    "Case",
    "Effect",
    "explain_case",
    "global_effects",
    "sample_cases",
]
