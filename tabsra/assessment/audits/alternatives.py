"""Where a protected group trails in approvals, is there a fairer model that is as accurate?"""

import json
from dataclasses import replace
from typing import Any

import numpy as np

from tabsra.assessment.audits.subject import AuditResult, Subject
from tabsra.assessment.comparison import NO_INPUTS, Difference, difference
from tabsra.assessment.search import MAX_GAPS, SLIGHT, Change, Gap, Search, Trial, find_gaps, parity
from tabsra.config import Project
from tabsra.config.model import ScaleKeys
from tabsra.config.project import CutoffSettings
from tabsra.core.checks import Check, judge, not_assessable, note
from tabsra.core.formatting import count, exact, listing
from tabsra.core.records import Estimate, Record
from tabsra.core.statistics import estimate, mean, p_above
from tabsra.data.roles import NOT_READ
from tabsra.scoring.cutoff import choose_cutoff
from tabsra.scoring.protocols import Refits, Scores

_ID, _TITLE = "alternatives.search", "Less discriminatory alternatives"


class Tried(Trial):
    """A trial in words, and the lines of a project file that adopt it."""

    text: str
    lines: list[str]


class Standing(Record):
    """One model on the test rows."""

    auc: float
    approved: float
    bad_rate: Estimate | None
    #: One for each gap; None where a group has too few test cases.
    ratios: list[Estimate | None]


class Alternative(Standing):
    """A trial that looked clearly better, fitted to all training rows and tested."""

    change: Change
    text: str
    lines: list[str]
    unused: list[str]
    #: The position of the gap that it is for, its ratio less the model's, and the same of its AUC.
    gap: int
    gain: Difference
    auc_change: Difference
    p_value: float
    confirmed: bool


class Alternatives(AuditResult):
    """The gaps in the training rows, all that was tried, and what the test rows bore out."""

    gaps: list[Gap] = []
    searched: int = 0
    rows: int = 0
    held_rows: int = 0
    standard: Trial | None = None
    trials: list[Tried] = []
    model: Standing | None = None
    tested: list[Alternative] = []


def applies(project: Project) -> bool:
    """Only decisions can trail, and only for declared groups."""
    return bool(project.positive and project.protected)


def audit(subject: Subject[Scores]) -> Alternatives:
    """Search inside the training rows, and confirm a shortlist on the test rows."""
    glass_box = subject.model if isinstance(subject.model, Refits) else subject.challenger
    gaps, n = find_gaps(subject), len(subject.data.train)
    if gaps is None:
        why = "No search was made: it is turned off, or no two groups are large enough to compare."
        return Alternatives(checks=[not_assessable(_ID, _TITLE, n, why).as_note()])
    if not gaps:
        message = (
            "No search was needed: in the training rows, no group that could be judged is clearly "
            f"approved at under {subject.policy.min_unsearched_ratio:g} of another’s rate."
        )
        check = Check(id=_ID, title=_TITLE, status="pass", n=n, message=message)
        return Alternatives(checks=[check])
    too_few = (
        rows.too_few_outcomes(subject.project) for rows in (subject.rows, subject.data.train)
    )
    if (why := next(filter(None, too_few), "")) or not glass_box:
        return Alternatives(checks=[not_assessable(_ID, _TITLE, n, why or NO_INPUTS)], gaps=gaps)
    search = Search(subject, glass_box, gaps)
    test = _Test(subject, glass_box, gaps)
    promising = list(search.shortlist())
    shortlist = [(trial, gap) for trial, gap in promising if test.before[gap] is not None]
    tested = list[Alternative]()
    for trial, gap in shortlist:
        if not any(alternative.confirmed for alternative in tested):
            tested.append(test.of(trial.change, gap, len(shortlist)))
    trials = [
        Tried(**dict(t), text=_text(t.change, subject), lines=_lines(t.change, subject, glass_box))
        for t in search.trials
    ]
    own = test.standing(subject.scores, ~subject.declined)
    check = _check(gaps, own, tested, len(trials), subject)
    if promising and not shortlist:
        why = (
            "A fairer model was found in the training rows, but its groups have too few test cases."
        )
        check = not_assessable(_ID, _TITLE, n, why)
    return Alternatives(
        checks=[check],
        gaps=gaps,
        searched=min(len(gaps), MAX_GAPS),
        rows=len(search.rows),
        held_rows=search.held.sum(),
        standard=search.standard,
        trials=trials,
        model=own,
        tested=tested,
    )


