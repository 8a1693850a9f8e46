"""Does the model treat protected groups alike?"""

from collections.abc import Iterator
from typing import Any

from tabsra.audits.disparities import Disparities, Gap, Group
from tabsra.audits.groups import Proxy, find_proxies, protected_groups
from tabsra.audits.subject import AuditResult, Subject
from tabsra.dataset import Dataset
from tabsra.project import Policy
from tabsra.records import Check, judge, not_assessable
from tabsra.words import listing

_PROXIES_SHOWN = 3
#: Per check: its title, and what is said if it does not pass, and if it does.
_WORDS = {
    "approval": (
        "Fairness: approval rates",
        "Approval rates differ markedly.",
        "No group's approval rate trails by more than the limit.",
    ),
    "errors": (
        "Fairness: errors",
        "Mistakes fall unevenly.",
        "No group suffers more from mistakes than the limit allows.",
    ),
    "calibration": (
        "Fairness: overstated risk",
        "Risk is overstated for a group.",
        "No group's risk is overstated by more than the limit.",
    ),
}
_JUSTIFY = "Have compliance review the gap, and record its justification or change the inputs."


class Fairness(AuditResult):
    """Per protected column: its groups, and the inputs that come nearest to standing in for it."""

    groups: dict[str, list[Group]] = {}
    proxies: list[Proxy] = []


def audit(model: Subject, data: Dataset, policy: Policy) -> Fairness:
    """Compare approval, errors and calibration between groups, and screen for proxies."""
    n = len(model.rows)
    if not data.project.protected:
        why = "No protected column is declared, so equal treatment was not tested."
        action = "List such columns, such as sex and age, under `protected`."
        return Fairness(checks=[not_assessable("fairness.groups", "Fairness", n, why, action)])
    columns = [
        Disparities(model, name, protected_groups(values, data.train.protected[name], data.project))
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


def _gap_checks(columns: list[Disparities], n: int, policy: Policy) -> Iterator[Check]:
    is_binary = columns[0].is_binary
    errors = policy.max_error_gap if is_binary else policy.max_error_ratio
    kinds: dict[str, tuple[Any, dict[str, Any]]] = {
        "approval": (Disparities.approval_gaps, {"at_least": policy.min_approval_ratio}),
        "errors": (Disparities.error_gaps, {"at_most": errors}),
        "calibration": (Disparities.bias_gaps, {"at_most": policy.max_group_bias}),
    }
    for key, (find, limit) in kinds.items():
        if gaps := [gap for column in columns for gap in find(column, policy)]:
            yield _worst_gap(key, gaps, n, limit, policy)
        elif is_binary or key != "approval":
            why = "No two groups are large enough to compare."
            yield not_assessable(f"fairness.{key}", _WORDS[key][0], n, why)


def _worst_gap(key: str, gaps: list[Gap], n: int, limit: dict[str, Any], policy: Policy) -> Check:
    """Judge the material gap that is hardest to put down to chance, or else the widest real one."""
    title, concern, all_clear = _WORDS[key]
    material = sorted((gap for gap in gaps if gap.excess > 0), key=lambda gap: gap.p_value)
    real = [gap for gap in gaps if gap.p_value * len(gaps) < policy.significance]
    worst = material[0] if material else max(real or gaps, key=lambda gap: gap.excess)
    lead = "A smaller gap is real:" if real else "The widest gap could be chance:"
    others = dict.fromkeys(gap.column for gap in material if gap.column != worst.column)
    return judge(
        f"fairness.{key}",
        title,
        value=worst.value,
        n=n,
        p_value=worst.p_value * len(gaps),
        concern=concern,
        fact=f"{'By' if material else f'{all_clear} {lead} by'} {worst.column}, {worst.fact}"
        + f" There are gaps by {listing(others)} too." * bool(others),
        action=_JUSTIFY,
        **limit,
    )


def _small_groups(columns: list[Disparities]) -> Iterator[Check]:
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
