"""The local explanation: one case's score as a waterfall, with its reasons."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from tabsra.core.formatting import count
from tabsra.core.records import Record
from tabsra.scoring.reasons import Reasons
from tabsra.scoring.scorer import DECLINE, Scorer
from tabsra.scoring.wording import UNREADABLE

_STEPS = 8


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
    unreadable: Mapping[str, np.ndarray] = {},
) -> Case:
    """Explain the single row of `case`. The steps are its reasons and its largest contributions."""
    model, parts = scorer.glass_box, scorer.glass_box.explain(case).iloc[0]
    total = model.intercept + parts.sum()
    decision = scorer.cutoff and scorer.decisions(case, np.array([total]), unreadable)[0]
    found = scorer.reasons(case, parts.to_numpy()[None]) if decision == DECLINE else None
    values = {
        n: UNREADABLE if n in unreadable else scorer.phrasebook(n).show(case[n].iloc[0])
        for n in case
    }
    reasons = _reasons(scorer, case, found, total, values, unreadable) if found else []
    parts = parts.drop(model.unused)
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
        intercept=model.intercept,
        steps=steps,
        total=total,
        score=model.project.objective.inverse_link(total),
        decision=decision,
        reasons=reasons,
        against_best=bool(found and found.against_best[0]),
    )


def _reasons(
    scorer: Scorer,
    case: pd.DataFrame,
    found: Reasons,
    total: float,
    values: dict[str, str],
    unreadable: Mapping[str, np.ndarray],
) -> list[Reason]:
    project, reference = scorer.project, scorer.reference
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
            score_at_reference=project.objective.inverse_link(total - project.sign * relief),
        )
        for j, position, relief in zip(found.inputs[0], positions[0], found.relief[0], strict=True)
        if j >= 0
    ]
