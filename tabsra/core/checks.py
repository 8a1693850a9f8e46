"""Checks against the policy, their adjustment for multiple testing, and the verdict."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Literal

from pydantic import Field

from tabsra.core.records import Record

Status = Literal["pass", "warn", "fail", "not_assessable"]
Verdict = Literal["pass", "warn", "fail"]
VERDICTS = {"pass": "pass", "warn": "pass with warnings", "fail": "fail"}
SEVERITY = ("fail", "warn", "not_assessable", "pass")


class Check(Record):
    """One figure judged against the policy.

    A check that has a `p_value` states its status on size alone until `holm_adjusted`
    has weighed it against the others. A `note` is information: it is shown with
    the findings, and has no part in the verdict.
    """

    id: str
    title: str
    status: Status
    #: What `value` measures, for a reader.
    measure: str = ""
    value: float | None = None
    threshold: float | None = None
    bound: Literal["at most", "at least"] = "at most"
    n: int
    message: str
    action: str = ""
    p_value: float | None = None
    note: bool = False

    @property
    def result(self) -> str:
        """The status in words, or "note"."""
        return "note" if self.note else self.status.replace("_", " ")

    def line(self) -> str:
        """Write the check's result, title and message."""
        return f"{self.result}: {self.title}. {self.message}"

    def as_note(self) -> "Check":
        """Return the same check as information. What was past its limit is never called a pass."""
        status = "pass" if self.status == "pass" else "not_assessable"
        return self.model_copy(update={"status": status, "note": True})


#: A stage's own checks. They are saved once, at the top of the evidence, after `holm_adjusted`.
UnadjustedChecks = Annotated[list[Check], Field(exclude=True)]


def judge(
    id: str,
    title: str,
    measure: str,
    *,
    value: float,
    n: int,
    fact: str,
    action: str,
    concern: str = "",
    at_most: float | None = None,
    at_least: float | None = None,
    p_value: float | None = None,
    worst: Status = "fail",
) -> Check:
    """Hold a figure to its limit. The message states the `fact`, after the `concern` if any."""
    too_high = at_most is not None and value > at_most
    too_low = at_least is not None and value < at_least
    breached = (too_high or too_low) and worst != "pass"
    return Check(
        id=id,
        title=title,
        status=worst if breached else "pass",
        measure=measure,
        value=value,
        threshold=at_least if at_most is None else at_most,
        bound="at least" if at_most is None else "at most",
        n=n,
        message=f"{concern} {fact}".strip() if breached else fact,
        action=action if breached else "",
        p_value=None if p_value is None else min(p_value, 1.0),
    )


def not_assessable(id: str, title: str, n: int, why: str, action: str = "") -> Check:
    """Report a check that could not be made, and why."""
    return Check(id=id, title=title, status="not_assessable", n=n, message=why, action=action)


def note(id: str, title: str, n: int, message: str, action: str = "") -> Check:
    """Report something that a reviewer should know, and that is no fault."""
    return Check(id=id, title=title, status="pass", n=n, message=message, action=action, note=True)


def holm_adjusted(checks: Sequence[Check], significance: float) -> list[Check]:
    """Lower by one step each finding that is not significant.

    A failure must be significant after Holm's correction, and a warning by itself.
    """
    tested = sorted((c.p_value, c.id) for c in checks if c.p_value is not None)
    significant = set()
    for rank, (p_value, id) in enumerate(tested):
        if p_value * (len(tested) - rank) > significance:
            break
        significant.add(id)
    return [
        _downgraded(c)
        if c.p_value is not None
        and (c.id not in significant if c.status == "fail" else c.p_value > significance)
        and c.status in ("fail", "warn")
        else c
        for c in checks
    ]


def _downgraded(check: Check) -> Check:
    doubt = "With so many checks, this" if check.status == "fail" else "This"
    lowered = check.model_copy(
        update={
            "status": "warn",
            "message": f"{check.message} {doubt} could be chance.",
            "action": check.action
            and f"Watch whether new cases bear it out. If they do: {check.action}",
        }
    )
    return lowered if check.status == "fail" else lowered.as_note()


def findings(checks: Iterable[Check]) -> list[Check]:
    """Return the checks that count against the verdict, the gravest first."""
    counted = (c for c in checks if c.status != "pass" and not c.note)
    return sorted(counted, key=lambda c: SEVERITY.index(c.status))


def verdict_of(checks: Iterable[Check]) -> Verdict:
    """Return the worst status of any finding. What could not be assessed counts as a warning."""
    statuses = {check.status for check in findings(checks)}
    return "fail" if "fail" in statuses else "warn" if statuses else "pass"
