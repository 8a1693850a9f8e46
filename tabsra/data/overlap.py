"""What the training and the test rows have in common: ids, copies and undeclared customers.

A customer is found by the table's structure: rows that share a key also share most other columns,
or the outcome.
"""

import numpy as np
import pandas as pd

from tabsra.config import Project
from tabsra.core.records import Record
from tabsra.data.labelled import identities
from tabsra.data.rows import Rows, are_copies, input_hashes, is_profile
from tabsra.data.split import Split

_MAX_SEARCH_ROWS, _MAX_PAIRS, _MIN_PAIRS = 50_000, 500, 50
#: A key has at least so many values, none holds more of the rows, and this share of rows repeats.
_MIN_KEY_VALUES, _COMMONEST, _MIN_REPEATED = 50, 0.02, 0.1
_STEADY, _ALIKE, _MIN_TO_TELL = 0.9, 0.3, 10
#: A near copy matches in this share of the inputs, by these log-odds more than luck would give.
_MATCHED, _BEYOND_CHANCE, _LINKED_CELLS = 2 / 3, 5.0, 500_000


class Entity(Record):
    """A column whose repeated values mark the rows of one customer."""

    column: str
    #: Whether it could be the customer's key, rather than one of its measurements.
    is_key: bool
    #: Other columns that stay the same across those rows.
    steady: list[str]
    #: Whether those rows' outcomes agree far beyond chance.
    outcomes_alike: bool


class Copies(Record):
    """Rows that repeat an earlier row's inputs and outcome."""

    rows: int
    #: Identical inputs nearly always have the same outcome, as they would not by coincidence.
    beyond_chance: bool
    #: The mean outcome with the copies, and with each row counted once.
    mean: float
    mean_without: float


class Overlap(Record):
    """The repeats in a table."""

    #: Test rows whose `id`, `group`, `inputs` or undeclared `entity` a training row also has.
    shared: dict[str, int]
    copies: Copies | None
    entity: Entity | None
    #: The share of test rows that a training row nearly repeats, outcome and all.
    twins: float


def find_overlap(frame: pd.DataFrame, rows: Rows, split: Split, project: Project) -> Overlap:
    """Count the repeats among the usable rows. With `count`, the table says what repeats."""
    keys = {key: frame[name] for key in ("id", "group") if (name := getattr(project, key))}
    entity = copies = None
    twins = 0.0
    if project.count:
        keys.pop("id", None)
    else:
        # A declared customer's other dates are no copies, however alike they are.
        same = identities(frame, rows.X, project, None if project.group else rows.y)
        same = same ^ input_hashes(frame[[project.exposure]]) if project.exposure else same
        copies = _copies(same, rows)
    if not project.group and not project.count:
        roles = project.target, project.id, project.weight, project.exposure
        others = frame.drop(columns=filter(None, roles))
        entity = next(iter(find_entities(others, rows.y, rows.unit)), None)
        twins = (
            0.0
            if entity or rows.X.shape[1] == 1
            else twin_share(rows.take(split.is_train), rows.take(split.is_test))
        )
    keys["inputs"] = pd.Series(input_hashes(rows.X))
    keys |= {"entity": frame[entity.column]} if entity else {}
    shared = {key: _shared(values, split) for key, values in keys.items()}
    return Overlap(shared=shared, copies=copies, entity=entity, twins=twins)


def _shared(values: pd.Series, split: Split) -> int:
    codes = pd.factorize(values)[0]
    return int(np.isin(codes[split.is_test & (codes >= 0)], codes[split.is_train]).sum())


def _copies(same: np.ndarray, rows: Rows) -> Copies | None:
    repeats = pd.DataFrame({"same": same, "y": rows.y}).duplicated().to_numpy()
    is_copy = repeats & ~is_profile(same, rows.y)
    if not is_copy.any():
        return None
    return Copies(
        rows=is_copy.sum(),
        beyond_chance=are_copies(same, rows.y),
        mean=rows.mean(rows.y),
        mean_without=rows.mean(rows.y, ~is_copy),
    )


