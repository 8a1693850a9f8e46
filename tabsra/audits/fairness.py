"""Does the model treat protected groups alike?"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from fairlearn.metrics import MetricFrame, mean_prediction, selection_rate

from tabsra.audits.groups import Proxy, find_proxies, protected_groups
from tabsra.audits.subject import AuditResult, Subject
from tabsra.dataset import Dataset
from tabsra.evaluation.uncertainty import Rate, effective_size, estimate, mean, p_above
from tabsra.project import Policy
from tabsra.records import Check, Estimate, Record, judge, not_assessable
from tabsra.words import listing, number, percent

FEWEST_PER_GROUP = 30
_PROXIES_SHOWN = 3
_JUSTIFY = "Have compliance review the gap, and record its justification or change the inputs."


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


class Fairness(AuditResult):
    """Per protected column: its groups, and the inputs that come nearest to standing in for it."""

    groups: dict[str, list[Group]] = {}
    proxies: list[Proxy] = []


@dataclass(frozen=True)
class _Gap:
    """One group's distance from fair treatment. `excess` is above zero where that is material."""

    value: float
    excess: float
    p_value: float
    column: str
    fact: str


def audit(model: Subject, data: Dataset, policy: Policy) -> Fairness:
    """Compare approval, errors and calibration between groups, and screen for proxies."""
    n = len(model.rows)
    if not data.project.protected:
        why = "No protected column is declared, so equal treatment was not tested."
        action = "List such columns, such as sex and age, under `protected`."
        return Fairness(checks=[not_assessable("fairness.groups", "Fairness", n, why, action)])
    columns = [
        _Column(model, name, protected_groups(values, data))
        for name, values in model.rows.protected.items()
    ]
    proxies = find_proxies(data)
    checks = [*_gap_checks(columns, n, policy), *_small_groups(columns)]
    if proxies:
        checks.append(_proxy_check(proxies, data, policy))
    strongest = [
        proxy
        for name in data.project.protected
        for proxy in [p for p in proxies if p.protected == name][:_PROXIES_SHOWN]
    ]
    return Fairness(checks=checks, groups={c.name: c.groups() for c in columns}, proxies=strongest)


class _Column:
    """The groups of one protected column, and the gaps between them."""

    def __init__(self, model: Subject, name: str, groups: pd.Categorical) -> None:
        self.model, self.name, self.of_row = model, name, groups
        self.label = model.data.project.label(name)
        self.sizes = groups.value_counts().to_dict()
        self.members = {g: groups == g for g, n in self.sizes.items() if n >= FEWEST_PER_GROUP}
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

    def _by_group(self, metric: Any, values: np.ndarray, among: np.ndarray) -> pd.Series:
        return MetricFrame(
            metrics=metric,
            y_true=values[among],
            y_pred=values[among],
            sensitive_features=self.of_row.codes[among],
            sample_params={"sample_weight": self.model.rows.weight[among]},
        ).by_group.rename(lambda code: self.of_row.categories[code])

    def _rates(self, happened: np.ndarray, among: np.ndarray) -> dict[str, Rate]:
        shares, weight = self._by_group(selection_rate, happened, among), self.model.rows.weight
        return {
            group: Rate(float(shares[group]), effective_size(weight[inside & among]))
            for group, inside in self.members.items()
            if (inside & among).sum() >= FEWEST_PER_GROUP
        }

    def _draws(self, values: np.ndarray) -> dict[str, np.ndarray]:
        return {g: mean(values[i], self.model.weights[:, i]) for g, i in self.members.items()}

    def groups(self) -> list[Group]:
        """Tabulate every group, so that the sizes add up to the total."""
        rows = self.model.rows
        figures: dict[str, dict[str, Any]] = {
            "predicted": self._by_group(
                mean_prediction, self.model.scores, np.ones(len(rows), bool)
            )
            .loc[list(self.members)]
            .to_dict(),
            "observed": {
                g: Rate.of(rows.y[i], rows.weight[i]).estimate() for g, i in self.members.items()
            }
            if self.is_binary
            else {g: estimate(draws) for g, draws in self._draws(rows.y).items()},
            "mean_absolute_error": {g: estimate(draws) for g, draws in self.errors.items()},
        }
        for key in ("approved", "good_declined", "adverse_approved"):
            figures[key] = {g: rate.estimate() for g, rate in getattr(self, key).items()}
        return [
            Group(name=g, n=n, **{key: by_group.get(g) for key, by_group in figures.items()})
            for g, n in self.sizes.items()
        ]

    def approval_gaps(self, policy: Policy) -> Iterator[_Gap]:
        """Compare each group's approval rate with the highest."""
        for (group, rate), (best, top) in _against_best(self.approved, sign=1):
            ratio = rate.value / top.value if top.value else 1.0
            fact = (
                f"By {self.label}, {percent(rate.value, 0)} of “{group}” are approved, against "
                f"{percent(top.value, 0)} of “{best}”."
            )
            p_value = rate.p_differs(top) * len(self.approved) / 2
            yield _Gap(ratio, policy.min_approval_ratio - ratio, p_value, self.label, fact)

    def error_gaps(self, policy: Policy) -> Iterator[_Gap]:
        """Compare each group's share of good cases declined, or its error, with the lowest."""
        for (group, rate), (best, least) in _against_best(self.good_declined, sign=-1):
            gap = rate.value - least.value
            fact = (
                f"By {self.label}, {percent(rate.value, 0)} of good cases in “{group}” "
                "are declined, "
                f"against {percent(least.value, 0)} in “{best}”."
            )
            p_value = rate.p_differs(least) * len(self.good_declined) / 2
            yield _Gap(gap, gap - policy.max_error_gap, p_value, self.label, fact)
        ranked = sorted(self.errors.items(), key=lambda item: item[1][0])
        for group, draws in ranked[1:]:
            best, lowest = ranked[0]
            ratio = draws[0] / max(lowest[0], 1e-12)
            fact = (
                f"By {self.label}, the typical error is {number(draws[0], 3)} for "
                f"“{group}”, against "
                f"{number(lowest[0], 3)} for “{best}”."
            )
            p_value = p_above(draws - lowest) * len(ranked)
            yield _Gap(ratio, ratio - policy.max_error_ratio, p_value, self.label, fact)

    def bias_gaps(self, policy: Policy) -> Iterator[_Gap]:
        """Measure how far each group's risk is overstated, beyond what everyone else's is."""
        model, rows = self.model, self.model.rows
        overstated = model.predictor.sign * (model.scores - rows.y) / (rows.y.std() or 1)
        write = percent if self.is_binary else number
        for group, own in self._draws(overstated).items():
            inside = self.members[group]
            if (~inside).sum() >= FEWEST_PER_GROUP:
                rest = mean(overstated[~inside], model.weights[:, ~inside])
                gap = own - rest if rest[0] > 0 else own
                said, was = (
                    np.average(v[inside], weights=rows.weight[inside])
                    for v in (model.scores, rows.y)
                )
                fact = (
                    f"By {self.label}, the model predicts {write(said)} for “{group}”, where "
                    f"{write(was)} occurred."
                )
                yield _Gap(gap[0], gap[0] - policy.max_group_bias, p_above(gap), self.label, fact)


