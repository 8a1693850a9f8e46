"""Made-up cases on which an export must agree with our own scores. None is a real one."""

from typing import Any

import numpy as np
import pandas as pd

from tabsra.core.errors import InputError
from tabsra.core.formatting import count
from tabsra.export.spellings import spellings
from tabsra.scoring.cutoff import Cutoff
from tabsra.scoring.judge import Judge
from tabsra.scoring.pieces import Pieces

TOLERANCE = 1e-5
_USUAL, _MAX_ODD, _INFINITE = 200, 1000, 1e300


def probes(judge: Judge) -> pd.DataFrame:
    """Return usual cases, some with missing values, an empty one, and cases made of odd values."""
    rng, odd = np.random.default_rng(0), [_odd_values(pieces) for pieces in judge.pieces]
    n_odd, columns = min(max(map(len, odd)), _MAX_ODD), {}
    for pieces, own in zip(judge.pieces, odd, strict=True):
        usual = rng.choice(np.array(pieces.column.values or [None], object), 2 * _USUAL)
        usual[_USUAL:][rng.random(_USUAL) < 1.5 / len(odd)] = None
        cells = [*usual, None, *np.resize(rng.permutation(np.array(own, object)), n_odd)]
        columns[pieces.name] = pd.Series(cells, dtype=float if pieces.column.is_number else object)
    return pd.DataFrame(columns)


def _odd_values(pieces: Pieces) -> list[Any]:
    """Each side of every edge, the codes and the ends; or each category in several spellings."""
    column = pieces.column
    if not column.is_number:
        shouted = (
            f" {label.upper().replace(' ', '  ')}\t"
            for label in pieces.labels
            if label.upper().lower() == label.lower()
        )
        return [*pieces.labels, *shouted, *spellings(pieces), "never seen", None]
    edges, width = np.array(pieces.edges), column.high - column.low or 1
    low, high = column.low - width, column.high + width
    edges = edges[(edges >= low) & (edges <= high)]
    near = np.union1d(edges, np.nextafter(edges, -np.inf))
    near = np.where((near != 0) & (np.abs(near) < 1e-300), np.sign(near) * 1e-30, near)
    return [*near.tolist(), low, high, *column.bins.special, -_INFINITE, _INFINITE, None]


def largest_difference(
    cases: pd.DataFrame, found: pd.DataFrame, own: pd.DataFrame, cutoff: Cutoff | None
) -> float:
    """Compare an export's results with our own scores, and refuse any that disagree.

    A difference is relative to the number, or to its column's usual size, where that is above 1.
    """
    names = own.columns.intersection(found.columns)
    numbers = own[names].select_dtypes(float)
    size = numbers.abs().clip(numbers.abs().median().clip(1), axis=1)
    differences = ((found[numbers.columns].astype(float) - numbers).abs() / size).fillna(np.inf)
    if (largest := float(differences.max(axis=None))) > TOLERANCE:
        row = differences.max(axis=1).idxmax()
        name = max(cases, key=lambda name: differences.loc[row, f"contribution_{name}"])
        where = f"most of all in {name}, where that is {cases.loc[row, name]!s}"
        raise _refusal(f"a number differs by {largest:.1e}, above {TOLERANCE:.0e}, and {where}")
    # Rounding may put a case that lies on the cut-off on either side.
    is_clear = ~np.isclose(own["score"], cutoff.score if cutoff else np.nan, TOLERANCE, 0)
    for name in own[names].select_dtypes("category"):
        theirs, ours = (frame[name].astype(object).fillna("")[is_clear] for frame in (found, own))
        same = theirs == ours
        if name.removeprefix("reason_").isdecimal():  # an export may leave a quoted value out
            same |= np.array(
                [bool(a) and b.startswith(f"{a}: ") for a, b in zip(theirs, ours, strict=True)],
                bool,
            )
        if not same.all():
            raise _refusal(f"{name} differs in {count(int((~same).sum()), 'case')}")
    return largest


def _refusal(fault: str) -> InputError:
    return InputError(
        f"The export disagrees with tabsra's own scores: {fault}. Nothing was written."
    )
