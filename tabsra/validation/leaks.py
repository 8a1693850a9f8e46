"""Leaks: inputs that give the target away, and cases on both sides of the split."""

import json
from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd
from sklearn.metrics import r2_score, roc_auc_score

from tabsra.dataset import Bins, Dataset, Rows, is_quantity
from tabsra.project import Policy
from tabsra.records import Check, Record
from tabsra.words import count, listing, percent

_MOST_ROWS = 20_000
_SHORTLIST = 8


class Leak(Record):
    """Inputs that, alone or added up, all but equal the target."""

    columns: list[str]
    strength: float
    how: str


def leak_checks(data: Dataset, policy: Policy) -> list[Check]:
    """Search the training rows for leaks, and compare the two sides' ids and customers."""
    return [_input_check(data, policy), *_overlap_checks(data, policy)]


def find_leaks(rows: Rows, is_binary: bool, policy: Policy) -> tuple[list[Leak], float]:
    """Return the suspected leaks, and the AUC or R² of the strongest single input.

    Each rule is learned on half of the rows and scored on the other half.
    """
    fit = np.random.default_rng(0).permutation(len(rows)) % 2 == 0
    if min(np.ptp(rows.y[fit]), np.ptp(rows.y[~fit])) == 0:
        fit = np.argsort(np.argsort(rows.y, kind="stable")) % 2 == 0
    search = _Search(rows, fit, is_binary)
    strengths = {name: search.strength([name]) for name in rows.X}
    leaks = [
        Leak(columns=[name], strength=strength, how="on its own")
        for name, strength in strengths.items()
        if strength >= policy.leak_single
    ]
    leaks += search.sure_signs([name for name in rows.X if strengths[name] < policy.leak_single])
    rest = [name for name in rows.X if not any(name in leak.columns for leak in leaks)]
    while leak := search.combination(rest, policy.leak_combined):
        leaks.append(leak)
        rest = [name for name in rest if name not in leak.columns]
    return leaks, max(strengths.values())


class _Search:
    """Simple rules on each input as it is, and on the mean outcome of its bin."""

    def __init__(self, rows: Rows, fit: np.ndarray, is_binary: bool) -> None:
        self.y, self.fit, self.is_binary = rows.y, fit, is_binary
        self.score = roc_auc_score if is_binary else r2_score
        self.bin_means = {name: self._bin_means(values) for name, values in rows.X.items()}
        self.views = {name: self._views(values) for name, values in rows.X.items()}

    def _bin_means(self, values: pd.Series) -> np.ndarray:
        if pd.api.types.is_numeric_dtype(values):
            codes = Bins.fit(values[self.fit], most=32).codes(values)
        else:
            codes = pd.factorize(values)[0] + 1
        size, prior = codes.max() + 1, 0.01
        totals = np.bincount(codes[self.fit], self.y[self.fit], size) + prior * self.y.mean()
        return (totals / (np.bincount(codes[self.fit], minlength=size) + prior))[codes]

    def _views(self, values: pd.Series) -> np.ndarray:
        views = [self.bin_means[str(values.name)]]
        if pd.api.types.is_numeric_dtype(values):
            views.append(np.where(is_quantity(values), values, 0.0))
        centred = np.column_stack(views) - np.mean(views, axis=1)
        return centred / np.maximum(centred.std(axis=0), 1e-12)

    def _regress(self, names: list[str]) -> tuple[np.ndarray, np.ndarray]:
        design = np.hstack([*(self.views[name] for name in names), np.ones((len(self.y), 1))])
        known = design[self.fit]
        gram = known.T @ known + 1e-6 * np.eye(design.shape[1])
        return design, np.linalg.solve(gram, known.T @ self.y[self.fit])

    def strength(self, names: list[str]) -> float:
        """Score a weighted sum of these inputs on the rows that did not choose the weights."""
        design, weights = self._regress(names)
        return float(self.score(self.y[~self.fit], design[~self.fit] @ weights))

    def combination(self, names: list[str], threshold: float) -> Leak | None:
        """Try pairs and triples of the inputs that weigh most in a regression on them all."""
        if len(names) < 2:
            return None
        owners = [name for name in names for _ in self.views[name].T]
        weights = pd.Series(np.abs(self._regress(names)[1][:-1]), owners)
        heaviest = weights.groupby(level=0).sum().nlargest(_SHORTLIST).index
        shortlist = [name for name in names if name in heaviest]
        if self.strength(shortlist) < threshold - 0.01:
            return None
        for size in (2, 3):
            found = [(self.strength(list(c)), list(c)) for c in combinations(shortlist, size)]
            strength, columns = max(found, default=(0.0, []))
            if strength >= threshold:
                return Leak(columns=columns, strength=strength, how="together")
        return None

    def sure_signs(self, names: list[str]) -> Iterator[Leak]:
        """Find inputs, such as a recovered amount, that prove many of the rarer outcomes."""
        rarer = float(self.y.mean() < 0.5)
        is_rare = (self.y == rarer)[~self.fit]
        if not self.is_binary or is_rare.mean() > 1 / 3:
            return
        for name in names:
            sure = np.abs(self.bin_means[name][~self.fit] - rarer) < 0.005
            covered = (sure & is_rare).sum()
            if covered >= max(30, is_rare.sum() / 3) and is_rare[sure].mean() >= 0.995:
                how = f"for {percent(covered / is_rare.sum(), 0)} of the rarer outcomes"
                yield Leak(columns=[name], strength=is_rare[sure].mean(), how=how)


