"""Which inputs act by themselves, which through others, and which not at all?

An input can decide the outcome and contribute nothing, by switching others on and off.
"""

import math
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, cast

import numpy as np
import pandas as pd

from tabsra.assessment.audits.subject import AuditResult, Subject
from tabsra.assessment.audits.switches import Switch, describe, find_switches
from tabsra.assessment.effects import SwitchEffect, switch_effects
from tabsra.config import Policy
from tabsra.core.checks import Check
from tabsra.core.formatting import listing
from tabsra.core.records import Estimate, Record
from tabsra.core.statistics import estimate, variance_of_mean
from tabsra.data import Column, Rows
from tabsra.scoring.protocols import Explains, Refits
from tabsra.scoring.what_if import with_column

_MAX_SHUFFLED_ROWS, _WORK = 2000, 20_000_000
#: Counts and costs are mostly chance, so it takes more rows to see harm in their loss.
_MAX_NOISY_ROWS = 30_000
_MAX_DETAILED, _MAX_CONDITIONED, _SWITCH_ROWS = 3, 6, 200
#: An input is conditioned when another one moves this share of its effect.
_MOVED = 0.3
#: A role must be this many times what a shuffled probe is credited with.
_ABOVE_PROBE = 2.0
#: Standard errors by which shuffling must raise the test loss for a small input to be direct.
_CLEARLY = 3.0
#: The same for a larger input on training rows, where fitted noise raises the loss a little too.
_CLEARLY_IN_TRAINING = 3.0
_FULL_FREEDOM = 8

Role = Literal["direct", "conditioning", "both", "irrelevant"]


class InputRole(Record):
    """What resampling one input does. Shares are of the sum of all inputs' own changes."""

    role: Role
    conditions: list[str]
    own_share: float
    others_share: float
    loss_increase: float


class Conditioning(Record):
    """A conditioning input: where it switches, and the accuracy that a refit loses without it."""

    sentences: list[str]
    switches: list[Switch]
    cost_of_dropping: Estimate | None


class Relevance(AuditResult):
    """Each input's role, the shares that a role needed, and the main conditioning inputs."""

    rows: int
    least_own_share: float
    least_others_share: float
    inputs: dict[str, InputRole]
    conditioning: dict[str, Conditioning]


_UNUSED = InputRole(role="irrelevant", conditions=[], own_share=0, others_share=0, loss_increase=0)


@dataclass(frozen=True)
class _Moves:
    """How far contributions move, on average, when each of some inputs is shuffled."""

    #: One column per shuffled input, and one row per contribution.
    table: pd.DataFrame
    own: pd.Series
    #: The other contributions taken together, so that moves which cancel do not count.
    others: pd.Series

    @classmethod
    def of(cls, model: Explains, X: pd.DataFrame, names: list[str]) -> "_Moves":
        table, others = {}, {}
        for name in names:
            change = model.explain_without_pull(_shuffled(X, name), name)
            change -= model.explain_without_pull(X, name)
            table[name] = change.abs().mean()
            others[name] = (change.sum(axis=1) - change[name]).abs().mean()
        own = pd.Series({name: table[name][name] for name in names}, dtype=float)
        return cls(pd.DataFrame(table, names), own, pd.Series(others, dtype=float))

    def conditions(self, least_own: float, least_others: float) -> dict[str, list[str]]:
        """Return the conditioning inputs, the strongest first, with the inputs that they move.

        Two inputs that act as a product move each other; only the stronger is said to condition.
        """
        found: dict[str, list[str]] = {}
        for name in self.others[self.others >= least_others].sort_values(ascending=False).index:
            moved = self.table[name].drop(name)
            enough = np.maximum(_MOVED * self.own.drop(name), max(least_own, moved.max() / 10))
            leading = moved[moved >= enough].nlargest(_MAX_CONDITIONED)
            if names := [n for n in moved.index if n in leading and name not in found.get(n, ())]:
                found[name] = names
        return found


