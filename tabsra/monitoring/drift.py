"""Drift in a batch's inputs, score and contributions, ranked by its effect on the score."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tabsra.core.checks import Check
from tabsra.core.formatting import listing, number, percent
from tabsra.core.records import Record
from tabsra.data import Rows, Value
from tabsra.data.drift import ColumnDrift, drift_check, measure_drift
from tabsra.model.adapter import with_values
from tabsra.monitoring.profile import TrainingProfile, outputs, quantile_values
from tabsra.scoring.scorer import Scorer

#: How the policy's chance of a false alarm is shared out. The data rules use the rest.
_INPUTS, _SCORE, _CONTRIBUTIONS = 0.6, 0.15, 0.15
_MAX_SCORED_ROWS, _MAX_CELLS, _EFFECT_ROWS, _MAX_EFFECTS = 200_000, 10_000_000, 100, 30
_RETRAIN = "Find out why. If the change is real and lasting, retrain on rows that show it."


class InputShift(Record):
    """One input in a batch. `drifted` speaks of its own values, gaps and new categories."""

    label: str
    drifted: bool = False
    drift: ColumnDrift | None = None
    contribution_drifted: bool = False
    #: How far its drift moves a case's score on average, up or down; and the net move.
    effect: float | None = None
    net_effect: float | None = None


@dataclass(frozen=True)
class Shift:
    """All drift in a batch."""

    inputs: dict[str, InputShift]
    score: ColumnDrift | None
    checks: list[Check]


def measure_shift(scorer: Scorer, profile: TrainingProfile, rows: Rows) -> Shift:
    """Test inputs on all rows, and the model's outputs on a bounded sample."""
    project, policy = scorer.model.project, scorer.model.project.policy
    X, some = rows.X, rows.sample(min(_MAX_SCORED_ROWS, _MAX_CELLS // rows.X.shape[1]))
    sample, unit = some.X, some.groups
    contributions, scores = outputs(scorer, sample)
    own = measure_drift(profile.inputs, X, policy, _INPUTS, rows.groups)
    parts = measure_drift(profile.contributions, contributions, policy, _CONTRIBUTIONS, unit)
    known = {"score": profile.score}
    score = measure_drift(known, scores.to_frame("score"), policy, _SCORE, unit).get("score")
    drifted = sorted((name for name in own if own[name].drifted), key=lambda name: -own[name].psi)
    few = some.sample(_EFFECT_ROWS).X
    effects = {
        name: _effect(scorer, few, name, profile.values[name], quantile_values(X[name]))
        for name in drifted[:_MAX_EFFECTS]
    }
    order = sorted(
        scorer.schema,
        key=lambda n: (
            n not in drifted,
            -effects.get(n, {}).get("effect", 0),
            -own[n].psi if own else 0,
        ),
    )
    inputs = {
        name: InputShift(
            label=project.label(name),
            drifted=name in drifted,
            drift=own.get(name),
            contribution_drifted=name in parts and parts[name].drifted,
            **effects.get(name, {}),
        )
        for name in order
    }
    ranked = {name: own[name] for name in order if own}
    checks = [drift_check(ranked, project, len(X), "since training", _RETRAIN, worst="fail")]
    if score:
        checks += [
            _score_check(score, float(scores.mean()), profile, scorer, len(sample)),
            _contribution_check(list(inputs.values()), len(sample)),
        ]
    return Shift(inputs, score, checks)


def _effect(
    scorer: Scorer, cases: pd.DataFrame, name: str, before: list[Value], now: list[Value]
) -> dict[str, float]:
    """Score the same cases under the input's old and new values, so that switching counts too."""
    scores = scorer.model.score(with_values(cases, name, [*before, *now]))
    old, new = scores.reshape(2, len(now), len(cases)).mean(axis=1)
    return {"effect": float(np.abs(new - old).mean()), "net_effect": float((new - old).mean())}


def _score_check(
    score: ColumnDrift, now: float, profile: TrainingProfile, scorer: Scorer, n: int
) -> Check:
    write, limit = percent if scorer.cutoff else number, scorer.model.project.policy.min_drift_psi
    return Check(
        id="drift.score",
        title="Drift in the score",
        status="fail" if score.drifted else "pass",
        value=score.psi,
        threshold=limit,
        n=n,
        message=f"The average score is {write(now)}, against {write(profile.mean_score)} in "
        f"training. The change in the scores’ distribution (PSI) is {score.psi:.3f}; it matters "
        f"from {limit:g}, if it is beyond chance.",
        action=_RETRAIN if score.drifted else "",
    )


def _contribution_check(inputs: list[InputShift], n: int) -> Check:
    """A contribution can drift while its input does not, where another input conditions it."""
    moved = [shift.label for shift in inputs if shift.contribution_drifted and not shift.drifted]
    return Check(
        id="drift.contributions",
        title="Drift in the explanations",
        status="warn" if moved else "pass",
        value=len(moved),
        threshold=0,
        n=n,
        message=f"The part played by {listing(moved, 4)} changed, though the values did not drift."
        if moved
        else "Among the inputs that did not drift, no contribution drifted either.",
        action="Look for drift in an input that conditions them." if moved else "",
    )
