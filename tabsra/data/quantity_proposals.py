"""What `init` proposes for a quantity: its exposure, and the other outcomes to keep out."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from tabsra.config import Project
from tabsra.core.errors import InputError
from tabsra.core.formatting import count
from tabsra.core.records import MIN_REPORTED
from tabsra.data.quantity import infer_objective
from tabsra.data.roles import words_of
from tabsra.data.target import outcomes

_EXPOSURE = re.compile(
    r"^(?:earned |total )?expos?(?:ures?)?(?: (?:in )?(?:y(?:ea)?rs?|months?|days?))?$"
    r"|^(?:earned |insured )?(?:policy|person|vehicle|car|member) ?(?:years|months)$"
    r"|^(?:time|years|months|days) (?:at risk|insured)$"
)
_COUNT = re.compile(
    r"\b(?:n|nb|nr|no|num|number|count|cnt)\b|^(?:n|num)?(?:claims|visits|accidents)$|^nclaim"
)
_AVERAGE = re.compile(
    r"\b(?:freq|frequency|rate|ratio|per|avg|average|mean|severity|lgd|pure premium|burning cost)\b"
)
#: A fraction with so few outcomes out of its range is more likely faulty than something else.
_STRAY = 0.01
#: Another outcome is above 0 in at least so many of the rows in which it or the target is, and one
#: of the two is all but never above 0 alone. That tells only where many outcomes are 0.
_TOGETHER, _ALONE, _MANY_ZEROS = 0.5, 0.005, 0.5


@dataclass(frozen=True)
class QuantityProposal:
    """Keys of a project file, with the reason for each and for each column that is dropped."""

    settings: dict[str, Any] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)
    dropped: dict[str, str] = field(default_factory=dict)


def is_count(values: pd.Series) -> bool:
    """Say whether a column is named like a number of events, and holds whole numbers from 0 up."""
    is_named = values.dtype.kind == "f" and _COUNT.search(words_of(str(values.name)))
    return bool(is_named and ((known := values.dropna()) >= 0).all() and not (known % 1).any())


def exposures(frame: pd.DataFrame) -> list[str]:
    """Find the columns that are named like a time at risk, and could be one."""
    numbers = frame.select_dtypes("number").items()
    return [str(n) for n, v in numbers if _EXPOSURE.search(words_of(str(n))) and v.median() > 0]


def event_counts(frame: pd.DataFrame, target: pd.Series) -> list[str]:
    """Find the columns that count what the target is the amount of, as ClaimNb for ClaimAmount."""

    def subjects(name: object) -> set[str]:
        return {word.removesuffix("s") for word in _COUNT.sub("", words_of(str(name))).split()}

    return [
        str(name)
        for name, values in frame[target > 0].items()
        if is_count(values)
        and values.min() >= 1
        and subjects(name) <= subjects(target.name) | {"claim"}
    ]


def other_outcomes(frame: pd.DataFrame, target: pd.Series) -> Iterator[str]:
    """Yield the numbers that are above 0 in much the same rows as a target that is mostly 0."""
    known = target.notna()
    occurred = np.asarray(target[known] > 0)
    if occurred.sum() < MIN_REPORTED or 1 - occurred.mean() < _MANY_ZEROS:
        return
    for name, values in frame[known].select_dtypes("number").items():
        other = np.asarray(values > 0)
        both, fewer = (occurred & other).sum(), min(occurred.sum(), other.sum())
        if both >= max(_TOGETHER * (occurred | other).sum(), (1 - _ALONE) * fewer):
            yield str(name)


def _refuse_stray_fractions(y: np.ndarray, target: str) -> None:
    outside = int(((y < 0) | (y > 1)).sum())
    if 0 < outside <= _STRAY * np.count_nonzero(y) and (y % 1).any():
        raise InputError(
            f"{target!r} lies from 0 to 1 in all but {count(outside, 'row')}. If it is a fraction, "
            "cap those at 0 and 1 in the data. Otherwise name its `--objective`."
        )


def propose_quantity(
    table: pd.DataFrame, project: Project, finds_exposure: bool
) -> QuantityProposal:
    """Propose the objective and the exposure, where the project has none, and what to drop."""
    if project.positive or table[project.target].dtype.kind != "f":
        return QuantityProposal()
    target, frame = table[project.target], table.drop(columns=project.target)
    y = outcomes(target, project).dropna().to_numpy()
    times, events, exposure = exposures(frame), event_counts(frame, target), project.exposure
    if not len(y):  # `prepare` says why
        return QuantityProposal()
    if not (project.objective_name or exposure):
        _refuse_stray_fractions(y, project.target)
    name, why = infer_objective(y, bool(exposure))
    reasons = {"objective": "the options say so" if project.objective_name else why}
    objective = project.with_objective(name).objective
    if exposure and not (project.objective_name or objective.is_multiplicative):
        return QuantityProposal()  # `prepare` says why
    role = "exposure"
    if exposure:
        reasons["exposure"] = "the options say so"
    elif finds_exposure and objective.is_multiplicative:
        # A cost that is never 0 is that of claims that did occur, whatever the time insured.
        per_event = not objective.ends
        exposure = next(iter(events if per_event else times), None)
        reasons["exposure"] = (
            f"it counts what {project.target} is the amount of" if per_event else "its name says so"
        )
        if _AVERAGE.search(words_of(project.target)):
            role = "weight"
            reasons[role] = f"{project.target} is named like an average over it, and not a total"
    dropped = dict.fromkeys(times * objective.is_multiplicative, "it is a time at risk")
    given_away = other_outcomes(frame, target) if objective.is_relative else ()
    dropped |= dict.fromkeys(
        given_away, f"it is above 0 in much the same rows as {project.target}, so gives that away"
    )
    dropped.pop(exposure or "", None)
    settings = {"objective": objective.name} | ({role: exposure} if exposure else {})
    return QuantityProposal(settings, {key: reasons[key] for key in settings}, dropped)
