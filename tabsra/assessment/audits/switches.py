"""Where a conditioning input turns another input's effect on, off, up or around."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
import pandas as pd

from tabsra.assessment.effects import SwitchEffect
from tabsra.core.formatting import listing, number
from tabsra.core.records import Record
from tabsra.data import Column, Value
from tabsra.scoring.protocols import Predicts
from tabsra.scoring.what_if import with_column, with_values

#: An effect this weak, beside its full strength, is off.
_OFF = 0.25
#: One that keeps more of its strength is not said to be scaled.
_MARKED = 0.8
_FINE_STEPS, _DONORS = 41, 3

SwitchKind = Literal["switches", "reverses", "scales", "depends"]


class SwitchPoint(Record):
    """The other input's effect on the total in two sets of cases, at one conditioning value."""

    label: str
    x: float | None
    raised: float
    lowered: float


class Switch(Record):
    """How one input's effect depends on the conditioning input."""

    input: str
    kind: SwitchKind
    #: The condition under which the effect is at its strongest.
    when: str
    threshold: float | None
    #: The effect elsewhere, as a multiple of the effect under that condition.
    elsewhere: float
    points: list[SwitchPoint]

    @classmethod
    def of(cls, rule: SwitchEffect) -> "Switch":
        """Describe a printed model's switch, which needs no search, and is drawn as two curves."""
        main, own = np.array([(p.main, p.own) for p in rule.points] or [(0, 0)]).T
        strong, weak = (main, own) if rule.idle == "own" else (own, main)
        strong = strong - strong.mean()
        return cls(
            input=rule.input,
            kind="switches" if rule.idle else "depends",
            when=rule.otherwise if rule.idle == "own" else rule.when,
            threshold=rule.threshold,
            elsewhere=strong @ weak / (strong @ strong or 1),
            points=[],
        )


@dataclass(frozen=True)
class _Split:
    inside: np.ndarray
    when: str
    otherwise: str
    #: For a cut on the number line, the last position of the grid below it.
    cut: int | None = None


def find_switches(
    model: Predicts, X: pd.DataFrame, name: str, column: Column, conditioned: list[str]
) -> list[Switch]:
    """Give the same cases each value of `name`, and follow what the other inputs do to the total.

    An input's own contribution can be switched off while it still acts through another's.
    """
    values, label = column.values, model.project.label(name)
    splits = list(_threshold_splits(column, label))
    switches = []
    for other in conditioned if len(values) > 1 else []:
        effects_at = partial(_effects, model, X, name, other)
        effects = effects_at(values)
        pattern = _pattern(effects)
        strength = effects @ pattern
        options = [*splits, *_level_splits(column, strength, label)]
        split = min(options, key=partial(_misfit, strength))
        inside, outside = strength[split.inside].mean(), strength[~split.inside].mean()
        when, otherwise, threshold = split.when, split.otherwise, None
        if split.cut is not None:
            threshold = _threshold(effects_at, column, split.cut, pattern, (inside + outside) / 2)
            when, otherwise = (f"{side} {number(threshold, 6)}" for side in (when, otherwise))
        weak = ~split.inside
        if abs(outside) > abs(inside):
            inside, outside, when, weak = outside, inside, otherwise, split.inside
        ratio = outside / inside if inside else 1.0
        is_off = np.linalg.norm(effects[weak]) / np.sqrt(weak.sum()) < _OFF * abs(inside)
        kind: SwitchKind = "scales" if ratio < _MARKED else "depends"
        switches.append(
            Switch(
                input=other,
                kind="reverses" if ratio < -_OFF else "switches" if is_off else kind,
                when=when,
                threshold=threshold,
                elsewhere=ratio,
                points=_points(column, effects, pattern * np.sign(inside)),
            )
        )
    return switches


def describe(switches: list[Switch], model: Predicts) -> list[str]:
    """Write one sentence for each set of inputs that depend on a condition in the same way."""
    alike: dict[tuple[SwitchKind, str], list[str]] = {}
    for switch in switches:
        alike.setdefault((switch.kind, switch.when), []).append(model.project.label(switch.input))
    sentences = []
    for (kind, when), names in alike.items():
        s = "s" * (len(names) == 1)
        verb = {
            "switches": f"count{s} when {when}, and hardly at all otherwise",
            "scales": f"count{s} for more when {when}",
            "depends": f"work{s} somewhat differently when {when}",
            "reverses": f"work{s} one way when {when}, and the opposite way otherwise",
        }[kind]
        sentences.append(f"{listing(names)} {verb}.")
    return sentences


