"""Is every reason that a declined test case would be sent true of that case?

The reasons are taken as `score` writes them, and held against the rows themselves.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from tabsra.assessment.audits.subject import AuditResult, Subject
from tabsra.config import Project
from tabsra.config.columns import code_as_written
from tabsra.core.checks import Check, judge, not_assessable, note
from tabsra.core.formatting import count, listing
from tabsra.core.records import MIN_REPORTED, Record
from tabsra.data import is_quantity
from tabsra.data.reader import fold
from tabsra.data.schema import quantities
from tabsra.scoring.protocols import Explains
from tabsra.scoring.scorer import DECLINE, Scorer
from tabsra.scoring.what_if import with_cells
from tabsra.scoring.wording import Phrasebook

_SHOWN, _NAMED = 10, 4
_ID, _TITLE = "reasons.truth", "True reasons"


class ReasonUse(Record):
    """How often one wording is given, as shares of the declines."""

    input: str
    wording: str
    code: str
    reference: str
    first: float
    anywhere: float


class Declines(AuditResult):
    """The commonest reasons, and how often the first one lowered the risk when mended."""

    n: int = 0
    confirmed: float = 0.0
    reasons: list[ReasonUse] = []
    #: Further wordings, each given less often, or to too few people to be shown.
    unshown: int = 0


def applies(project: Project) -> bool:
    """Only decisions have reasons."""
    return bool(project.positive)


def audit(subject: Subject[Explains]) -> Declines:
    """Give every declined test case its reasons, and check each against the case's values."""
    scorer, test = subject.scorer, subject.data.test
    assert scorer.reference is not None
    rows = test.take(np.asarray(scorer.decisions(test.X, scorer.model.total(test.X)) == DECLINE))
    given = _given(scorer, rows.X, subject) if len(rows) else None
    wording = list(_wording_checks(scorer, given, len(rows)))
    if given is None:
        check = not_assessable(_ID, _TITLE, 0, "No test case is declined.")
        return Declines(checks=[check, *wording])
    uses = given.assign(unit=rows.unit[given["case"]]).groupby(["input", "text", "code"])
    table = uses.agg(first=("is_first", "sum"), anywhere=("case", "size"), n=("unit", "nunique"))
    # Being the first reason counts four times as much as being a later one.
    ranked = table.loc[(table["anywhere"] + 3 * table["first"]).sort_values().index[::-1]]
    commonest = [
        ReasonUse(
            input=name,
            wording=text,
            code=code,
            reference=scorer.phrasebook(name).show(scorer.reference.values[name]),
            first=first / len(rows),
            anywhere=anywhere / len(rows),
        )
        for (name, text, code), first, anywhere, n in ranked.itertuples()
        if n >= MIN_REPORTED
    ][:_SHOWN]
    return Declines(
        checks=[_truth_check(given, len(rows), subject), *wording],
        n=len(rows),
        confirmed=(given["is_first"] & given["lowers"]).sum() / len(rows),
        reasons=commonest,
        unshown=len(table) - len(commonest),
    )


def _given(scorer: Scorer, X: pd.DataFrame, subject: Subject[Explains]) -> pd.DataFrame:
    """List each reason, with whether its words fit the value and mending it lowers the risk."""
    assert scorer.reference is not None
    found = scorer.reasons(X, subject.model.contributions(X))
    positions, phrases = scorer.worded(X, found, {})
    cases, places = np.nonzero(found.inputs >= 0)
    given = pd.DataFrame(phrases, columns=["text", "code", "kind", "is_own"])
    given = given.iloc[positions[cases, places]].assign(
        case=cases, is_first=places == 0, input=X.columns[found.inputs[cases, places]]
    )
    fits, lowers, risk = *np.zeros((2, len(given)), bool), scorer.model.risk(X)
    for name, at in given.groupby("input").indices.items():
        own = X.iloc[cases[at]]
        fits[at] = _fits(own[name], given["kind"].to_numpy()[at], subject)
        cells = np.tile(X.columns == name, (len(at), 1))
        for answers in (scorer.reference.values, scorer.reference.extremes(scorer.schema)):
            if answers[name] in scorer.schema[name].answers:
                lowers[at] |= scorer.model.risk(with_cells(own, cells, answers)) < risk[cases[at]]
    return given.assign(fits=fits, lowers=lowers)


