"""Leaks: inputs that give the target away, and cases on both sides of the split.

Each simple rule is learned on half of the units and scored on the other half.
"""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd

from tabsra.config import Policy
from tabsra.core.checks import Check, judge
from tabsra.core.formatting import count, listing, percent
from tabsra.core.objectives import Binary, Objective, Squared
from tabsra.core.records import Record
from tabsra.data import Dataset, Rows, is_quantity
from tabsra.data.schema import quantile_edges
from tabsra.data.split import inner_holdout

MAX_LEAK_ROWS, _PAIR_ROWS = 20_000, 4000
_BINS, _SHORTLIST = 32, 8
#: Honest inputs can prove an outcome that is more common than this.
_MAX_COMMON = 0.7
#: They can also tell where a quantity is zero, if that is rarer than this.
_MANY_ZEROS = 0.5
#: Pairs are formed among this many of the strongest inputs, and from the most correlated.
_STRONGEST, _CORRELATED = 12, 100
_MAX_NAMED = 6
_LEAKS = ("leak.inputs", "leak.score", "leak.id", "leak.entity")


class Leak(Record):
    """Inputs that, alone or together, all but equal the target."""

    columns: list[str]
    measure: str
    strength: float
    limit: float
    how: str


class _Occurrence(Binary):
    """Whether a quantity is above zero at all."""

    classes = {"non-zero outcome": 1, "zero": 0}


def find_leaks(rows: Rows, objective: Objective, policy: Policy) -> tuple[list[Leak], float]:
    """Return all suspected leaks, and the AUC or R² of the strongest single input.

    With the named inputs dropped, a second search finds nothing.
    """
    leaks, strongest = list[Leak](), list[float]()
    for y, judged in _aspects(rows, objective):
        if rest := _innocent(rows, leaks):
            found, strength = _find(replace(rows, X=rows.X[rest], y=y), judged, policy)
            leaks, strongest = [*leaks, *found], [*strongest, strength]
    return leaks, strongest[0]


def _aspects(rows: Rows, objective: Objective) -> Iterator[tuple[np.ndarray, Objective]]:
    """Yield what an input could give away. A few large outcomes hide all but their ranks."""
    if not objective.is_relative:
        yield rows.y, objective
        return
    totals = rows.y * rows.exposed
    yield totals, Squared()
    if rows.exposure is not None:
        yield rows.y, Squared()
    if (totals == 0).mean() >= _MANY_ZEROS:
        yield (totals > 0).astype(float), _Occurrence()
    else:
        yield pd.Series(totals.astype(np.float32)).rank(pct=True).to_numpy(), Squared()


def _innocent(rows: Rows, leaks: list[Leak]) -> list[str]:
    return [name for name in rows.X if not any(name in leak.columns for leak in leaks)]


def _find(rows: Rows, objective: Objective, policy: Policy) -> tuple[list[Leak], float]:
    search = _Search(_sampled(rows, MAX_LEAK_ROWS, objective), objective, policy)
    quick = _Search(_sampled(rows, _PAIR_ROWS, objective), objective, policy)
    leaks = [leak for name in rows.X if (leak := search.alone([name], search.views[name], ""))]
    while True:
        rest = _innocent(rows, leaks)
        if not (found := list(quick.pairs(rest)) or search.sums(rest)):
            return leaks, max(search.strengths.values())
        leaks += found


def _sampled(rows: Rows, most: int, objective: Objective) -> Rows:
    """Bound the work by sampling each outcome by itself, so that rare events stay."""
    if not objective.classes or len(rows) <= most:
        return rows.sample(most)
    y = rows.y
    keep = np.maximum(most / len(y), most / 20 / np.where(y == 1, y.sum(), len(y) - y.sum()))
    return rows.take(np.random.default_rng(0).random(len(y)) < keep)


