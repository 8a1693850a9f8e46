"""The groups of one protected column, and the gaps between them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from tabsra.assessment.audits.subject import Subject
from tabsra.core.formatting import number, percent
from tabsra.core.records import MIN_REPORTED, Estimate, Record
from tabsra.core.statistics import Rate, deviation, estimate, mean, p_above, p_differs
from tabsra.data.protected import large_groups, protected_groups
from tabsra.scoring.protocols import Scores

_APPROVAL, _ERROR = "One group’s rate over another’s", "One group’s error over another’s"
_DECLINED = "Gap in the share of good cases declined"
_BIAS, _EXCESS = "Bias, in standard deviations", "Predicted over observed, less 1"
#: The same harm, where a high outcome is favourable.
_SURPLUS = "Observed over predicted, less 1"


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
    actual_over_expected: Estimate | None = None


@dataclass(frozen=True)
class Gap:
    """One group's distance from fair treatment. `excess` is above zero where that is material."""

    measure: str
    value: float
    limit: float
    excess: float
    p_value: float
    column: str
    fact: str


class Disparities:
    """One protected column. `members` marks the test rows of each group that can be judged."""

    def __init__(self, subject: Subject[Scores], name: str) -> None:
        rows, project = subject.rows, subject.project
        self.subject, self.label = subject, project.label(name)
        self.of_row = protected_groups(rows.protected[name], subject.data.train, project)
        self.members = large_groups(self.of_row, rows, project)
        self.rates: dict[str, dict[str, Rate]] = defaultdict(dict)
        self.errors: dict[str, np.ndarray] = {}
        if subject.cutoff:
            bad = project.adverse(rows.y) == 1
            self.rates["approved"] = self._rates(~subject.declined, np.ones_like(bad))
            self.rates["good_declined"] = self._rates(subject.declined, ~bad)
            self.rates["adverse_approved"] = self._rates(~subject.declined, bad)
        else:
            errors = np.abs(rows.y - subject.expected)
            self.errors = {
                g: mean(errors[i], subject.weights[:, i]) for g, i in self.members.items()
            }

    def _is_enough(self, among: np.ndarray) -> bool:
        return self.subject.rows.count_units(among) >= self.subject.policy.min_group_cases

    def _rates(self, happened: np.ndarray, among: np.ndarray) -> dict[str, Rate]:
        parts = ((group, inside & among) for group, inside in self.members.items())
        return {g: Rate.of(happened, self.subject.rows, i) for g, i in parts if self._is_enough(i)}

    @cached_property
    def groups(self) -> list[Group]:
        """Every group, so that the sizes add up to the total."""
        sizes = self.of_row.value_counts().items()
        return [
            Group(name=g, n=n, **(self._figures(g) if g in self.members else {})) for g, n in sizes
        ]

    def _figures(self, group: str) -> dict[str, Any]:
        subject, inside = self.subject, self.members[group]
        y, scores, weight = (
            v[inside] for v in (subject.rows.y, subject.expected, subject.rows.weight)
        )
        can_rank = subject.cutoff and min(y.sum(), (1 - y).sum()) >= MIN_REPORTED
        return {key: r[group].estimate() for key, r in self.rates.items() if group in r} | {
            "predicted": np.average(scores, weights=weight),
            "observed": subject.observed(inside),
            "actual_over_expected": subject.experience.ratio(inside).estimate()
            if subject.objective.is_relative
            else None,
            "mean_absolute_error": estimate(self.errors[group]) if self.errors else None,
            "auc": subject.objective.primary(y, scores, weight[None])[0] if can_rank else None,
        }

    def approval_gaps(self) -> Iterator[Gap]:
        """Compare each group's approval rate with each higher one."""
        limit = self.subject.policy.min_approval_ratio
        for (group, rate), (best, top) in pairs(self.rates["approved"], sign=1):
            ratio = rate.value / top.value if top.value else 1.0
            fact = f"{percent(rate.value, 0)} of cases in “{group}” are approved, against "
            fact += f"{percent(top.value, 0)} in “{best}”."
            yield Gap(_APPROVAL, ratio, limit, limit - ratio, rate.p_differs(top), self.label, fact)

    def error_gaps(self) -> Iterator[Gap]:
        """Compare each group's share of good cases declined, or its error, with lower ones."""
        for (group, rate), (best, least) in pairs(self.rates["good_declined"], sign=-1):
            gap, limit = rate.value - least.value, self.subject.policy.max_error_gap
            fact = f"{percent(rate.value, 0)} of good cases in “{group}” are declined, against "
            fact += f"{percent(least.value, 0)} in “{best}”."
            yield Gap(_DECLINED, gap, limit, gap - limit, rate.p_differs(least), self.label, fact)
        errors, what = self.errors, "the average error"
        if self.subject.objective.is_relative:  # where a riskier group has larger errors by nature
            errors = {g: self.subject.error_ratio(inside) for g, inside in self.members.items()}
            what = "the deviance, as a multiple of that of like cases,"
        ranked = sorted(errors.items(), key=lambda item: item[1][0])
        for (best, lowest), (group, draws) in combinations(ranked, 2):
            ratio, limit = draws[0] / max(lowest[0], 1e-12), self.subject.policy.max_error_ratio
            fact = f"{what} is {number(draws[0], 3)} for “{group}”, against "
            fact += f"{number(lowest[0], 3)} for “{best}”."
            p_value = p_differs(draws - lowest)
            yield Gap(_ERROR, ratio, limit, ratio - limit, p_value, self.label, fact)

    def bias_gaps(self) -> Iterator[Gap]:
        """Measure how far each group's risk is overstated, beyond what everyone else's is."""
        for g in self.groups:
            if g.observed and g.predicted is not None and self._is_enough(~self.members[g.name]):
                said, was = map(self.subject.objective.write, (g.predicted, g.observed.value))
                fact = f"the model predicts {said} for “{g.name}”, where {was} occurred."
                measure, value, limit, p_value = self._bias(self.members[g.name])
                yield Gap(measure, value, limit, value / limit - 1, p_value, self.label, fact)

    def _bias(self, inside: np.ndarray) -> tuple[str, float, float, float]:
        """Return the measure of bias that is nearer to its limit, its value, limit and p-value.

        A doubled risk of a rare outcome is small in standard deviations, but not as a ratio.
        """
        subject, rows, policy = self.subject, self.subject.rows, self.subject.policy
        adverse = [subject.project.adverse(v) for v in (subject.expected, rows.y)]
        (said, was), (rest_said, rest_was) = (
            [mean(v[part], subject.weights[:, part]) for v in adverse] for part in (inside, ~inside)
        )
        is_general = rest_said[0] > rest_was[0]
        bias = (said - was - is_general * (rest_said - rest_was)) / deviation(rows)
        if not (subject.objective.classes or subject.objective.is_relative):
            return _BIAS, bias[0], policy.max_group_bias, p_above(bias)
        due = said * (rest_was / rest_said if is_general else 1)
        # With few adverse outcomes the bootstrap sees too little variance; Jeffreys' test does not.
        p_said, p_due, excess = self._shortfall(inside, said[0], due[0], was[0])
        measures = [
            (_BIAS, bias[0], policy.max_group_bias, max(p_above(bias), p_said)),
            (*excess, policy.max_group_excess, max(p_above(due - was), p_due)),
        ]
        return max(measures, key=lambda measure: measure[1] / measure[2])

    def _shortfall(
        self, inside: np.ndarray, said: float, due: float, was: float
    ) -> tuple[float, float, tuple[str, float]]:
        """Test whether the adverse outcomes fall short of `said`, and of `due`, and say how far."""
        subject = self.subject
        if subject.objective.classes:
            rate = Rate.of(subject.project.adverse(subject.rows.y), subject.rows, inside)
            excess = due / max(was, 0.5 / rate.n) - 1
            return rate.p_below(said), rate.p_below(due), (_EXCESS, excess)
        ratio, fair = subject.experience.ratio(inside), due / said
        if subject.project.sign == -1:
            return ratio.p_above(1), ratio.p_above(fair), (_SURPLUS, ratio.value / fair - 1)
        excess = fair / max(ratio.value, min(0.5 / ratio.n, 0.01)) - 1
        return ratio.p_below(1), ratio.p_below(fair), (_EXCESS, excess)


def pairs(rates: dict[str, Rate], sign: int) -> Iterator[tuple[tuple[str, Rate], ...]]:
    """Yield each pair, the worse off first, lest a tiny best group hide a gap to a large one."""
    return combinations(sorted(rates.items(), key=lambda item: sign * item[1].value), 2)
