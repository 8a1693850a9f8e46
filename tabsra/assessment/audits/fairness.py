"""Fairness: gaps between protected groups, proxies among the inputs, and the age rule."""

from collections.abc import Iterable, Iterator
from typing import Any

from tabsra.assessment.audits.disparities import Disparities, Gap, Group
from tabsra.assessment.audits.proxies import (
    Proxy,
    age_checks,
    find_proxies,
    input_checks,
    proxy_check,
)
from tabsra.assessment.audits.subject import AuditResult, Subject
from tabsra.config import Policy, Project
from tabsra.core.checks import Check, Status, judge, not_assessable
from tabsra.core.formatting import count, listing
from tabsra.core.records import MIN_REPORTED
from tabsra.scoring.protocols import Scores

_PROXIES_SHOWN = 3
#: Per check: its title, and what is said if it does not pass, and if it does.
_WORDS = {
    "approval": (
        "Fairness: approval rates",
        "Approval rates differ by more than the limit, which is a rule of thumb and not law.",
        "No group that could be judged trails in approvals by more than the limit.",
    ),
    "errors": (
        "Fairness: errors",
        "Mistakes fall unevenly.",
        "No group that could be judged suffers more from mistakes than the limit allows.",
    ),
    "calibration": (
        "Fairness: overstated risk",
        "Risk is overstated for a group.",
        "No group that could be judged has its risk overstated by more than the limit.",
    ),
}
_JUSTIFY = "Have compliance review the gap, and record its justification or change the inputs."


class Fairness(AuditResult):
    """Per protected column: its groups, and the inputs that come nearest to being its proxies."""

    groups: dict[str, list[Group]] = {}
    proxies: list[Proxy] = []


def audit(subject: Subject[Scores]) -> Fairness:
    """Compare approval, errors and calibration between groups, and screen for proxies."""
    n, of_inputs = (
        len(subject.rows),
        [*(age_checks(subject) if subject.cutoff else ()), *input_checks(subject)],
    )
    if not subject.project.protected:
        return Fairness(checks=[_untested(subject.project, n), *of_inputs])
    columns = {name: Disparities(subject, name) for name in subject.rows.protected}
    proxies, compared = find_proxies(subject), list(columns.values())
    checks = [*_gap_checks(compared, n, subject), *_small_groups(compared, subject), *of_inputs]
    if proxies:
        checks.append(proxy_check(proxies, subject))
    strongest = [
        proxy
        for name in subject.project.protected
        for proxy in [p for p in proxies if p.protected == name][:_PROXIES_SHOWN]
    ]
    groups = {name: column.groups for name, column in columns.items()}
    return Fairness(checks=checks, groups=groups, proxies=strongest)


def _untested(project: Project, n: int) -> Check:
    id, title, why = "fairness.groups", "Fairness", "Equal treatment was not tested."
    if reason := project.no_protected_reason.strip():
        return not_assessable(id, title, n, f"{why} The project’s reason: {reason}").as_note()
    action = "List such columns, such as sex and age, under `protected`, or give a "
    why = f"{why} No protected column is declared."
    return not_assessable(id, title, n, why, f"{action}`no_protected_reason`.")


def _gap_checks(columns: list[Disparities], n: int, subject: Subject[Scores]) -> Iterator[Check]:
    """Judge each kind of disparity. An accurate model can have those in decisions, which warn."""
    decides = subject.cutoff is not None
    kinds: dict[str, tuple[Any, Status]] = {
        "approval": (Disparities.approval_gaps, "warn"),
        "errors": (Disparities.error_gaps, "warn" if decides else "fail"),
        "calibration": (Disparities.bias_gaps, "fail"),
    }
    for key, (find, worst) in kinds.items():
        if gaps := [gap for column in columns for gap in find(column)]:
            check = _worst_gap(key, gaps, n, worst, subject.policy)
            yield from subject.if_enough_outcomes(check) if key == "calibration" else [check]
        elif decides or key != "approval":
            why = "No two groups are large enough to compare."
            yield not_assessable(f"fairness.{key}", _WORDS[key][0], n, why)


def _worst_gap(key: str, gaps: list[Gap], n: int, gravest: Status, policy: Policy) -> Check:
    """Judge the material gap that is hardest to put down to chance, or else the widest real one."""
    title, concern, all_clear = _WORDS[key]
    material = sorted((gap for gap in gaps if gap.excess > 0), key=lambda gap: gap.p_value)
    real = [gap for gap in gaps if gap.p_value * len(gaps) < policy.significance]
    worst = material[0] if material else max(real or gaps, key=lambda gap: gap.excess)
    lead = "A smaller gap is real:" if real else "The widest gap could be chance:"
    others = dict.fromkeys(g.column for g in material if g in real and g.column != worst.column)
    limit: dict[str, Any] = {"at_least" if key == "approval" else "at_most": worst.limit}
    return judge(
        f"fairness.{key}",
        title,
        worst.measure,
        value=worst.value,
        n=n,
        p_value=worst.p_value * len(gaps),
        worst=gravest if worst in real else "warn",
        concern=concern,
        fact=f"{'By' if material else f'{all_clear} {lead} by'} {worst.column}, {worst.fact}"
        + f" There are gaps by {listing(others)} too." * bool(others),
        action=_JUSTIFY,
        **limit,
    )


def _small_groups(columns: list[Disparities], subject: Subject[Scores]) -> Iterator[Check]:
    """Name the groups that were not judged, unless that would point to a few people."""
    named, unnamed, share, total = [], 0, 0.0, 0
    for column in columns:
        small = {g.name: g.n for g in column.groups if g.name not in column.members}
        units = {group: subject.rows.count_units(column.of_row == group) for group in small}
        shown = {group: n for group, n in units.items() if n >= MIN_REPORTED}
        named += [f"{column.label} “{group}” ({n})" for group, n in shown.items()]
        unnamed, total = unnamed + len(small) - len(shown), total + sum(small.values())
        share = max(share, sum(small.values()) / len(column.of_row))
    if total:
        rest = [f"{count(unnamed, 'group')} of under {MIN_REPORTED} cases"] * bool(unnamed)
        why = f"There are too few independent test cases to judge {listing(named + rest, 4)}."
        action = "Collect more cases from them, or review those cases by hand."
        id, title = "fairness.small_groups", "Fairness: small groups"
        check = not_assessable(id, title, total, why, action)
        yield check if share > subject.policy.max_untested_share else check.as_note()


def fairness_conclusion(checks: Iterable[Check], policy: Policy) -> str:
    """Sum up the comparisons of groups if all have passed. Otherwise their findings speak."""
    compared = [check for check in checks if check.id.removeprefix("fairness.") in _WORDS]
    if not compared or any(check.status != "pass" for check in compared):
        return ""
    if any(check.p_value is not None and check.p_value < policy.significance for check in compared):
        return "the groups that are large enough to judge do differ, but within the policy’s limits"
    return "among the groups that are large enough to judge, no gap is past the policy’s limits"