class _Test:
    """Holds alternatives against the model, on paired replicates of the test rows."""

    def __init__(self, subject: Subject[Scores], glass_box: Refits, gaps: list[Gap]) -> None:
        self.subject, self.glass_box = subject, glass_box
        self.members = [gap.members(subject.rows, subject) for gap in gaps]
        self.before, self.auc = self._ratios(~subject.declined), subject.metric(subject.scores)

    def of(self, change: Change, gap: int, tests: int) -> Alternative:
        subject, policy = self.subject, self.subject.policy
        train, project = subject.data.without_scores.train, _adopting(change, subject)
        train = replace(train, X=train.X.drop(columns=list(change.drop)))
        model = self.glass_box.refit(train, project.model.seed, project)
        cutoff, risk = choose_cutoff(model, train), model.risk(subject.rows.X)
        assert cutoff is not None
        approved, scores = ~cutoff.declines(risk), project.sign * risk
        pairs = zip(self._ratios(approved), self.before, strict=True)
        gains = {
            i: parity(now) - parity(was)
            for i, (now, was) in enumerate(pairs)
            if now is not None and was is not None
        }
        loss = self.auc - subject.metric(scores)
        # Both must be beyond chance: that it gains at all, and that it loses less than the limit.
        p_value = tests * max(p_above(gains[gap]), p_above(-loss, -policy.max_alternative_loss))
        is_harmless = not any(
            g[0] < -SLIGHT and p_above(-g) < policy.significance for g in gains.values()
        )
        is_better = gains[gap][0] > policy.min_alternative_gain
        return Alternative(
            **dict(self.standing(scores, approved)),
            change=change,
            text=_text(change, subject),
            lines=_lines(change, subject, self.glass_box),
            unused=model.unused,
            gap=gap,
            gain=difference(gains[gap]),
            auc_change=difference(-loss),
            p_value=min(p_value, 1),
            confirmed=is_better and is_harmless and p_value < policy.significance,
        )

    def standing(self, scores: np.ndarray, approved: np.ndarray) -> Standing:
        return Standing(
            auc=self.subject.metric(scores)[0],
            approved=self.subject.rows.mean(approved),
            bad_rate=self.subject.bad_rate(approved),
            ratios=[None if r is None else estimate(r, least=0) for r in self._ratios(approved)],
        )

    def _ratios(self, approved: np.ndarray) -> list[np.ndarray | None]:
        rows, weights, found = self.subject.rows, self.subject.weights, list[np.ndarray | None]()
        for both in self.members:
            if min(map(rows.count_units, both)) < self.subject.policy.min_group_cases:
                found.append(None)
            else:
                low, high = (mean(approved[inside], weights[:, inside]) for inside in both)
                found.append(low / high.clip(1e-9))
        return found


def _adopting(change: Change, subject: Subject[Scores]) -> Project:
    """A cut-off at a probability would let an alternative gain by approving more."""
    project, cutoff = subject.project, subject.cutoff
    assert cutoff is not None
    settings: dict[str, Any] = {"fairness_penalty": change.penalty or project.fairness_penalty}
    if cutoff.set_by in ("probability", "cost_ratio"):
        rate = float(np.clip(round(cutoff.training_approval_rate, 4), 1e-4, 1 - 1e-4))
        settings["cutoff"] = CutoffSettings(approval_rate=rate)
    return project.model_copy(update=settings)


def _lines(change: Change, subject: Subject[Scores], glass_box: Refits) -> list[str]:
    """Write the keys of a project file that differ. JSON is YAML, and keeps any name whole."""
    project, adopting, model = subject.project, _adopting(change, subject), subject.project.model
    kept = subject.data.without_scores.schema.keys() - set(change.drop)
    unread = [name for name, why in subject.data.summary.set_aside.items() if why == NOT_READ]
    drop = [*project.drop, *unread, *(n for n in change.drop if n not in project.protected)]
    spent = {
        *ScaleKeys.model_fields,
        "file",
        "inputs",
        "positive",
        *["unseen"] * (not model.marker),
    }
    own = model.model_dump(exclude_defaults=True, exclude=spent)
    own |= {"kind": "tabsra"} if model.is_external else {}
    settings: dict[str, Any] = {"model": own | {"form": glass_box.form}}
    if model.column and project.incumbent:
        drop.append(model.column)
    elif model.column:
        settings["incumbent"] = model.model_dump(
            include=set(ScaleKeys.model_fields), exclude_none=True
        )
    if (drop := [name for name in dict.fromkeys(drop) if name not in kept]) != project.drop:
        settings["drop"] = drop
    settings |= {"allow_protected": []} if project.allow_protected else {}
    for key in ("fairness_penalty", "cutoff"):
        if (section := getattr(adopting, key)) != getattr(project, key):
            settings[key] = section.model_dump(exclude_none=True)
    return [f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in settings.items()]


def _text(change: Change, subject: Subject[Scores]) -> str:
    label, penalty = subject.project.label, change.penalty
    steps = [f"without {listing(map(label, change.drop))}"] * bool(change.drop)
    if penalty:
        steps.append(
            f"with a penalty of {exact(penalty.strength)} for {label(penalty.column)} "
            f"“{penalty.group}”"
        )
    return " ".join(
        ["a glass box" if subject.challenger else "the model", ", and ".join(steps)]
    ).strip()


def _check(
    gaps: list[Gap], own: Standing, tested: list[Alternative], tried: int, subject: Subject[Scores]
) -> Check:
    policy, label, n = subject.policy, subject.project.label, len(subject.rows)
    if not (tested and (best := tested[-1]).confirmed):
        columns = listing(label(gap.column) for gap in gaps[:MAX_GAPS])
        message = (
            f"For the gap{'s' * (len(gaps) > 1)} by {columns}, {count(tried, 'other model')} "
            f"{'was' if tried == 1 else 'were'} tried. "
            + (
                "The test rows did not bear out that one is clearly better."
                if tested
                else "None is clearly better."
            )
        )
        return note(_ID, _TITLE, n, message)
    gap, before, after = gaps[best.gap], own.ratios[best.gap], best.ratios[best.gap]
    assert before is not None
    assert after is not None
    return judge(
        _ID,
        _TITLE,
        "Rise in the adverse impact ratio",
        value=best.gain.value,
        at_most=policy.min_alternative_gain,
        n=n,
        p_value=best.p_value,
        worst="fail" if before.value < policy.min_approval_ratio else "warn",
        concern=f"A fairer model is about as accurate: {best.text}.",
        fact=f"By {label(gap.column)}, it approves “{gap.group}” at {after.value:.2f} of the rate "
        f"of “{gap.against}”, against {before.value:.2f} now. Its AUC is {best.auc:.3f}, against "
        f"{own.auc:.3f}.",
        action="Adopt it with the lines that the card gives, or record why not."
        + " Have the penalty reviewed first: it uses a protected column in training."
        * bool(best.change.penalty),
    )
