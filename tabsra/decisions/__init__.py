"""Turn scores into decisions, with reasons that an applicant can act on."""

from tabsra.decisions.cutoff import Cutoff, choose_cutoff
from tabsra.decisions.reasons import Reference, fit_reference, principal_reasons
from tabsra.decisions.reversal import smallest_reversal
from tabsra.decisions.scorer import Scorer

__all__ = [
    "Cutoff",
    "Reference",
    "Scorer",
    "choose_cutoff",
    "fit_reference",
    "principal_reasons",
    "smallest_reversal",
]