class _Search:
    """Simple rules on a column as it is, and on the mean outcome of its bin."""

    def __init__(self, rows: Rows, objective: Objective, policy: Policy) -> None:
        self.X, self.y, self.objective, self.policy = rows.X, rows.y, objective, policy
        self.fit, self.leak = inner_holdout(rows, 0.5), partial(Leak, measure=objective.metric_name)
        self.views = {name: self._views(values) for name, values in rows.X.items()}
        self.strengths = {name: self._strength(views) for name, views in self.views.items()}

    def alone(self, names: list[str], views: np.ndarray, through: str) -> Leak | None:
        """Test one column: does it give the outcome, or prove many of one kind?"""
        limit, strength = self.policy.leak_single, self._strength(views)
        pure = self.policy.leak_purity
        if strength >= limit:
            return self.leak(
                columns=names, strength=strength, limit=limit, how=through or "on its own"
            )
        for kind, outcome in self.objective.classes.items():
            has_it = (self.y == outcome)[~self.fit]
            sure = np.abs(views[~self.fit, 0] - outcome) < 1 - pure
            proven = (sure & has_it).sum()
            is_many = has_it.mean() <= _MAX_COMMON and proven >= max(30, has_it.sum() / 3)
            if is_many and (purity := has_it[sure].mean()) >= pure:
                how = f"{through} for {percent(proven / has_it.sum(), 0)} of the {kind}s".strip()
                return self.leak(columns=names, strength=purity, limit=pure, how=how)
        return None

    def pairs(self, names: list[str]) -> Iterator[Leak]:
        """Try the difference, ratio and product of numbers that are strong, or alike."""
        numbers = self.X[names].select_dtypes("number")
        strongest = sorted(numbers, key=lambda name: -self.strengths[name])[:_STRONGEST]
        likeness = np.triu(numbers.head(2000).rank().fillna(0).corr().abs().fillna(0), 1)
        alike = np.unravel_index(np.argsort(-likeness, None)[:_CORRELATED], likeness.shape)
        chosen = {*combinations(sorted(numbers.columns.get_indexer(strongest)), 2)}
        for i, j in sorted(chosen | {(i, j) for i, j in zip(*alike, strict=True) if i < j}):
            if leak := next(self._derived(*numbers.columns[[i, j]]), None):
                yield leak

    def sums(self, names: list[str]) -> list[Leak]:
        """Try weighted sums of two, or else three, of the heaviest inputs of a regression."""
        if len(names) < 2:
            return []
        limit, owners = self.policy.leak_combined, [n for n in names for _ in self.views[n].T]
        weights = pd.Series(np.abs(self._regress(self._joined(names))[1][:-1]), owners)
        heaviest = weights.groupby(level=0).sum().nlargest(_SHORTLIST).index
        shortlist, leaks = [name for name in names if name in heaviest], list[Leak]()
        for size in (2, 3) if self._strength(self._joined(shortlist)) >= limit - 0.01 else ():
            leaks = leaks or [
                self.leak(columns=columns, strength=strength, limit=limit, how="together")
                for columns in map(list, combinations(shortlist, size))
                if (strength := self._strength(self._joined(columns))) >= limit
            ]
        return leaks

    def _derived(self, a: str, b: str) -> Iterator[Leak]:
        one, other = self.X[a].to_numpy(), self.X[b].to_numpy()
        with np.errstate(all="ignore"):
            trials = [("difference", one - other), ("ratio", one / other), ("product", one * other)]
            trials += [] if self.objective.classes else [("ratio", other / one)]
        for name, values in trials:
            if leak := self.alone([a, b], self._views(pd.Series(values)), f"through their {name}"):
                yield leak

    def _views(self, values: pd.Series) -> np.ndarray:
        """Return the mean outcome of each value's bin and, for numbers, the value itself."""
        if not pd.api.types.is_numeric_dtype(values):
            return self._bin_means(pd.factorize(values)[0] + 1)[:, None]
        x, known = values.to_numpy(dtype=float), is_quantity(values)
        edges = quantile_edges(np.sort(x[known & self.fit]), _BINS)
        codes = np.where(known, np.searchsorted(edges, x, side="right") + 1, 0)
        return np.column_stack([self._bin_means(codes), np.where(known, x, 0.0)])

    def _bin_means(self, codes: np.ndarray) -> np.ndarray:
        size, prior = codes.max() + 1, 0.01
        totals = np.bincount(codes[self.fit], self.y[self.fit], size) + prior * self.y.mean()
        return np.asarray(totals / (np.bincount(codes[self.fit], minlength=size) + prior))[codes]

    def _joined(self, names: list[str]) -> np.ndarray:
        return np.hstack([self.views[name] for name in names])

    def _regress(self, views: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        centred = views - views.mean(axis=0)
        design = np.column_stack([centred / centred.std(axis=0).clip(1e-12), np.ones(len(views))])
        known = design[self.fit]
        gram = known.T @ known + 1e-6 * np.eye(design.shape[1])
        return design, np.linalg.solve(gram, known.T @ self.y[self.fit])

    def _strength(self, views: np.ndarray) -> float:
        """Return the AUC or R² of a weighted sum, on the rows that did not choose the weights."""
        design, weights = self._regress(views)
        y, predicted = self.y[~self.fit], design[~self.fit] @ weights
        if not len(y) or not np.ptp(y):
            return 0.0
        return float(self.objective.primary(y, predicted, np.ones((1, len(y))))[0])


def leak_checks(data: Dataset) -> list[Check]:
    """Search the training rows for leaks, and report what the two sides have in common."""
    others = _overlap_checks, _entity_check, _copies_check, _stray_check
    inputs = data.without_scores
    return [
        *([_input_check(inputs)] if inputs.schema else []),
        *(check for find in others for check in find(data)),
    ]


def suspects_leak(checks: Iterable[Check]) -> bool:
    """Say whether a check has failed that puts the test figures in doubt."""
    return any(check.id in _LEAKS and check.status == "fail" for check in checks)


def _input_check(data: Dataset) -> Check:
    project, rows = data.project, data.train
    leaks, strongest = find_leaks(rows, project.objective, data.project.policy)
    _, first = next(_aspects(rows, project.objective))
    message = "No blatant leak was found. Only a person can rule out a subtler one."
    action, gravest = "", max(leaks, key=lambda leak: leak.strength, default=None)
    if leaks:
        found = [
            f"{listing(leak.columns)} give{'s' * (len(leak.columns) == 1)} the outcome "
            f"({project.target}) away {leak.how}"
            for leak in leaks[:_MAX_NAMED]
        ] + [f"and {count(len(leaks) - _MAX_NAMED, 'more rule')}"] * (len(leaks) > _MAX_NAMED)
        message = (
            f"Suspected leak: {'; '.join(found)}. If such an input is recorded after the "
            "decision, the model will do far worse in use than its figures suggest."
        )
        names = [*project.drop, *dict.fromkeys(name for leak in leaks for name in leak.columns)]
        line = f"drop: {json.dumps(names, ensure_ascii=False)}"
        action = f"Put `{line}` in the project file and run again."
        if any(leak.columns[1:] for leak in leaks):
            action += " Of inputs that leak only together, those known at the decision may stay."
        action = project.remedy(action) if project.model.file else action
    return Check(
        id="leak.inputs",
        title="Inputs that give the outcome away",
        measure=f"{gravest.measure if gravest else first.metric_name} of the strongest simple rule",
        status="fail" if leaks else "pass",
        value=gravest.strength if gravest else strongest,
        threshold=gravest.limit if gravest else data.project.policy.leak_single,
        n=min(len(rows), MAX_LEAK_ROWS),
        message=message,
        action=action,
    )


def _overlap_checks(data: Dataset) -> Iterator[Check]:
    n = len(data.test)
    for key, noun in (("id", "case"), ("group", "customer")):
        if (shared := data.summary.shared.get(key)) is None:
            continue
        column, grave = getattr(data.project, key), shared / n > data.project.policy.max_shared_ids
        yield Check(
            id=f"leak.{key}",
            title=f"{noun.capitalize()}s on both sides of the test",
            measure="Share of test rows",
            status="fail" if grave else "warn" if shared else "pass",
            value=shared / n,
            threshold=data.project.policy.max_shared_ids,
            n=n,
            message=f"The model learned from the same {noun} ({column}) as in "
            f"{count(shared, 'test row')} ({percent(shared / n)}), which can flatter the test."
            if shared
            else f"No value of {column} is among both the training and the test rows.",
            action=f"Keep one row per case, or put `group: {column}` in the project file."
            * bool(shared),
        )


def _entity_check(data: Dataset) -> Iterator[Check]:
    entity, share, n = data.summary.entity, data.summary.twins, len(data.test)
    fact = (
        f"For {percent(share, 0)} of a sample of test rows, a training row has the same values in "
        "most inputs, and nearly always the same outcome."
    )
    if entity:
        shared = data.summary.shared["entity"]
        share, alike = shared / n, [*entity.steady[:3], *["outcome"] * entity.outcomes_alike]
        fact = (
            f"Rows with the same {entity.column} also tend to have the same {listing(alike)}. "
            f"Training had that {entity.column} for {count(shared, 'test row')} ({percent(share)})."
        )
    if entity or share:
        yield judge(
            "leak.entity",
            "Customers that the project does not declare",
            "Share of test rows",
            value=share,
            at_most=data.project.policy.max_shared_ids,
            n=n,
            worst="warn" if entity and not entity.outcomes_alike else "fail",
            concern="One customer or loan seems to fill several rows, on both sides of the test.",
            fact=fact,
            action=f"Put `group: {entity.column}` in the project file."
            if entity and entity.is_key
            else "Add the customer’s or the loan’s key to the table, and name it under `group`.",
        )


def _copies_check(data: Dataset) -> Iterator[Check]:
    if copies := data.summary.copies:
        n, write = len(data.y), data.project.objective.write
        yield judge(
            "leak.copies",
            "Repeated rows",
            "Share of rows",
            value=copies.rows / n,
            at_most=data.project.policy.max_copies,
            n=n,
            worst="warn" if copies.beyond_chance else "pass",
            concern="The table seems to hold copies of its rows.",
            fact=f"{count(copies.rows, 'row')} ({percent(copies.rows / n)}) "
            f"repeat{'s' * (copies.rows == 1)} an earlier row’s inputs"
            f"{', exposure' * bool(data.project.exposure)} and outcome. "
            + (
                f"Counting each once, the {'event rate' if data.project.positive else 'mean'} is "
                f"{write(copies.mean_without)}; with them it is {write(copies.mean)}."
                if copies.beyond_chance
                else "The outcomes do not show whether these are copies or coincidences."
            ),
            action="If they are copies, remove them: the scores follow the table as it is.",
        )


def _stray_check(data: Dataset) -> Iterator[Check]:
    if dates := data.summary.stray_dates:
        n = data.summary.left_out.get("a stray date", 0)
        yield judge(
            "data.dates",
            "Stray dates",
            "Dates",
            value=len(dates),
            at_most=0,
            n=data.summary.rows,
            worst="warn",
            fact=f"In {data.project.time}, {listing(dates, 4)} {'lie' if dates[1:] else 'lies'} "
            f"in the future, or far beyond all other dates. That leaves out "
            f"{count(n, 'row')} with an outcome.",
            action="Correct these dates at their source.",
        )
