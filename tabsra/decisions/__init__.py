"""Turn scores into decisions, with reasons that an applicant can act on."""

from tabsra.decisions.cutoff import Cutoff, choose_cutoff
from tabsra.decisions.reference import Reference, fit_reference
from tabsra.decisions.reversal import smallest_reversal
from tabsra.decisions.scorer import APPROVE, DECLINE, REFER, Scorer

__all__ = [
    "APPROVE",
    "DECLINE",
    "REFER",
    "Cutoff",
    "Reference",
    "Scorer",
    "choose_cutoff",
    "fit_reference",
    "smallest_reversal",
]
