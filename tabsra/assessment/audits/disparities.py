"""The groups of one protected column, measured through Fairlearn, and the gaps between them."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from fairlearn.metrics import MetricFrame, mean_prediction

from tabsra.assessment.audits.subject import Subject
from tabsra.config import Policy
from tabsra.core.formatting import number, percent
from tabsra.core.metrics import skill
from tabsra.core.records import MIN_REPORTED, Estimate, Record
from tabsra.core.statistics import Rate, estimate, mean, p_above, p_differs
from tabsra.data.protected import MIN_PER_GROUP


class Group(Record):
    """One protected group on the test rows. A small group has its count only."""

    name: str
    n: int
    predicted: float | None = None
    observed: Estimate | None = None
    approved: Estimate | None = None
    good_declined: Estimate | None = None
    adverse_approved: Estimate | None = None
    mean_absolute_error: Estimate | None = None
    auc: float | None = None


@dataclass(frozen=True)
class Gap:
    """One group's distance from fair treatment. `excess` is above zero where that is material."""

    value: float
    limit: float
    excess: float
    p_value: float
    column: str
    fact: str


class Disparities:
    """The groups of one protected column, and the gaps between them."""

    def __init__(self, model: Subject, name: str, groups: pd.Categorical) -> None:
        self.model, self.name, self.of_row = model, name, groups
        self.label = model.data.project.label(name)
        self.sizes = groups.value_counts().to_dict()
        self.members = {g: i for g in self.sizes if self.people(i := groups == g) >= MIN_PER_GROUP}
        self.is_binary = model.cutoff is not None
        rows = model.rows
        self.approved = self.good_declined = self.adverse_approved = dict[str, Rate]()
        self.errors: dict[str, np.ndarray] = {}
        if self.is_binary:
            bad = model.predictor.adverse(rows.y) == 1
            self.approved = self._rates(~model.declined, np.ones_like(bad))
            self.good_declined = self._rates(model.declined, ~bad)
            self.adverse_approved = self._rates(~model.declined, bad)
        else:
            self.errors = self._draws(np.abs(rows.y - model.scores))

    def people(self, among: np.ndarray) -> int:
        """Count the independent cases among the test rows."""
        return self.model.rows.count_units(among)

    def _rates(self, happened: np.ndarray, among: np.ndarray) -> dict[str, Rate]:
        return {
            group: Rate.of(happened, self.model.rows, inside & among)
            for group, inside in self.members.items()
            if self.people(inside & among) >= MIN_PER_GROUP
        }

    def _mean_scores(self) -> dict[str, float]:
        means = MetricFrame(
            metrics=mean_prediction,
            y_true=self.model.rows.y,
            y_pred=self.model.scores,
            sensitive_features=self.of_row.codes,
            sample_params={"sample_weight": self.model.rows.weight},
        ).by_group.rename(lambda code: self.of_row.categories[code])
        return {group: means[group] for group in self.members}

    def _draws(self, values: np.ndarray) -> dict[str, np.ndarray]:
        return {g: mean(values[i], self.model.weights[:, i]) for g, i in self.members.items()}

    def groups(self) -> list[Group]:
        """Tabulate every group, so that the sizes add up to the total."""
        rows = self.model.rows
        figures: dict[str, dict[str, Any]] = {
            "predicted": self._mean_scores(),
            "observed": {g: Rate.of(rows.y, rows, i).estimate() for g, i in self.members.items()}
            if self.is_binary
            else {g: estimate(draws) for g, draws in self._draws(rows.y).items()},
            "mean_absolute_error": {g: estimate(draws) for g, draws in self.errors.items()},
        }
        figures["auc"] = {
            g: skill(rows.y[i], self.model.scores[i], rows.weight[None, i], True)[0]
            for g, i in self.members.items()
            if self.is_binary and min(rows.y[i].sum(), (1 - rows.y[i]).sum()) >= MIN_REPORTED
        }
        for key in ("approved", "good_declined", "adverse_approved"):
            figures[key] = {g: rate.estimate() for g, rate in getattr(self, key).items()}
        return [
            Group(name=g, n=n, **{key: by_group.get(g) for key, by_group in figures.items()})
            for g, n in self.sizes.items()
        ]

    def approval_gaps(self, policy: Policy) -> Iterator[Gap]:
        """Compare each group's approval rate with each higher one."""
        for (group, rate), (best, top) in _pairs(self.approved, sign=1):
            ratio = rate.value / top.value if top.value else 1.0
            fact = (
                f"{percent(rate.value, 0)} of cases in “{group}” are "
                "approved, against "
                f"{percent(top.value, 0)} in “{best}”."
            )
            excess = policy.min_approval_ratio - ratio
            yield Gap(
                ratio, policy.min_approval_ratio, excess, rate.p_differs(top), self.label, fact
            )

    def error_gaps(self, policy: Policy) -> Iterator[Gap]:
        """Compare each group's share of good cases declined, or its error, with lower ones."""
        for (group, rate), (best, least) in _pairs(self.good_declined, sign=-1):
            gap = rate.value - least.value
            fact = (
                f"{percent(rate.value, 0)} of good cases in “{group}” "
                "are declined, "
                f"against {percent(least.value, 0)} in “{best}”."
            )
            limit = policy.max_error_gap
            yield Gap(gap, limit, gap - limit, rate.p_differs(least), self.label, fact)
        ranked = sorted(self.errors.items(), key=lambda item: item[1][0])
        for (best, lowest), (group, draws) in combinations(ranked, 2):
            ratio = draws[0] / max(lowest[0], 1e-12)
            fact = (
                f"the average error is {number(draws[0], 3)} for "
                f"“{group}”, against "
                f"{number(lowest[0], 3)} for “{best}”."
            )
            limit, p_value = policy.max_error_ratio, p_differs(draws - lowest)
            yield Gap(ratio, limit, ratio - limit, p_value, self.label, fact)

    def bias_gaps(self, policy: Policy) -> Iterator[Gap]:
        """Measure how far each group's risk is overstated, beyond what everyone else's is."""
        model, rows = self.model, self.model.rows
        write = percent if self.is_binary else number
        for group, inside in self.members.items():
            if self.people(~inside) >= MIN_PER_GROUP:
                said, was = (
                    np.average(v[inside], weights=rows.weight[inside])
                    for v in (model.scores, rows.y)
                )
                fact = (
                    f"the model predicts {write(said)} for “{group}”, where {write(was)} occurred."
                )
                value, limit, p_value = self._bias(inside, policy)
                yield Gap(value, limit, value / limit - 1, p_value, self.label, fact)

    def _bias(self, inside: np.ndarray, policy: Policy) -> tuple[float, float, float]:
        """Return the bias by the measure that is nearer to its limit, that limit and a p-value.

        A doubled risk of a rare outcome is small in standard deviations, but not as a ratio.
        """
        model, rows = self.model, self.model.rows
        adverse = [model.predictor.adverse(v) for v in (model.scores, rows.y)]
        (said, was), (rest_said, rest_was) = (
            [mean(v[part], model.weights[:, part]) for v in adverse] for part in (inside, ~inside)
        )
        is_general = rest_said[0] > rest_was[0]
        bias = (said - was - is_general * (rest_said - rest_was)) / rows.deviation
        if not self.is_binary:
            return bias[0], policy.max_group_bias, p_above(bias)
        due = said * (rest_was / rest_said if is_general else 1)
        rate = Rate.of(adverse[1], rows, inside)
        # With few adverse outcomes the bootstrap sees too little variance; Jeffreys' test does not.
        p_value = max(p_above(due - was), rate.p_below(due[0]))
        measures = [
            (bias[0], policy.max_group_bias, max(p_above(bias), rate.p_below(said[0]))),
            (due[0] / max(was[0], 0.5 / rate.n) - 1, policy.max_group_excess, p_value),
        ]
        return max(measures, key=lambda measure: measure[0] / measure[1])


def _pairs(rates: dict[str, Rate], sign: int) -> Iterator[tuple[tuple[str, Rate], ...]]:
    """Yield each pair, the worse off first, lest a tiny best group hide a gap to a large one."""
    return combinations(sorted(rates.items(), key=lambda item: sign * item[1].value), 2)
