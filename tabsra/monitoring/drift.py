"""Drift in a batch's inputs, score and contributions, against their profile in training."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tabsra.config import Project
from tabsra.core.checks import Check, judge
from tabsra.core.formatting import listing
from tabsra.core.records import Record, Stored
from tabsra.data import Distribution, Rows, Value
from tabsra.data.drift import ColumnDrift, drift_check, measure_drift
from tabsra.data.rows import unweighted
from tabsra.monitoring.breakage import MissingSegments, find_missing_segments
from tabsra.scoring.protocols import Explains, Predicts
from tabsra.scoring.scorer import Scorer
from tabsra.scoring.what_if import with_values

PROFILE = "baseline.json"
_MAX_INPUT_ROWS, _MAX_OUTPUT_ROWS, _MAX_PROFILE_CELLS, _SPREAD = 200_000, 50_000, 5_000_000, 50
#: How the policy's chance of a false alarm is shared out. The data rules use the rest.
_INPUTS, _SCORE, _CONTRIBUTIONS = 0.6, 0.15, 0.15
_MAX_SCORED_ROWS, _MAX_CELLS, _EFFECT_ROWS, _MAX_EFFECTS = 200_000, 10_000_000, 100, 30
_DECIMALS = 5
_LOOK = "Find out whether the applicants have changed in other ways too."
_RETRAIN = "Find out why. If the change is real and lasting, retrain on rows that show it."


class TrainingProfile(Stored):
    """The reference for drift in the inputs, the score and the contributions."""

    inputs: dict[str, Distribution]
    score: Distribution
    mean_score: float
    contributions: dict[str, Distribution]
    #: Per input, values that stand for its whole distribution; each column is drawn by itself.
    values: dict[str, list[Value]]
    segments: MissingSegments = {}

    @classmethod
    def fit(cls, scorer: Scorer, train: Rows) -> "TrainingProfile":
        """Describe the population that the training rows stand for."""
        population = train.per_case.sample(_MAX_INPUT_ROWS)
        population = population.take(unweighted(population.weight))
        sample = population.sample(min(_MAX_OUTPUT_ROWS, _MAX_PROFILE_CELLS // len(scorer.schema)))
        X, unit = sample.X, sample.groups
        contributions, scores = outputs(scorer, X)
        return cls(
            inputs={
                name: Distribution.fit(values, scorer.schema[name].bins.special, population.groups)
                for name, values in population.X.items()
            },
            score=Distribution.fit(scores, unit=unit),
            mean_score=scores.mean(),
            contributions={n: Distribution.fit(c, unit=unit) for n, c in contributions.items()},
            values={name: quantile_values(values) for name, values in X.items()},
            segments=find_missing_segments(X, scorer.schema),
        )


def outputs(scorer: Scorer, X: pd.DataFrame) -> tuple[pd.DataFrame, pd.Series]:
    """Return contributions and scores, rounded so that the last bits cannot cross a bin's edge."""
    model, objective = scorer.model, scorer.project.objective
    if isinstance(model, Explains):
        used = model.explain(X).drop(columns=model.unused)
        scores = objective.inverse_link(model.intercept + used.sum(axis=1))
    else:
        used, scores = X[[]], pd.Series(model.score(X), X.index)
    return _single(used).round(_DECIMALS), objective.rounded(_single(scores), _DECIMALS)


def quantile_values(values: pd.Series) -> list[Value]:
    """Pick values at even steps through a sorted column, NaN included."""
    ordered = values.replace([np.inf, -np.inf], np.nan).sort_values()
    picked = ordered.iloc[((np.arange(_SPREAD) + 0.5) * len(ordered) / _SPREAD).astype(int)]
    return [None if pd.isna(value) else value for value in picked.tolist()]


def _single(values: pd.DataFrame | pd.Series) -> pd.DataFrame | pd.Series:
    return values.astype(np.float32).astype(float)


