"""Does the model treat protected groups alike?"""

from collections.abc import Iterator
from typing import Any

from tabsra.assessment.audits.age import age_checks
from tabsra.assessment.audits.disparities import Disparities, Gap, Group
from tabsra.assessment.audits.proxies import Proxy, find_proxies
from tabsra.assessment.audits.subject import AuditResult, Subject
from tabsra.config import Policy, Project
from tabsra.core.checks import Check, Status, judge, not_assessable
from tabsra.core.formatting import count, listing
from tabsra.core.records import MIN_REPORTED
from tabsra.data import Dataset
from tabsra.data.protected import protected_groups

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
    """Per protected column: its groups, and the inputs that come nearest to standing in for it."""

    groups: dict[str, list[Group]] = {}
    proxies: list[Proxy] = []


def audit(model: Subject, data: Dataset, policy: Policy) -> Fairness:
    """Compare approval, errors and calibration between groups, and screen for proxies."""
    n, ages = len(model.rows), list(age_checks(model, data, policy)) if model.cutoff else []
    if not data.project.protected:
        return Fairness(checks=[_untested(data.project, n), *ages])
    columns = [
        Disparities(model, name, protected_groups(values, data.train, data.project))
        for name, values in model.rows.protected.items()
    ]
    proxies = find_proxies(data)
    checks = [*_gap_checks(columns, n, policy), *_small_groups(columns, policy), *ages]
    if proxies:
        checks.append(_proxy_check(proxies, data, policy))
    strongest = [
        proxy
        for name in data.project.protected
        for proxy in [p for p in proxies if p.protected == name][:_PROXIES_SHOWN]
    ]
    return Fairness(checks=checks, groups={c.name: c.groups() for c in columns}, proxies=strongest)


def _untested(project: Project, n: int) -> Check:
    id, title, why = "fairness.groups", "Fairness", "Equal treatment was not tested."
    if reason := project.no_protected_reason.strip():
        return not_assessable(id, title, n, f"{why} The project’s reason: {reason}").as_note()
    action = "List such columns, such as sex and age, under `protected`, or give a "
    why = f"{why} No protected column is declared."
    return not_assessable(id, title, n, why, f"{action}`no_protected_reason`.")


def _gap_checks(columns: list[Disparities], n: int, policy: Policy) -> Iterator[Check]:
    """Where groups truly differ in risk, a right model has gaps in decisions, so those warn."""
    model, is_binary = columns[0].model, columns[0].is_binary
    kinds: dict[str, tuple[Any, Status]] = {
        "approval": (Disparities.approval_gaps, "warn"),
        "errors": (Disparities.error_gaps, "warn" if is_binary else "fail"),
        "calibration": (Disparities.bias_gaps, "fail"),
    }
    for key, (find, worst) in kinds.items():
        if gaps := [gap for column in columns for gap in find(column, policy)]:
            check = _worst_gap(key, gaps, n, worst, policy)
            yield from model.if_enough_outcomes(check) if key == "calibration" else [check]
        elif is_binary or key != "approval":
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


def _small_groups(columns: list[Disparities], policy: Policy) -> Iterator[Check]:
    """Name the groups that were not judged, unless that would point to a few people."""
    named, unnamed, share, total = [], 0, 0.0, 0
    for column in columns:
        small = {group: n for group, n in column.sizes.items() if group not in column.members}
        shown = {g: n for g in small if (n := column.people(column.of_row == g)) >= MIN_REPORTED}
        named += [f"{column.label} “{group}” ({n})" for group, n in shown.items()]
        unnamed, total = unnamed + len(small) - len(shown), total + sum(small.values())
        share = max(share, sum(small.values()) / len(column.of_row))
    if total:
        rest = [f"{count(unnamed, 'group')} of under {MIN_REPORTED} cases"] * bool(unnamed)
        why = f"There are too few independent test cases to judge {listing(named + rest, 4)}."
        action = "Collect more cases from them, or review their decisions by hand."
        check = not_assessable(
            "fairness.small_groups", "Fairness: small groups", total, why, action
        )
        yield check if share > policy.max_untested_share else check.as_note()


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
