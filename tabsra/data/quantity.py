"""What kind of quantity a target is, and its rate per unit of exposure."""

import numpy as np
import pandas as pd

from tabsra.config import Project
from tabsra.core.errors import InputError
from tabsra.core.formatting import count

#: Whole numbers are counts if this share of those above 0 are small. Else they are rounded amounts.
_SOME, _SMALL = 0.01, 10
#: Squared error stays clear of 0 where every outcome is so many standard deviations above it.
_FAR_FROM_ZERO = 3


def infer_objective(y: np.ndarray, has_exposure: bool) -> tuple[str, str]:
    """Name the objective whose predictions keep to the range of these outcomes, and say why."""
    if (y < 0).any():
        return "squared", f"the outcome is negative in {count(int((y < 0).sum()), 'row')}"
    if (y <= 1).all() and not has_exposure:
        return "fraction", "all outcomes lie from 0 to 1"
    if y.any() and not (y % 1).any() and np.quantile(y[y > 0], _SOME) <= _SMALL:
        return "poisson", "the outcomes are counts: whole numbers, and never negative"
    if not y.all():
        return "tweedie", "the outcomes are amounts that can be 0, and are never negative"
    if y.min() > _FAR_FROM_ZERO * y.std() and not has_exposure:
        return "squared", "the outcomes vary little beside their distance from 0"
    return "gamma", "all outcomes are amounts above 0"


def settle_objective(y: np.ndarray, project: Project) -> tuple[Project, str]:
    """Infer the objective that a project file leaves open. Also return why, or else nothing."""
    if project.positive or project.objective_name:
        return project, ""
    name, why = infer_objective(y, bool(project.exposure))
    settled = project.with_objective(name)
    if project.exposure and not settled.objective.is_multiplicative:
        raise InputError(
            f"`exposure` needs a target that is never negative, but {project.target!r} is negative "
            f"in {count(int((y < 0).sum()), 'row')}. Correct those, or remove `exposure`."
        )
    if name != "squared" and any(edit.like is None for edit in project.controls.edits):
        raise InputError(
            "The amounts under `controls.edits` depend on the objective, so name it in the project "
            f"file: `objective: {name}` as {why}, or `objective: squared` for the target's units."
        )
    return settled, why


def require_in_range(y: np.ndarray, project: Project) -> None:
    """Refuse outcomes that the project's objective cannot have."""
    objective = project.objective
    if len(outside := y[~objective.admits(y)]):
        other = f"`objective: {infer_objective(y, bool(project.exposure))[0]}`"
        mend = f"Correct them, or set {other}."
        if objective.admits(y / 100).all():
            mend = f"Correct them, or divide percentages by 100, or set {other}."
        if not outside.any():
            mend = f"Set {other} for all rows, or `ignore: 0` for the size of those above 0."
        raise InputError(
            f"`objective: {objective.name}` needs outcomes that are {objective.domain}, but "
            f"{project.target!r} is {'not' if outside.any() else '0'} in "
            f"{count(len(outside), 'row')}. {mend}"
        )


def exposure_faults(exposure: pd.Series, y: pd.Series) -> dict[str, pd.Series]:
    """Mark the rows that have no rate, by the reason. A negative exposure is refused."""
    if negative := int((exposure[y.notna()] < 0).sum()):
        raise InputError(
            f"The exposure {exposure.name!r} is negative in {count(negative, 'row')}. Net each "
            "cancellation against the row that it corrects, or remove it."
        )
    return {
        "no known exposure": ~np.isfinite(exposure),
        "an exposure of zero, but an outcome above zero": (exposure == 0) & (y > 0),
        "an exposure of zero": exposure == 0,
    }


def usable_exposure(exposure: pd.Series) -> pd.Series:
    """Return the exposure of a batch's cases, and a missing value where it cannot be one."""
    return exposure.where(np.isfinite(exposure) & (exposure >= 0))
