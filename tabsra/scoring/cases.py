"""One case's score as a waterfall, and sample cases that blend many training rows."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from tabsra.core.formatting import count
from tabsra.core.records import MIN_REPORTED, Record
from tabsra.data import Column, Dataset, Value
from tabsra.model.adapter import Predictor
from tabsra.scoring.reasons import Reasons
from tabsra.scoring.scorer import DECLINE, Scorer
from tabsra.scoring.wording import UNREADABLE

_STEPS = 8
_POOL, _CANDIDATES, _BLENDED = 5000, 12, 2 * MIN_REPORTED + 1


class Step(Record):
    """One bar of a waterfall."""

    label: str
    value: str
    contribution: float


class Reason(Record):
    """A principal reason, with the case's value and the reference group's."""

    input: str
    #: The input's name for an applicant.
    label: str
    wording: str
    code: str
    value: str
    reference: str
    #: The score if this input alone took the reference value.
    score_at_reference: float


class Case(Record):
    """A score, taken apart: `intercept` and the steps add up to `total`."""

    intercept: float
    steps: list[Step]
    total: float
    score: float
    decision: str | None
    reasons: list[Reason]
    #: It trails the reference group in nothing, so its reasons compare it with the best answers.
    against_best: bool


def explain_case(
    scorer: Scorer,
    case: pd.DataFrame,
    most_steps: int = _STEPS,
    unreadable: Mapping[str, np.ndarray] | None = None,
) -> Case:
    """Explain the single row of `case`. The steps are its reasons and its largest contributions."""
    model, explanation = scorer.model, scorer.model.explain(case)
    parts = explanation.contributions.iloc[0]
    total = explanation.intercept + parts.sum()
    decision = scorer.cutoff and scorer.decisions(case, np.array([total]), unreadable)[0]
    found = scorer.reasons(case, parts.to_numpy()[None]) if decision == DECLINE else None
    unreadable = unreadable or {}
    values = {
        n: UNREADABLE if n in unreadable else scorer.phrasebook(n).show(case[n].iloc[0])
        for n in case
    }
    reasons = _reasons(scorer, case, found, total, values, unreadable) if found else []
    ranked = parts.abs().sort_values(ascending=False, kind="stable").index
    counting = (name for name in ranked if parts[name])
    leading = list(dict.fromkeys([*(reason.input for reason in reasons), *counting]))[:most_steps]
    shown = ranked if len(ranked) <= most_steps + 1 else ranked[ranked.isin(leading)]
    steps = [
        Step(label=model.project.label(n), value=values[n], contribution=c)
        for n, c in parts[shown].items()
    ]
    if len(rest := parts.drop(shown)):
        steps.append(Step(label=count(len(rest), "other input"), value="", contribution=rest.sum()))
    return Case(
        intercept=explanation.intercept,
        steps=steps,
        total=total,
        score=model.to_score(total),
        decision=decision,
        reasons=reasons,
        against_best=bool(found and found.against_best[0]),
    )


def sample_cases(scorer: Scorer, data: Dataset) -> dict[str, Case]:
    """Explain a high-risk, a borderline and a low-risk composite of similar training rows."""
    model, pool = scorer.model, data.train.one_per_unit().sample(_POOL).X
    contributions, risks = model.contributions(pool), model.risk(pool)
    low, middle, high = np.quantile(risks, [0.05, 0.5, 0.95])
    if scorer.cutoff:
        middle = scorer.cutoff.risk
        low, high = min(low, middle - 1), max(high, middle + 1)
    cases = {}
    for title, aim in {"high": high, "borderline": middle, "low": low}.items():
        anchors = np.argsort(np.abs(risks - aim))[: _CANDIDATES * 10 : 10]
        distances = (((contributions - contributions[a]) ** 2).sum(axis=1) for a in anchors)
        blends = _composites(pool, [np.argsort(d)[:_BLENDED] for d in distances], data)
        cases[title] = explain_case(scorer, _nearest(model, blends, aim))
    return cases


def _reasons(
    scorer: Scorer,
    case: pd.DataFrame,
    found: Reasons,
    total: float,
    values: dict[str, str],
    unreadable: Mapping[str, np.ndarray],
) -> list[Reason]:
    model, reference = scorer.model, scorer.reference
    assert reference is not None
    compared = reference.extremes(scorer.schema) if found.against_best[0] else reference.values
    positions, phrases = scorer.worded(case, found, unreadable)
    return [
        Reason(
            input=(name := case.columns[j]),
            label=scorer.phrasebook(name).label,
            wording=phrases[position].text,
            code=phrases[position].code,
            value=values[name],
            reference=scorer.phrasebook(name).show(compared[name]),
            score_at_reference=model.to_score(total - model.sign * relief),
        )
        for j, position, relief in zip(found.inputs[0], positions[0], found.relief[0], strict=True)
        if j >= 0
    ]


def _nearest(model: Predictor, cases: pd.DataFrame, risk: float) -> pd.DataFrame:
    return cases.iloc[[np.abs(model.risk(cases) - risk).argmin()]]


def _composites(pool: pd.DataFrame, groups: list[np.ndarray], data: Dataset) -> pd.DataFrame:
    columns = {}
    for name, column in data.schema.items():
        values = pool[name].to_numpy()
        columns[name] = pd.array([_blend(values[g], column) for g in groups], pool[name].dtype)
    return pd.DataFrame(columns)


def _blend(values: np.ndarray, column: Column) -> Value:
    """Return the printable value that lies nearest to the middle of several rows' values."""
    if column.grid:
        plain = values[np.isfinite(values) & ~np.isin(values, column.bins.special)]
        if 2 * len(plain) > len(values) or (len(plain) and not column.levels):
            return column.grid[np.abs(np.subtract(column.grid, np.median(plain))).argmin()]
    votes = [(pd.isna(values) if v is None else values == v).sum() for v in column.levels]
    return column.levels[np.argmax(votes)] if votes else None
