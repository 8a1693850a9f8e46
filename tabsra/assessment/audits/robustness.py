"""Do nearly identical cases get nearly identical explanations?"""

import numpy as np
import pandas as pd

from tabsra.assessment.audits.subject import AuditResult, Subject
from tabsra.core.checks import Check, judge, not_assessable
from tabsra.core.formatting import number, percent
from tabsra.core.records import Estimate, Record
from tabsra.core.statistics import Rate, kish_units
from tabsra.data import Rows, is_quantity
from tabsra.scoring.protocols import Explains, Predicts
from tabsra.scoring.what_if import Neighbours

NEIGHBOURS = 100
_ID = "robustness.lipschitz"
_MAX_PERTURBED_ROWS, _MAX_CELLS = 500, 15_000
_STEADY = "Treat explanations with care for such cases; more rows or fewer inputs steady them."


class Spread(Record):
    """The 5th, 25th, 50th, 75th and 95th percentiles of a figure over cases."""

    lowest: float
    low: float
    median: float
    high: float
    highest: float


class Robustness(AuditResult):
    """Local Lipschitz estimates per model, and how often a tiny change alters what is said."""

    epsilon: float = 0.0
    neighbours: int = NEIGHBOURS
    rows: int = 0
    lipschitz: dict[str, Spread] = {}
    decision_flips: Estimate | None = None
    top_input_flips: Estimate | None = None


def audit(subject: Subject[Predicts]) -> Robustness:
    """Explain 100 Gaussian neighbours of each sampled case, with the model and the baselines.

    For a model that cannot explain, the totals are followed instead.
    """
    rows, special = subject.sample(_MAX_CELLS).sample(_MAX_PERTURBED_ROWS), subject.project.special
    X, policy = rows.X, subject.policy
    schema, jumps = subject.data.schema, _jumps(subject)
    # A count lies right on its threshold, where it would jump on a fraction that it never has.
    scales = pd.Series(
        {n: c.scale for n, c in schema.items() if c.scale > 0 and (c.spread or n not in jumps)}
    )
    what = "explanations" if isinstance(subject.model, Explains) else "scores"
    if not any(is_quantity(X[name], special.get(name, ())).any() for name in scales.index):
        why = "No input is a number that could be changed a little."
        return Robustness(checks=[not_assessable(_ID, f"Steady {what}", len(X), why).as_note()])
    near = Neighbours.around(X, scales, policy.stress_neighbour_noise, NEIGHBOURS, special=special)
    own = "external" if subject.project.model.is_external else "tabsra"
    lipschitz = {
        name: _spread(
            near.lipschitz(*(_outputs(model, cases, subject) for cases in (X, near.rows)))
        )
        for name, model in {own: subject.model, **subject.baselines}.items()
    }
    top, decisions = _flips(subject, rows)
    checks = [_lipschitz_check(lipschitz[own], lipschitz["lr"], what, len(X), subject)]
    if top:
        checks.append(
            _flip_check("top_input", "leading input", top, policy.max_top_input_flips, subject)
        )
    if decisions:
        checks.append(
            _flip_check("decision", "decision", decisions, policy.max_decision_flips, subject)
        )
    return Robustness(
        checks=checks,
        epsilon=policy.stress_neighbour_noise,
        rows=len(X),
        lipschitz=lipschitz,
        top_input_flips=top.estimate() if top else None,
        decision_flips=decisions.estimate() if decisions else None,
    )


def _outputs(model: Predicts, X: pd.DataFrame, subject: Subject[Predicts]) -> np.ndarray:
    if isinstance(model, Explains) and isinstance(subject.model, Explains):
        return model.contributions(X)
    return model.total(X)[:, None]


def _jumps(subject: Subject[Predicts]) -> set[str]:
    """Return the inputs that have a threshold, of a switch, a bin or an edit, or that may have."""
    if not isinstance(model := subject.model, Explains):
        return set(subject.data.schema)
    switches, controls = model.scorecard.switches if model.scorecard else [], model.project.controls
    return {*(s.where.input for s in switches), *controls.bins, *(e.input for e in controls.edits)}


def _flips(subject: Subject[Predicts], rows: Rows) -> tuple[Rate | None, Rate | None]:
    """Return how often realistic noise changes the leading input, and the decision."""
    X, model = rows.X, subject.model
    near = Neighbours.realistic(X, subject.data, subject.policy.stress_neighbour_noise, NEIGHBOURS)
    if near is None:
        return None, None
    parts, top, base = [_outputs(model, cases, subject) for cases in (X, near.rows)], None, 0.0
    if isinstance(model, Explains):
        top, base = _changed(rows, *(np.abs(c).argmax(axis=1) for c in parts)), model.intercept
    declined = (subject.declines(base + c.sum(axis=1)) for c in parts)
    return top, _changed(rows, *declined) if subject.cutoff else None


def _spread(values: np.ndarray) -> Spread:
    quantiles = np.quantile(values, [0.05, 0.25, 0.5, 0.75, 0.95])
    return Spread(**dict(zip(Spread.model_fields, quantiles, strict=True)))


def _changed(rows: Rows, before: np.ndarray, after: np.ndarray) -> Rate:
    """Return the share of neighbours that differ from their case. Each unit counts once."""
    shares = (after.reshape(len(before), -1) != before[:, None]).mean(axis=1)
    return Rate(rows.mean(shares), kish_units(rows.weight, rows.unit))


def _lipschitz_check(
    own: Spread, plain: Spread, what: str, n: int, subject: Subject[Predicts]
) -> Check:
    ratio = own.median / max(plain.median, 1e-9)
    return judge(
        _ID,
        f"Steady {what}",
        "Multiple of plain regression’s",
        value=ratio,
        at_most=subject.policy.max_lipschitz_ratio,
        n=n,
        worst="warn",  # a curve that is truly steep must be steeper than a straight line
        concern=f"{what.capitalize()} react sharply to small changes in the inputs.",
        fact=f"Typically they move {ratio:.1f} times as much as those of plain regression; the "
        f"limit is {number(subject.policy.max_lipschitz_ratio)}."
        + f" For one case in twenty it is {own.highest / max(plain.median, 1e-9):.0f} times "
        "or more." * (what == "scores"),
        action=subject.project.remedy("Check on the curves that the steep parts make sense."),
    )


def _flip_check(
    key: str, what: str, flips: Rate, limit: float, subject: Subject[Predicts]
) -> Check:
    return judge(
        f"robustness.{key}_flips",
        f"Steady {what}s",
        "Share of near copies",
        value=flips.value,
        at_most=limit,
        n=round(flips.n),
        p_value=flips.p_above(limit),
        concern=f"Nearly identical cases often differ in their {what}.",
        fact=f"A tiny change in the inputs alters the {what} {percent(flips.value)} of the time.",
        action=subject.project.remedy(_STEADY),
    )