def find_entities(columns: pd.DataFrame, y: np.ndarray, unit: np.ndarray) -> list[Entity]:
    """Return the columns that tie together rows of different units, the likeliest key first."""
    chosen = np.random.default_rng(0).permutation(len(y))[:_MAX_SEARCH_ROWS]
    seen = len(chosen) / len(y)
    chosen = chosen[~pd.Series(unit[chosen]).duplicated().to_numpy()]
    sample = columns.iloc[chosen].select_dtypes(exclude="datetime")
    codes = np.array([pd.factorize(v)[0] for v in (*(v for _, v in sample.items()), y[chosen])])
    chance = np.array([np.square(np.bincount(c + 1) / len(c)).sum() for c in codes])
    found = []
    for position, name in enumerate(sample):
        if (pairs := _pairs(codes[position], seen)) is None:
            continue
        agreed = (codes[:, pairs[0]] == codes[:, pairs[1]]).mean(axis=1)
        can_tell = (1 - chance) * pairs.shape[1] >= _MIN_TO_TELL
        can_tell[position] = False
        kappa = np.where(can_tell, (agreed - chance) / np.maximum(1 - chance, 1e-9), 0)
        steady = sample.columns[kappa[:-1] >= _STEADY].tolist()
        describes = len(steady) >= max(2, can_tell[:-1].sum() / 2)
        if describes or (kappa[-1] >= _STEADY and _can_be_key(columns[name])):
            is_key, alike = _can_be_key(columns[name]), kappa[-1] >= _ALIKE
            found.append(Entity(column=name, is_key=is_key, steady=steady, outcomes_alike=alike))
    return sorted(found, key=lambda entity: (not entity.is_key, -len(entity.steady)))


def twin_share(train: Rows, test: Rows) -> float:
    """Estimate the share of test rows that have a near copy among the training rows.

    As in record linkage, a match weighs the more the rarer its value. Honest neighbours can match
    too, so the share is 0 unless the pairs' outcomes agree as well.
    """
    known = train.sample(min(_MAX_SEARCH_ROWS, _LINKED_CELLS // train.X.shape[1]))
    some = test.sample(_MAX_PAIRS)
    both, n = pd.concat([some.X, known.X]), len(some)
    codes = np.array([pd.factorize(v, use_na_sentinel=False)[0] for _, v in both.items()], np.int32)
    matched = np.zeros((n, len(known)), np.int16)
    for column in codes:
        matched += column[:n, None] == column[n:]
    nearest = matched.argmax(axis=1)
    agrees = codes[:, :n] == codes[:, n + nearest]
    rarity = -np.log([np.bincount(column)[column[:n]] / len(both) for column in codes])
    is_rare = (rarity * agrees).sum(axis=0) > np.log(len(known)) + _BEYOND_CHANCE
    has_twin = is_rare & (agrees.mean(axis=0) >= _MATCHED)
    differ = (known.y[nearest] != some.y)[has_twin].sum()
    by_chance = (known.y != some.y[has_twin, None]).mean(axis=1).sum()
    if by_chance < _MIN_TO_TELL or differ > (1 - _STEADY) * by_chance:
        return 0.0
    return float(has_twin.mean())


def _can_be_key(values: pd.Series) -> bool:
    """Tell text, and whole numbers that count up or have one length, from measurements."""
    if not pd.api.types.is_numeric_dtype(values):
        return True
    distinct = values.dropna().unique()
    low, high = distinct.min(), distinct.max()
    is_serial = high - low < 2 * len(distinct) or (low >= 10**5 and high < 10 * low)
    return bool(is_serial and not (distinct % 1).any())


def _pairs(codes: np.ndarray, seen: float) -> np.ndarray | None:
    """Pair rows with the same value, if the values are spread like a key's: shape (2, pairs)."""
    counts = np.bincount(codes + 1)[1:]
    if len(counts) < _MIN_KEY_VALUES or counts.max() > max(_COMMONEST * len(codes), 3):
        return None
    order = np.argsort(codes, kind="stable")
    ordered = codes[order]
    first = np.flatnonzero((ordered[1:] == ordered[:-1]) & (ordered[1:] >= 0))
    if len(first) < max(_MIN_PAIRS, _MIN_REPEATED * seen * len(codes)):
        return None
    first = np.random.default_rng(0).permutation(first)[:_MAX_PAIRS]
    return np.array([order[first], order[first + 1]])