def _fits(values: pd.Series, kinds: np.ndarray, subject: Subject[Explains]) -> np.ndarray:
    """Hold "high" and "low" against the training rows' median, and "missing" against the cell."""
    column = subject.data.schema[str(values.name)]
    is_missing = column.is_missing(values)
    truths = {"missing": is_missing, "value": ~is_missing}
    if column.grid:
        known = quantities(subject.data.train.X[values.name], column.bins.special)
        x = np.where(is_quantity(values, column.bins.special), values, np.nan)
        is_flag = np.isin(known, (0, 1)).all()
        middle = 0.5 if is_flag else np.median(known)
        truths["high"] = (x >= middle) & (x > known.min())
        truths["low"] = (x <= middle) & (x < known.max())
    return np.asarray(np.any([truth & (kinds == kind) for kind, truth in truths.items()], axis=0))


def _truth_check(given: pd.DataFrame, n: int, subject: Subject[Explains]) -> Check:
    false = given[~(given["fits"] & given["lowers"])]
    without = n - given["case"].nunique()
    faults = [
        f"{count(false['case'].nunique(), 'decline')} would get an untrue reason, on "
        f"{listing(map(subject.project.label, false['input'].unique()), 4)}."
    ] * bool(len(false)) + [
        f"{count(without, 'decline')} would get no reason, as no answer would score better."
    ] * bool(without)
    return judge(
        _ID,
        _TITLE,
        "Declines with an untrue reason, or none",
        value=false["case"].nunique() + without,
        at_most=0,
        n=n,
        fact=" ".join(faults)
        or f"The {count(n, 'declined test case')} would get {count(len(given), 'reason')}. Each "
        "is given for the kind of value that the case has, and another real answer scores better.",
        action="Do not send these reasons to applicants. Review the curves and the cut-off.",
    )


def _wording_checks(scorer: Scorer, given: pd.DataFrame | None, n: int) -> Iterator[Check]:
    books = [scorer.phrasebook(name) for name in scorer.schema]
    defaults = [] if given is None else given[~given["is_own"]].groupby("input")["kind"]
    kinds = {name: found.value_counts() for name, found in defaults}
    faults = [f for book in books for f in _unused(book, kinds.get(book.name, pd.Series()))]
    rest = faults[_NAMED:]
    if any(book.project.about(book.name).reason for book in books):
        yield judge(
            "reasons.wording",
            "The project’s wording of reasons",
            "Texts not used",
            value=len(faults),
            at_most=0,
            n=n,
            worst="warn",
            concern="The default wording stands in for the project’s.",
            fact=f"{'. '.join(faults[:_NAMED])}.{f' And {len(rest)} more.' * bool(rest)}"
            if faults
            else "Each text is used only for the values that the project file says it is about. "
            "tabsra cannot check what the texts mean.",
            action="Give `reason` a text per side or category, or say with `expect` or `monotone` "
            "which side a single text is about.",
        )
    used = [book for book in books if given is not None and book.name in kinds]
    if raw := [b.name for b in used if not b.project.about(b.name).label or _has_bare_codes(b)]:
        yield note(
            "reasons.labels",
            "Reasons in the data’s own terms",
            n,
            f"For lack of a `label`, or of `codes`, reasons are worded from the names or codes of "
            f"{listing(raw, 3)}.",
        )


def _unused(book: Phrasebook, defaults: pd.Series) -> Iterator[str]:
    """Say where a project's text for this input is not used."""
    label, column, texts = book.project.label(book.name), book.column, book.texts
    if texts.single.text and column.is_number:
        other = "low" if book.adverse_side == "high" else "high"
        if book.adverse_side is None:
            yield f"For {label}, nothing says whether the text means high or low values"
        elif n := defaults.get(other, 0):
            yield f"For {label}, {count(n, 'decline')} had a {other} value, against expectation"
    elif book.names_a_category:
        yield f"For {label}, the one text names a category, so it cannot be true of all"
    codes = map(code_as_written, column.bins.special)
    known = {"missing", *map(fold, [*column.bins.known, *codes])}
    for key in texts.by_value:
        is_number = key.lower() in ("high", "low") or pd.notna(pd.to_numeric(key, "coerce"))
        if fold(key) not in known and not (column.is_number and is_number):
            yield f"For {label}, no training value matches “{key}”"


def _has_bare_codes(book: Phrasebook) -> bool:
    column = book.column
    return any(code in column.levels for code in set(column.bins.special) - set(column.meanings))