def _against_best(rates: dict[str, Rate], sign: int) -> Iterator[tuple[tuple[str, Rate], ...]]:
    ranked = sorted(rates.items(), key=lambda item: -sign * item[1].value)
    return ((other, ranked[0]) for other in ranked[1:])


def _gap_checks(columns: list[_Column], n: int, policy: Policy) -> Iterator[Check]:
    is_binary = columns[0].is_binary
    kinds: dict[str, tuple[Any, str, str, dict[str, Any]]] = {
        "approval": (
            _Column.approval_gaps,
            "Fairness: approval rates",
            "Approval rates differ markedly",
            {"at_least": policy.min_approval_ratio},
        ),
        "errors": (
            _Column.error_gaps,
            "Fairness: errors",
            "Mistakes fall unevenly",
            {"at_most": policy.max_error_gap if is_binary else policy.max_error_ratio},
        ),
        "calibration": (
            _Column.bias_gaps,
            "Fairness: calibration",
            "Risk is overstated for a group",
            {"at_most": policy.max_group_bias},
        ),
    }
    for key, (find, title, concern, limit) in kinds.items():
        gaps: list[_Gap] = [gap for column in columns for gap in find(column, policy)]
        material = [gap for gap in gaps if gap.excess > 0]
        if gaps:
            worst = (
                min(material, key=lambda g: g.p_value)
                if material
                else max(gaps, key=lambda g: g.excess)
            )
            others = dict.fromkeys(gap.column for gap in material if gap.column != worst.column)
            yield judge(
                f"fairness.{key}",
                title,
                value=worst.value,
                n=n,
                p_value=worst.p_value * len(gaps),
                concern=f"{concern}.",
                fact=(
                    worst.fact if material else f"The widest gap is within the limit. {worst.fact}"
                )
                + (f" There are gaps by {listing(others)} too." if others else ""),
                action=_JUSTIFY,
                **limit,
            )
        elif is_binary or key != "approval":
            yield not_assessable(
                f"fairness.{key}", title, n, "No two groups are large enough to compare."
            )


def _small_groups(columns: list[_Column]) -> Iterator[Check]:
    small = {
        f"{column.label} “{group}” ({n})": n
        for column in columns
        for group, n in column.sizes.items()
        if group not in column.members
    }
    if small:
        why = f"These groups have too few test rows to be judged: {listing(small, 4)}."
        action = "Collect more cases from them, or review their decisions by hand."
        yield not_assessable(
            "fairness.small_groups", "Fairness: small groups", sum(small.values()), why, action
        )


def _proxy_check(proxies: list[Proxy], data: Dataset, policy: Policy) -> Check:
    top, label = proxies[0], data.project.label
    strong = dict.fromkeys(p.input for p in proxies if p.strength > policy.max_proxy_strength)
    return judge(
        "fairness.proxies",
        "Fairness: stand-ins for protected columns",
        value=top.strength,
        at_most=policy.max_proxy_strength,
        n=len(data.train),
        p_value=top.p_value * len(proxies),
        concern=f"{listing(map(label, strong))} may stand in for a protected column.",
        fact=f"The closest link is that of {label(top.input)} to {label(top.protected)}: "
        f"{top.strength:.2f} on a scale from 0 to 1.",
        action=f"Add {listing(strong)} to `drop`, or record why it is needed.",
    )