def audit(subject: Subject[Explains]) -> Relevance:
    """Resample each input in turn, and compare what moves with what moves for a shuffled probe."""
    model, schema, policy = subject.model, subject.data.schema, subject.policy
    used = [name for name in schema if name not in model.unused]
    most = _MAX_NOISY_ROWS if subject.objective.is_relative else _MAX_SHUFFLED_ROWS
    size = int(np.clip(_WORK // (len(schema) * max(1, len(used))), 100, most))
    X, unseen = (
        subject.data.train.sample(min(size, _MAX_SHUFFLED_ROWS)).X,
        subject.rows.sample(size),
    )
    moves = _Moves.of(model, X, used)
    total = moves.own.sum() or 1.0
    scorecard, rules = model.scorecard, switch_effects(model, subject.data)
    least_own = least_others = 0.0
    if scorecard:  # its inputs and its switches have already been chosen on evidence
        leading = sorted({rule.by for rule in rules}, key=lambda name: (-moves.others[name], name))
        pairs = {(rule.input, rule.by) for rule in rules}
        conditions = {by: [name for name in schema if (name, by) in pairs] for by in leading}
    else:
        least_own, least_others = policy.min_role_share, policy.min_conditioning_share
        if refitted := _refitted(subject):
            noise = _Moves.of(refitted.twin, subject.with_probes(X), list(subject.probes))
            least_own = max(least_own, _ABOVE_PROBE * noise.own.max() / total)
            least_others = max(least_others, _ABOVE_PROBE * noise.others.max() / total)
        conditions = moves.conditions(least_own * total, least_others * total)
    tested, trained = _Harm(model, unseen), _Harm(model, subject.data.train.sample(5 * size))
    inputs = dict.fromkeys(schema, _UNUSED)
    for name in used:
        own, others = moves.own[name] / total, moves.others[name] / total
        increase, evidence = tested.of(name)
        is_direct = (
            bool(scorecard)
            or (evidence > _CLEARLY and increase > 0.001)
            or (
                own >= _least_share(schema[name], least_own, policy)
                and trained.of(name)[1] > _CLEARLY_IN_TRAINING
            )
        )
        inputs[name] = InputRole(
            role=_role(own, others, is_direct, name in conditions),
            conditions=conditions.get(name, []),
            own_share=own,
            others_share=others,
            loss_increase=increase,
        )
    detailed = list(conditions.items())[:_MAX_DETAILED]
    conditioning = {name: _detail(subject, name, others, rules) for name, others in detailed}
    return Relevance(
        checks=[_check(list(conditions), inputs, conditioning, len(X), subject)]
        * bool(rules or not scorecard),
        rows=len(X),
        least_own_share=least_own,
        least_others_share=least_others,
        inputs=inputs,
        conditioning=conditioning,
    )


def _refitted(subject: Subject[Explains]) -> Subject[Refits] | None:
    """A surrogate is not refitted: it has no noise to learn, and no accuracy to lose."""
    return cast(Subject[Refits], subject) if isinstance(subject.model, Refits) else None


def _role(own: float, others: float, is_direct: bool, is_conditioning: bool) -> Role:
    if is_conditioning:
        return "both" if is_direct and own >= others / 4 else "conditioning"
    return "direct" if is_direct else "irrelevant"


def _least_share(column: Column, least_own: float, policy: Policy) -> float:
    """Scale the noise threshold down for an input with few values, which can fit less noise."""
    freedom = np.count_nonzero(column.counts) - 1
    return max(policy.min_role_share, least_own * min(1.0, math.sqrt(freedom / _FULL_FREEDOM)))


@dataclass(frozen=True)
class _Harm:
    """What shuffling an input does to the loss on some rows."""

    model: Explains
    rows: Rows

    @cached_property
    def before(self) -> np.ndarray:
        return self._losses(self.rows.X)

    def of(self, name: str) -> tuple[float, float]:
        """Return the rise as a share of the loss, and in standard errors."""
        rows = self.rows
        worse = self._losses(_shuffled(rows.X, name)) - self.before
        rise, loss = rows.mean(worse), rows.mean(self.before)
        error = math.sqrt(variance_of_mean(worse, rows.weight, rows.unit))
        return rise / (loss or 1), rise / (error or 1)

    def _losses(self, X: pd.DataFrame) -> np.ndarray:
        return self.model.project.objective.losses(self.rows.y, self.model.score(X))


def _shuffled(X: pd.DataFrame, name: str) -> pd.DataFrame:
    return with_column(X, name, X[name].array.take(np.random.default_rng(1).permutation(len(X))))


def _detail(
    subject: Subject[Explains], name: str, conditioned: list[str], rules: list[SwitchEffect]
) -> Conditioning:
    if own := [rule for rule in rules if rule.by == name]:
        own.sort(key=lambda rule: conditioned.index(rule.input))
        switches, curves = [Switch.of(rule) for rule in own], Counter(rule.input for rule in rules)
        on_or_off = [s for s in switches if s.kind == "switches" and curves[s.input] == 1]
        sentences = describe(on_or_off, subject.model)
        sentences += [r.sentence for r, s in zip(own, switches, strict=True) if s not in on_or_off]
    else:
        X, column = subject.rows.sample(_SWITCH_ROWS).X, subject.data.schema[name]
        switches = find_switches(subject.model, X, name, column, conditioned)
        sentences = describe(switches, subject.model)
    cost = None
    # A refit, since resampling overstates the loss where another input could take over.
    if refitted := _refitted(subject):
        probed = subject.with_probes(subject.rows.X)
        with_it = refitted.twin.score(probed)
        without = refitted.refit(name).score(probed.drop(columns=name))
        cost = estimate(subject.metric(with_it) - subject.metric(without))
    return Conditioning(sentences=sentences, switches=switches, cost_of_dropping=cost)


def _check(
    flagged: list[str],
    inputs: dict[str, InputRole],
    conditioning: dict[str, Conditioning],
    n: int,
    subject: Subject[Explains],
) -> Check:
    message, action = "No single input was found to switch or scale another markedly.", ""
    if flagged:
        names, one = listing(map(subject.project.label, flagged), 4), len(flagged) == 1
        example = " ".join(conditioning[flagged[0]].sentences[:2])
        message = f"{names} change{'s' * one} how much other inputs count. {example}".strip()
        action = (
            "Confirm that this makes business sense. A small contribution of its own is no "
            "reason to drop such an input."
        )
    return Check(
        id="relevance.conditioning",
        title="Conditioning inputs",
        status="pass",
        note=bool(flagged),
        measure="Largest share exerted through others",
        value=max(role.others_share for role in inputs.values()),
        n=n,
        message=message,
        action=action,
    )