def _input_check(data: Dataset, policy: Policy) -> Check:
    project, rows = data.project, _searchable(data)
    leaks, strongest = find_leaks(rows, project.is_binary, policy)
    message = "No blatant leak was found. Only a person can rule out a subtler one."
    action = ""
    if leaks:
        found = (
            f"{listing(leak.columns)} give{'s' * (len(leak.columns) == 1)} the outcome "
            f"({project.target}) away {leak.how}"
            for leak in leaks
        )
        message = (
            f"Suspected leak: {'; '.join(found)}. Such inputs are usually recorded after the "
            "outcome, so the model would do far worse in use than its figures suggest."
        )
        names = [*project.drop, *(name for leak in leaks for name in leak.columns)]
        line = f"drop: {json.dumps(names, ensure_ascii=False)}"
        action = f"Put `{line}` in the project file and run again."
    return Check(
        id="leak.inputs",
        title="Inputs that give the outcome away",
        status="fail" if leaks else "pass",
        value=max((leak.strength for leak in leaks), default=strongest),
        threshold=policy.leak_combined if leaks and leaks[0].columns[1:] else policy.leak_single,
        n=len(rows),
        message=message,
        action=action,
    )


def _searchable(data: Dataset) -> Rows:
    """Bound the work by sampling each outcome by itself, so that rare events all stay."""
    if not data.project.is_binary or len(data.train) <= _MOST_ROWS:
        return data.train.sample(_MOST_ROWS)
    y = data.train.y
    keep = np.maximum(_MOST_ROWS / len(y), 1000 / np.where(y == 1, y.sum(), len(y) - y.sum()))
    return data.train.take(np.random.default_rng(0).random(len(y)) < keep)


def _overlap_checks(data: Dataset, policy: Policy) -> Iterator[Check]:
    n = len(data.test)
    kinds = {
        "id": ("Cases on both sides of the test", "case", "Keep one row per case."),
        "group": (
            "Customers on both sides of the test",
            "customer",
            "Expect somewhat lower accuracy on new customers, or test without `time`.",
        ),
    }
    for key, (title, noun, action) in kinds.items():
        if (shared := data.summary.shared.get(key)) is None:
            continue
        # Customers do come back over time, so they warn; a case is decided only once.
        grave = key == "id" and shared / n > policy.max_shared_ids
        yield Check(
            id=f"leak.{key}",
            title=title,
            status="fail" if grave else "warn" if shared else "pass",
            value=shared / n,
            threshold=policy.max_shared_ids if key == "id" else 0,
            n=n,
            message=f"The model learned from the same {noun} ({getattr(data.project, key)}) as in "
            f"{count(shared, 'test row')} ({percent(shared / n)}), which flatters the test."
            if shared
            else f"No {noun} is among both the training and the test rows.",
            action=action if shared else "",
        )
