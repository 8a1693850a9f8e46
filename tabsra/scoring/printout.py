"""A scorecard in the project's words: the tables of the card's appendix and of the workbook."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Literal

from tabsra.config import Project
from tabsra.core.formatting import exact, listing, number_range, with_unit
from tabsra.core.records import Record
from tabsra.core.scorecard import Condition, Curve, Scorecard, Term, directions
from tabsra.data.schema import code_name

OTHER, MISSING = "any other category", "no value"
_ORDINALS = ("second", "third", "fourth", "fifth", "sixth")


class Line(Record):
    """Some values of an input, and what they add. Along a range that runs straight to `end`."""

    kind: Literal["range", "corner", "category", "code", "other", "missing"]
    label: str
    #: A range's ends: it starts at `low`, and stops short of `high`.
    low: float | None = None
    high: float | None = None
    #: A level's categories, or its special code.
    members: list[str | float] = []
    value: float
    end: float


class CurveTable(Record):
    """An input's main curve, or that of the switch with this number."""

    input: str
    switch: int | None
    #: 1 for each rise and -1 for each fall, along its numbers or its ordered categories.
    directions: list[int]
    lines: list[Line]


class Rule(Record):
    """A switch, numbered from 1."""

    number: int
    input: str
    by: str
    #: The condition, and its opposite.
    when: str
    otherwise: str
    #: The number at which it changes, if its condition has one.
    threshold: float | None
    sentence: str


class Printout(Record):
    """The whole model. A case's total is the intercept, plus one line for each input."""

    intercept: float
    tables: list[CurveTable]
    switches: list[Rule]


def print_out(scorecard: Scorecard, project: Project) -> Printout:
    """Word every curve and every switch."""
    rules, tables = list(rules_of(scorecard, project)), []
    for name, term in scorecard.terms.items():
        numbers = [None, *(rule.number for rule in rules if rule.input == name)]
        for number, curve in zip(numbers, scorecard.curves(name), strict=True):
            lines, trend = (
                _by_corners(lines_of(curve, term, project, name)),
                directions(term.path(curve)),
            )
            loose = [line for line in lines if line.kind == "category"][term.ordered :]
            lines[term.ordered : term.ordered + len(loose)] = sorted(
                loose, key=lambda line: line.label.casefold()
            )
            tables.append(CurveTable(input=name, switch=number, directions=trend, lines=lines))
    return Printout(intercept=scorecard.intercept, tables=tables, switches=rules)


def lines_of(curve: Curve, term: Term, project: Project, name: str) -> list[Line]:
    """List a curve's segments, and then its levels in their own order."""
    ranges = [
        Line(
            kind="range",
            label=number_range(s.low, s.high),
            low=s.low,
            high=s.high,
            value=s.value,
            end=s.end,
        )
        for s in curve.segments
    ]
    meanings = project.about(name).codes
    levels: list[tuple] = [("code", meanings.get(c, code_name(c)), [c]) for c in term.codes]
    if term.categories is not None:
        levels = [
            ("category", listing(group, len(group), "or"), group) for group in term.categories
        ]
        levels.append(("other", OTHER, []))
    levels.append(("missing", MISSING, []))
    return ranges + [
        Line(kind=kind, label=label, members=members, value=value, end=value)
        for (kind, label, members), value in zip(levels, curve.levels, strict=True)
    ]


def _by_corners(lines: list[Line]) -> list[Line]:
    """Write a curve that has no jump as its corners, between which it runs straight."""
    ranges = [line for line in lines if line.kind == "range"]
    if len(ranges) < 3 or any(
        not math.isclose(a.end, b.value, abs_tol=1e-12) for a, b in pairwise(ranges)
    ):
        return lines
    notes = [" or less", *[""] * (len(ranges) - 3), " or more"]
    corners = [
        Line(
            kind="corner",
            label=exact(line.low or 0) + note,
            low=line.low,
            value=line.value,
            end=line.value,
        )
        for line, note in zip(ranges[1:], notes, strict=True)
    ]
    return corners + lines[len(ranges) :]


def selected_lines(where: Condition, scorecard: Scorecard, project: Project) -> list[Line]:
    """Return the levels that a condition names, as lines of its input's main curve."""
    term = scorecard.terms[where.input]
    levels = lines_of(term.curve, term, project, where.input)[len(term.curve.segments) :]
    return [levels[level] for level in where.levels]


def rules_of(scorecard: Scorecard, project: Project) -> Iterator[Rule]:
    """Word each switch."""
    for number, switch in enumerate(scorecard.switches, 1):
        before = enumerate(scorecard.switches[: number - 1], 1)
        earlier = [n for n, other in before if other.input == switch.input]
        when, which = (
            _when(switch.where, scorecard, project),
            [*_ORDINALS[len(earlier) :], "further"][0],
        )
        unless = f", unless switch {listing(earlier, len(earlier), 'or')} applies" * bool(earlier)
        sentence = f"Where {when}, {project.label(switch.input)} counts by a {which} curve{unless}."
        yield Rule(
            number=number,
            input=switch.input,
            by=switch.where.input,
            when=when,
            otherwise=_when(switch.where, scorecard, project, False),
            threshold=switch.where.high if switch.where.low is None else switch.where.low,
            sentence=sentence,
        )


def _when(where: Condition, scorecard: Scorecard, project: Project, holds: bool = True) -> str:
    label, unit = project.label(where.input), project.about(where.input).unit
    if where.is_range:
        ends = (("at least", where.low), ("below", where.high))
        said = " and ".join(
            f"{side} {with_unit(exact(x), unit)}" for side, x in ends if x is not None
        )
    else:
        names = []
        for line in selected_lines(where, scorecard, project):
            plain = "missing" if line.kind == "missing" else line.label
            names += (
                [f"“{member}”" for member in line.members] if line.kind == "category" else [plain]
            )
        said = listing(names, len(names), "or")
    return f"{label} is {'' if holds else 'not '}{said}"
