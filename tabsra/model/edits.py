"""The modeller's edits to a fitted scorecard, and the guarantees that must outlast them."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import pandas as pd

from tabsra.config.columns import code_number
from tabsra.config.controls import MISSING, Edit, Selection
from tabsra.core.errors import InputError
from tabsra.core.scorecard import ON_SCALE, Answers, Condition, Curve, Scorecard, Term, directions
from tabsra.runtime.columns import EncodedColumn, loose


def edited(
    scorecard: Scorecard, edits: list[Edit], columns: Mapping[str, EncodedColumn]
) -> Scorecard:
    """Make each edit in every curve of its input, and then uphold the columns' constraints."""
    for edit in edits:
        term = scorecard.terms[edit.input]
        scorecard = _changed(scorecard, edit.input, partial(_edited, edit=edit, term=term))
    for name, term in scorecard.terms.items():
        column = columns[name]
        if column.missing_bound:
            scorecard = _changed(scorecard, name, partial(_bounded, sign=column.missing_bound))
        if any(-column.direction in directions(term.path(c)) for c in scorecard.curves(name)):
            raise InputError(
                f"After its edits, {name!r} is no longer monotone. Change them, or `monotone`."
            )
    return scorecard


def condition_of(selection: Selection, name: str, term: Term) -> Condition:
    """Find the selected values among an input's. A category that no row had is passed over."""
    if selection.is_range:
        if term.categories is not None:
            raise InputError(f"{name!r} holds categories, so select them with `values`.")
        return Condition(input=name, low=selection.at_least, high=selection.below)
    levels = {_level(value, term) for value in selection.values}
    if ON_SCALE in levels and term.categories is None:
        raise InputError(
            f"For {name!r}, `values` takes `missing` and special codes. Select other numbers with "
            "`at_least` and `below`."
        )
    return Condition(input=name, levels=sorted(levels - {ON_SCALE}))


def _number(text: str) -> float:
    return float(pd.to_numeric(code_number(text), errors="coerce"))


def _level(value: str, term: Term) -> int:
    if term.categories is None:
        if loose(value) == MISSING:
            return len(term.codes)
        return term.codes.index(code) if (code := _number(value)) in term.codes else ON_SCALE
    found = {loose(label): i for i, group in enumerate(term.categories) for label in group}
    return ({MISSING: len(term.categories) + 1} | found).get(loose(value), ON_SCALE)


def _changed(scorecard: Scorecard, name: str, change: Callable[[Curve], Curve]) -> Scorecard:
    term = scorecard.terms[name]
    terms = scorecard.terms | {name: term.model_copy(update={"curve": change(term.curve)})}
    switches = [
        s.model_copy(update={"curve": change(s.curve)}) if s.input == name else s
        for s in scorecard.switches
    ]
    return Scorecard(intercept=scorecard.intercept, terms=terms, switches=switches)


def _edited(curve: Curve, edit: Edit, term: Term) -> Curve:
    where = condition_of(edit, edit.input, term)
    fixed = edit.set if edit.like is None else _value_of(edit.like, edit.input, curve, term)

    def new(value: float) -> float:
        return value + (edit.add or 0) if fixed is None else fixed

    segments = []
    for segment in curve.segments:
        low, high = segment.low, segment.high
        cuts = [x for x in (where.low, where.high) if x is not None]
        cuts = [x for x in cuts if (low is None or low < x) and (high is None or x < high)]
        for start, stop in zip([low, *cuts], [*cuts, high], strict=True):
            piece = {"low": start, "high": stop, "value": segment.at(start)}
            probe = Answers(np.array([-np.inf if start is None else start]), np.array([ON_SCALE]))
            if where.holds(probe)[0]:
                piece |= {"value": new(segment.at(start)), "slope": segment.slope * (fixed is None)}
            segments.append(segment.model_copy(update=piece))
    levels = [new(value) if i in where.levels else value for i, value in enumerate(curve.levels)]
    return Curve(segments=segments, levels=levels).joined()


def _value_of(like: str, name: str, curve: Curve, term: Term) -> float:
    level, number = _level(like, term), _number(like)
    if level == ON_SCALE and term.categories is not None:
        return curve.levels[-2]  # no row had it, so it counts as any other category
    if level == ON_SCALE and (np.isnan(number) or code_number(like) != like):
        raise InputError(f"For {name!r}, `like` must be a number, a special code or `missing`.")
    return float(curve(Answers(np.array([number]), np.array([level])))[0])


def _bounded(curve: Curve, sign: int) -> Curve:
    worst = sign * max(sign * value for value in (*curve.path, *curve.levels))
    return curve.model_copy(update={"levels": [*curve.levels[:-1], worst]})
