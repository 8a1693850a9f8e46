"""Which inputs act by themselves, which through others, and which not at all?

An input can decide the outcome and contribute nothing, by switching others on and off.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from tabsra.audits.subject import AuditResult, Subject
from tabsra.audits.switches import Switch, context_free, describe, find_switches
from tabsra.dataset import Dataset
from tabsra.evaluation.metrics import losses
from tabsra.evaluation.uncertainty import estimate
from tabsra.project import Policy
from tabsra.records import Check, Estimate, Record
from tabsra.training import Predictor, with_column
from tabsra.words import listing

_MOST_ROWS, _WORK = 2000, 20_000_000
_MOST_DETAILED, _MOST_CONDITIONED, _SWITCH_ROWS = 3, 6, 200
#: An input is conditioned when another one moves this share of its effect.
_MOVED = 0.3
#: A role must be this many times what a shuffled probe is credited with.
_ABOVE_PROBE = 2.0

Role = Literal["direct", "conditioning", "both", "irrelevant"]


class InputRole(Record):
    """What resampling one input does. Shares are of the sum of all inputs' own changes."""

    role: Role
    conditions: list[str]
    own_share: float
    others_share: float
    loss_increase: float


class Conditioning(Record):
    """A conditioning input: where it switches, and the AUC or R² that a refit loses without it."""

    sentences: list[str]
    switches: list[Switch]
    cost_of_dropping: Estimate


class Relevance(AuditResult):
    """Each input's role, the shares that a role needed, and the main conditioning inputs."""

    rows: int
    least_own_share: float
    least_others_share: float
    inputs: dict[str, InputRole]
    conditioning: dict[str, Conditioning]


@dataclass(frozen=True)
class _Response:
    """What moves when one input is resampled."""

    contributions: pd.Series
    #: The other inputs' contributions taken together, so that moves which cancel do not count.
    others: float


def audit(model: Subject, data: Dataset, policy: Policy) -> Relevance:
    """Resample each input in turn, and compare what moves with what moves for a shuffled probe."""
    predictor = model.predictor
    used = [name for name in data.schema if name not in predictor.estimator.screened_out_]
    size = int(np.clip(_WORK // (len(data.schema) * max(1, len(used))), 100, _MOST_ROWS))
    # Roles shape the reasons, so they come from training rows. The loss is that of test rows.
    rows, unseen = data.train.sample(size), model.rows.sample(size)
    responses = {name: _respond(predictor, rows.X, name) for name in used}
    own = pd.Series({name: r.contributions[name] for name, r in responses.items()}, dtype=float)
    total = own.sum() or 1.0
    probes = {p: _respond(model.twin, model.with_probes(rows.X), p) for p in model.probes}
    least_own = max(
        policy.min_role_share,
        *(_ABOVE_PROBE * r.contributions[p] / total for p, r in probes.items()),
    )
    least_others = max(
        policy.min_conditioning_share, *(_ABOVE_PROBE * r.others / total for r in probes.values())
    )

    def loss(X: pd.DataFrame) -> float:
        each = losses(unseen.y, predictor.score(X), data.project.is_binary)
        return float(np.average(each, weights=unseen.weight))

    before = loss(unseen.X) or 1.0
    unused = InputRole(
        role="irrelevant", conditions=[], own_share=0, others_share=0, loss_increase=0
    )
    inputs = dict.fromkeys(data.schema, unused)
    for name, response in responses.items():
        moved = response.contributions[own.index].drop(name)
        least_moved = max(least_own * total, moved.max() / 10)
        conditioned = moved[(moved >= _MOVED * own.drop(name)) & (moved >= least_moved)]
        increase = loss(_shuffled(unseen.X, name)) / before - 1
        conditions = response.others >= least_others * total and len(conditioned) > 0
        is_direct = own[name] >= max(least_own * total, conditions * response.others / 4)
        inputs[name] = InputRole(
            role=("both" if is_direct else "conditioning")
            if conditions
            else ("direct" if is_direct else "irrelevant"),
            conditions=[n for n in used if n in conditioned.nlargest(_MOST_CONDITIONED)]
            if conditions
            else [],
            own_share=own[name] / total,
            others_share=response.others / total,
            loss_increase=increase,
        )
    flagged = sorted(
        (n for n in inputs if inputs[n].conditions), key=lambda n: -inputs[n].others_share
    )
    conditioning = {n: _detail(model, n, inputs[n].conditions) for n in flagged[:_MOST_DETAILED]}
    return Relevance(
        checks=[_check(flagged, inputs, conditioning, len(rows), least_others, data)],
        rows=len(rows),
        least_own_share=least_own,
        least_others_share=least_others,
        inputs=inputs,
        conditioning=conditioning,
    )


def _shuffled(X: pd.DataFrame, name: str) -> pd.DataFrame:
    return with_column(X, name, X[name].array.take(np.random.default_rng(1).permutation(len(X))))


def _respond(model: Predictor, X: pd.DataFrame, name: str) -> _Response:
    change = context_free(model, _shuffled(X, name), name) - context_free(model, X, name)
    others = (change.sum(axis=1) - change[name]).abs().mean()
    return _Response(change.abs().mean(), float(others))


def _detail(model: Subject, name: str, conditioned: list[str]) -> Conditioning:
    X, column = model.rows.sample(_SWITCH_ROWS).X, model.data.schema[name]
    switches = find_switches(model.predictor, X, name, column, conditioned)
    # A refit, since resampling overstates the loss where another input could take over.
    probed = model.with_probes(model.rows.X)
    with_it, without = model.twin.score(probed), model.refit(name).score(probed.drop(columns=name))
    return Conditioning(
        sentences=describe(switches, model.predictor),
        switches=switches,
        cost_of_dropping=estimate(model.skill(with_it) - model.skill(without)),
    )


def _check(
    flagged: list[str],
    inputs: dict[str, InputRole],
    conditioning: dict[str, Conditioning],
    n: int,
    threshold: float,
    data: Dataset,
) -> Check:
    message, action = "No input works mainly by switching or scaling other inputs.", ""
    if flagged:
        names, one = listing(map(data.project.label, flagged), 4), len(flagged) == 1
        example = " ".join(conditioning[flagged[0]].sentences[:2])
        message = f"{names} change{'s' * one} how much other inputs count. {example}".strip()
        action = (
            f"Confirm that this makes business sense. Do not drop {'it' if one else 'them'} for a "
            "small contribution."
        )
    return Check(
        id="relevance.conditioning",
        title="Conditioning inputs",
        status="warn" if flagged else "pass",
        value=max(role.others_share for role in inputs.values()),
        threshold=threshold,
        n=n,
        message=message,
        action=action,
    )