class InputShift(Record):
    """One input in a batch. `drifted` is about the input itself, not about its contribution."""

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
    project, policy = scorer.project, scorer.project.policy
    X, some = rows.X, rows.sample(min(_MAX_SCORED_ROWS, _MAX_CELLS // rows.X.shape[1]))
    sample, unit = some.X, some.groups
    contributions, scores = outputs(scorer, sample)
    unused, can_run = set(scorer.model.unused), isinstance(scorer.model, Predicts)
    given = {n: known for n, known in profile.inputs.items() if n not in unused or X[n].count()}
    own = measure_drift(given, X, policy, _INPUTS, rows.groups)
    parts = measure_drift(profile.contributions, contributions, policy, _CONTRIBUTIONS, unit)
    known = {"score": profile.score}
    score = measure_drift(known, scores.to_frame("score"), policy, _SCORE, unit).get("score")
    drifted = sorted((name for name in own if own[name].drifted), key=lambda name: -own[name].psi)
    few = some.sample(_EFFECT_ROWS).X
    effects = {
        name: _effect(scorer, few, name, profile.values[name], quantile_values(X[name]))
        for name in drifted[:_MAX_EFFECTS]
        if can_run
    }
    by_psi = sorted(scorer.schema, key=lambda name: -own[name].psi if name in own else 0)
    order = sorted(by_psi, key=lambda n: (n not in drifted, -effects.get(n, {}).get("effect", 0)))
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
    ranked = {name: own[name] for name in order if name in own}
    checks = [drift_check(ranked, project, len(X), "since training", _RETRAIN, worst="fail")]
    if drifted and unused.issuperset(drifted):
        bearing = "The model uses none of those, so no score has moved by it."
        message = (
            f"{checks[0].message} "
            f"{bearing if can_run else 'It is not known which the model reads.'}"
        )
        checks = [
            checks[0].model_copy(update={"status": "warn", "message": message, "action": _LOOK})
        ]
    if own and (absent := [project.label(name) for name in profile.inputs if name not in given]):
        untested = f"The batch has no values of {listing(absent, last='or')}"
        message = f"{checks[0].message} {untested}{', which the model does not use' * can_run}."
        checks[0] = checks[0].model_copy(update={"message": message})
    if score:
        checks.append(_score_check(score, scores, profile.mean_score, project))
    if score and profile.contributions:
        checks.append(_contribution_check(list(inputs.values()), len(sample)))
    return Shift(inputs, score, checks)


def _effect(
    scorer: Scorer, cases: pd.DataFrame, name: str, before: list[Value], now: list[Value]
) -> dict[str, float]:
    """Score the same cases under the input's old and new values, so that switching counts too."""
    scores = scorer.model.score(with_values(cases, name, [*before, *now]))
    old, new = pd.DataFrame(scores.reshape(-1, len(cases))).mean(axis=1).to_numpy().reshape(2, -1)
    if not len(moves := (new - old)[~np.isnan(new - old)]):
        return {}
    return {"effect": float(np.abs(moves).mean()), "net_effect": float(moves.mean())}


def _score_check(score: ColumnDrift, scores: pd.Series, before: float, project: Project) -> Check:
    write, limit = project.objective.write, project.policy.min_drift_psi
    return Check(
        id="drift.score",
        title="Drift in the score",
        status="fail" if score.drifted else "pass",
        measure="PSI",
        value=score.psi,
        threshold=limit,
        n=len(scores),
        message=f"The average score is {write(scores.mean())}, against {write(before)} in "
        f"training. The change in the scores’ distribution (PSI) is {score.psi:.3f}; it matters "
        f"from {limit:g}, if it is beyond chance.",
        action=_RETRAIN if score.drifted else "",
    )


def _contribution_check(inputs: list[InputShift], n: int) -> Check:
    """Report contributions that drifted while their input did not, as a conditioned one can."""
    moved = [shift.label for shift in inputs if shift.contribution_drifted and not shift.drifted]
    return judge(
        "drift.contributions",
        "Drift in the explanations",
        "Inputs whose contribution drifted",
        value=len(moved),
        at_most=0,
        n=n,
        worst="warn",
        fact=f"The part played by {listing(moved, 4)} changed, though the values did not drift."
        if moved
        else "Among the inputs that did not drift, no contribution drifted either.",
        action="Look for drift in an input that conditions them.",
    )
