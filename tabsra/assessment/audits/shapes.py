"""Which curves turn, and which run against the outcomes that lie behind them?"""

from collections.abc import Iterator

from tabsra.assessment.audits.subject import AuditResult, Subject
from tabsra.config import Project
from tabsra.core.checks import Check, note
from tabsra.core.formatting import count, listing
from tabsra.core.scorecard import Scorecard, directions
from tabsra.data import is_quantity
from tabsra.scoring.protocols import Explains

#: Standard errors by which the outcomes must trend one way, for a curve to run against them.
_CLEARLY = 3.0


class Shapes(AuditResult):
    """The most turns in any curve of each input on a scale, and the inputs with a reversed one."""

    turns: dict[str, int]
    reversed: list[str]
    #: The inputs whose curve rises for some cases and falls for others.
    two_ways: list[str]


def applies(project: Project) -> bool:
    """A model from elsewhere has no curves of its own."""
    return not project.model.is_external


def audit(subject: Subject[Explains]) -> Shapes | None:
    """Count the turns of a printed model's curves. Attention has only average curves."""
    if not (scorecard := subject.model.scorecard):
        return None
    runs = {
        name: [directions(term.path(curve)) for curve in scorecard.curves(name)]
        for name, term in scorecard.terms.items()
    }
    turns = {name: max(map(len, own)) - 1 for name, own in runs.items() if any(own)}
    against = list(_against_outcomes(scorecard, subject))
    two_ways = [name for name in turns if [1] in runs[name] and [-1] in runs[name]]
    checks = list(_checks(turns, against, two_ways, subject))
    return Shapes(checks=checks, turns=turns, reversed=against, two_ways=two_ways)


def _against_outcomes(scorecard: Scorecard, subject: Subject[Explains]) -> Iterator[str]:
    """Yield the inputs whose monotone main curve opposes the outcomes' trend in their ranks."""
    for name, term in scorecard.terms.items():
        if len(trend := directions(term.curve.path)) == 1:
            train = subject.data.train
            known = is_quantity(values := train.X[name], term.codes)
            if trend[0] * train.trend(values.to_numpy(), train.y, known) < -_CLEARLY:
                yield name


def _checks(
    turns: dict[str, int], against: list[str], two_ways: list[str], subject: Subject[Explains]
) -> Iterator[Check]:
    label, n = subject.project.label, len(subject.data.train)
    if turning := sorted(filter(turns.__getitem__, turns), key=lambda name: -turns[name]):
        named = listing(f"{label(name)} ({count(turns[name], 'turn')})" for name in turning)
        message = f"Of {count(len(turns), 'input')} with a curve, these are not monotone: {named}."
        action = (
            "If a turn makes no business sense, set `monotone`, or bins or an edit under "
            "`controls`."
        )
        yield note("shapes.turns", "Curves that turn", n, message, action)
    if against:
        message = (
            f"For {listing(map(label, against))}, the curve runs one way, and the observed "
            "outcomes trend the other. A curve shows an input’s effect with all others held fixed."
        )
        action = (
            "Check that this can be explained to an applicant. If not, set `monotone`, or drop "
            "the input."
        )
        yield note("shapes.reversed", "Curves against the observed trend", n, message, action)
    if two_ways:
        message = (
            f"As {listing(map(label, two_ways), last='or')} rises, the score rises for some cases "
            "and falls for others."
        )
        action = "If that makes no business sense, set `monotone`, or forbid the switch."
        yield note("shapes.two_ways", "Switches that reverse an effect", n, message, action)
