"""The kinds of target. Each objective owns its link, loss, metrics and calibration.

A *total* is the intercept plus the contributions, on the scale of the link. A *score* is the
expected outcome: the inverse link of the total. An objective's words for the reports are in
templates/objectives, under its name.
"""

from tabsra.core.objectives.base import Objective
from tabsra.core.objectives.binary import Binary
from tabsra.core.objectives.deviance import MAX_TOTAL, Fraction, Gamma, Poisson, Tweedie
from tabsra.core.objectives.squared import Squared

__all__ = [
    "MAX_TOTAL",
    "QUANTITIES",
    "Binary",
    "Fraction",
    "Gamma",
    "Objective",
    "Poisson",
    "Squared",
    "Tweedie",
    "quantity_objective",
]

QUANTITIES = ("squared", "poisson", "gamma", "tweedie", "fraction")


def quantity_objective(name: str, tweedie_power: float) -> Objective:
    """Return the objective of a target that has no classes."""
    every = Squared(), Poisson(), Gamma(), Tweedie(tweedie_power), Fraction()
    return next(objective for objective in every if objective.name == name)