def _effects(
    model: Predicts, X: pd.DataFrame, name: str, other: str, values: list[Value]
) -> np.ndarray:
    """Return what each case's `other` adds to its total, at each value of `name`: (values, cases).

    That is the total, less its mean with other cases' values of `other`.
    """
    donors = (np.roll(np.arange(len(X)), step) for step in range(_DONORS + 1))
    copies = (with_column(X, other, X[other].array.take(rows)) for rows in donors)
    totals = [model.total(with_values(copy, name, values)) for copy in copies]
    return np.asarray(totals[0] - np.mean(totals[1:], axis=0)).reshape(len(values), -1)


def _pattern(by_value: np.ndarray) -> np.ndarray:
    """Return the pattern over cases that the input's effect has, at whatever strength."""
    centred = by_value - by_value.mean(axis=1, keepdims=True)
    return np.asarray(np.linalg.svd(centred, full_matrices=False)[2][0])


def _misfit(strength: np.ndarray, split: _Split) -> float:
    return float(sum(strength[side].var() * side.sum() for side in (split.inside, ~split.inside)))


def _threshold_splits(column: Column, label: str) -> Iterator[_Split]:
    positions = np.arange(len(column.values))
    for cut in range(len(column.grid) - 1):
        if len(column.grid) == 2:
            low, high = (f"{label} is {column.show(value)}" for value in column.grid)
            yield _Split(positions == 0, low, high)
        else:
            yield _Split(positions <= cut, f"{label} <", f"{label} ≥", cut)


def _level_splits(column: Column, strength: np.ndarray, label: str) -> Iterator[_Split]:
    """Set categories, codes and missing values against the rest, in the order of their strength."""
    first, values = len(column.grid), np.array(column.values, dtype=object)
    order = first + np.argsort(strength[first:])
    for chosen in (part for i in range(len(order) + 1) for part in (order[:i], order[i:])):
        inside = np.isin(np.arange(len(values)), chosen)
        if 0 < inside.sum() < len(values):
            names, rest = (_either(column, values[side].tolist()) for side in (inside, ~inside))
            is_short = not column.grid and (~inside).sum() <= inside.sum()
            others = rest if is_short else f"not {names}"
            yield _Split(inside, f"{label} is {names}", f"{label} is {others}")


def _either(column: Column, values: list[Value]) -> str:
    return listing(map(column.show, values), last="or")


def _threshold(
    effects: Callable[..., np.ndarray], column: Column, cut: int, pattern: np.ndarray, half: float
) -> float:
    """Find where the effect is half on, and round that to what the data can support."""
    grid = column.grid
    if len(grid) <= 12:
        return grid[cut + 1]
    fine = np.linspace(grid[max(cut - 1, 0)], grid[min(cut + 2, len(grid) - 1)], _FINE_STEPS)
    strength = effects(fine.tolist()) @ pattern
    crossing = fine[np.abs(strength - half).argmin()]
    decimals = min(-round(math.log10((fine[-1] - fine[0]) / 2)), column.decimals + 1)
    if column.decimals == 0 and decimals >= 0:  # whole numbers switch at the next one
        return float(math.ceil(crossing))
    return float(round(crossing, decimals)) + 0.0


def _points(column: Column, by_value: np.ndarray, pattern: np.ndarray) -> list[SwitchPoint]:
    """Follow the third of the cases that the input raises most, and the third that it lowers."""
    lowered, _, raised = (
        by_value[:, part].mean(axis=1) for part in np.array_split(np.argsort(pattern), 3)
    )
    positions = [*column.grid, *[None] * len(column.levels)]
    points = zip(column.values, positions, raised, lowered, strict=True)
    return [SwitchPoint(label=column.show(v), x=x, raised=r, lowered=lo) for v, x, r, lo in points]
