"""What `init` proposes from names and values: the event, the columns' roles and special codes."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from tabsra.config import Project
from tabsra.core.errors import InputError, did_you_mean
from tabsra.core.formatting import percent
from tabsra.core.records import MIN_REPORTED
from tabsra.data import roles
from tabsra.data.dataset import Dataset
from tabsra.data.overlap import find_entities
from tabsra.data.quantity_proposals import is_count
from tabsra.data.reader import fold, infer_kind, labels
from tabsra.data.reader.dates import dates
from tabsra.data.reader.values import TRUTHS, is_numeric, text
from tabsra.data.roles import words_of
from tabsra.data.rows import input_hashes
from tabsra.data.target import describe_values

_GROUP_NAME = re.compile(
    r"customer|cust\b|client|borrower|member|user|household|applicant"
    r"|^(?:loan|account|contract|policy)(?: seq\w*)? ?(?:id|no|nr|num\w*|key|ref\w*)?$"
)
_DECIDED = re.compile(r"appli|issue|origin|decision|request|start")
_COUNT = re.compile(
    r"^(?:(?:n|num|no|nr|number|count)(?: of)? ?)?(?:obs\w*|cases|rows|records)(?: count)?$"
    r"|^(?:n|count|cnt|freq|frequency)$"
)
_AFTERWARDS = re.compile(
    r"\b(?:recover\w*|repaid|collect(?:ion|ed)s?|charged? ?off|writ(?:e|ten) ?off|settle\w*"
    r"|foreclos\w*|reposses\w*|hardship|outstanding|out prncp|closed?|closure|payoff|loss(?:es)?"
    r"|(?:last|next|total|final) (?:pymnt|payment|paid|rec)|(?:interest|principal|amount) paid"
    r"|(?:loan|current|final) status|days past due|dpd|after)\b"
)
_SCORES = re.compile(
    r"\b(?:grade|pd|incumbent|champion)\b"
    r"|\b(?:old|current|existing|legacy|internal|model|vendor|application) (?:score|rating|prob\w*)"
)
_CUSTOMARY = (-1, -7, -8, -9, -99, -999, -9999, -99999, 999, 9999, 99999, 999999)
#: A scale has more values than this. Other codes lie so many times its range away from it.
_MIN_SCALE_VALUES, _FAR, _MAX_CODES = 10, 5, 5
_EVENTS = ("bad", "default", "charged off", "fraud", "churn", "1", "true", "yes", "y")
_GOOD = re.compile(
    r"approv|accept|grant|(?:\b|re)pa(?:id|y)(?: ?(?:back|off|in full|on time))?(?: flag)?$|good"
    r"|creditworth|\bsolvent|\bperforming|retain|surviv|\bcured?\b"
)
_BAD = re.compile(
    r"bad|default|charged? ?off|writ\w+ ?off|fraud|churn|exit|attrit|delinq|arrear|\blate\b|overdue"
    r"|dpd|unpaid|bankrupt|insolven|risk|loss|claim|reject|declin|deni|fail|spam"
)
_NEGATION = re.compile(r"\b(?:not?|non|never|low|un|dis) ?(?:fully |yet )?$")
_MAX_CLASSES, _MAX_VALUES = 5, 100
#: Adverse events are seldom commoner than this.
_USUAL_SHARE = 0.6


def propose_roles(
    table: pd.DataFrame, project: Project, dropped: Collection[str] = ()
) -> dict[str, Any]:
    """Propose the keys of a project file that give columns a role, but for those `dropped`."""
    target, scores = project.target, [keys.column for keys in project.score_columns]
    frame = table.drop(
        columns=[target, *dropped, *scores, *filter(None, [project.exposure, project.weight])]
    )
    frame = frame.assign(**{n: dates(v, None) for n, v in frame.items() if _holds_months(v)})
    protected = [name for name in frame if roles.seems_protected(name)]
    unfit = [n for n, values in frame.items() if n not in protected and roles.why_unfit(values)]
    ids = [name for name in unfit if roles.seems_id(frame[name])]
    unique = [n for n in ids if frame[n].count() == frame[n].nunique() > 0.99 * len(frame)]
    times = [name for name in unfit if frame[name].dtype.kind == "M" and _can_split(frame[name])]
    counted = _count(frame.drop(columns=unfit), table[target])
    repeated = [name for name in ids if name not in unique]
    chosen = {
        "id": max(unique, key=roles.named_like_id, default=None),
        "group": None if counted else _group(frame.drop(columns=unique), table[target], repeated),
        "time": min(times, key=lambda name: _lateness(frame[name]), default=None),
        "count": counted,
    }
    inputs = frame.drop(columns=[*unfit, *filter(None, chosen.values())])
    special = dict(project.special)
    for name, values in inputs.join(table[scores]).select_dtypes("number").items():
        known = special.get(name, [])
        special[name] = [*known, *number_codes(values, known)]
    proposals = chosen | {
        "drop": [*dropped, *(name for name in unfit if name not in chosen.values())],
        "protected": protected,
        "special": {name: codes for name, codes in special.items() if codes},
    }
    return {key: value for key, value in proposals.items() if value}


def after_decision(frame: pd.DataFrame, data: Dataset) -> dict[str, str]:
    """Point out inputs whose name, and dates whose values, say that they follow the decision."""
    found = {n: "its name suggests it" for n in data.schema if _AFTERWARDS.search(words_of(n))}
    if time := data.project.time:
        for name, values in frame.select_dtypes("datetime").items():
            if (later := (values > frame[time])[values.notna()].mean()) > 0.5:
                found[name] = f"it is later than {time} in {percent(later, 0)} of its rows"
    return found


def named_like_scores(name: str) -> bool:
    """Say whether a name suggests the output of the lender's own model."""
    return bool(_SCORES.search(words_of(name)))


def _holds_months(values: pd.Series) -> bool:
    """Tell months that are written as 202203."""
    if not pd.api.types.is_numeric_dtype(values) or not 190_001 <= values.min() <= 209_912:
        return False
    months = values.dropna().unique()
    are_months = months.max() <= 209_912 and np.isin(months % 100, range(1, 13)).all()
    return len(months) > 2 and bool(are_months)


def _count(frame: pd.DataFrame, target: pd.Series) -> str | None:
    """Find a column that is named like a number of cases, in a table whose rows are cells."""
    for name, values in frame.select_dtypes("number").items():
        if _COUNT.search(words_of(name)) and ((values >= 0) & (values % 1 == 0)).all():
            others = frame.drop(columns=name)
            is_cell = not others.assign(**{str(target.name): target}).duplicated().any()
            if is_cell and len(others.columns) and others.duplicated().any():
                return str(name)
    return None


def _group(frame: pd.DataFrame, target: pd.Series, repeated: list[str]) -> str | None:
    """Take a repeated id that is named after a customer or loan, or else what acts like one."""
    named = [name for name in repeated if _GROUP_NAME.search(words_of(name))]
    if named:
        return min(named, key=lambda name: frame[name].nunique())
    if frame.columns.empty:
        return None
    found = find_entities(frame, target.to_numpy(), input_hashes(frame))
    return next((entity.column for entity in found if entity.is_key), None)


def _can_split(time: pd.Series) -> bool:
    """Say whether dates can split the rows: they vary, and few are placeholders like 9999-12-31."""
    return bool((time.dt.year < 2200).mean() >= 0.95 and time.nunique() > 2)


def _lateness(time: pd.Series) -> tuple[bool, pd.Timestamp]:
    """Prefer the decision's date. Later ones, such as a last payment's, follow the outcome."""
    return not _DECIDED.search(words_of(str(time.name))), time.median()


def letter_codes(cells: pd.Series) -> list[str]:
    """Find SAS's and Stata's `.N`, and one or two letters that recur, among numbers."""
    if is_numeric(cells) or cells.dtype.kind == "M":
        return []
    counts = text(cells).value_counts()
    is_letters = counts.index.str.fullmatch(r"\.?[A-Za-z]{1,2}")
    letters, others = counts[is_letters], counts.index[~is_letters].to_series(name=cells.name)
    if letters.empty or len(others) <= _MIN_SCALE_VALUES or infer_kind(others) != "number":
        return []
    codes = letters.index[(letters >= MIN_REPORTED) | letters.index.str.startswith(".")]
    return sorted(set(codes.str.lstrip(".").str.upper()))


def number_codes(values: pd.Series, known: Collection[float] = ()) -> list[float]:
    """Find customary codes that lie apart from all other values, and any that lie very far."""
    counts = values[np.isfinite(values) & ~values.isin(known)].value_counts().sort_index()
    far = _far_off(counts) + [-code for code in _far_off(counts[::-1].rename(np.negative))]
    others = counts.index.difference([*_CUSTOMARY, *far])
    customary = [
        code
        for code in _CUSTOMARY
        if counts.get(code, 0) >= MIN_REPORTED
        and len(others) > (_MIN_SCALE_VALUES if code == -1 else 1)
        and (others.min() >= 0 if code < 0 else code > 2 * others.max())
    ]
    return list(dict.fromkeys([*customary, *far]))


def _far_off(counts: pd.Series) -> list[float]:
    """Return the highest values, if each is common and they lie far above all the others."""
    x = counts.index.to_numpy()
    for n in range(min(_MAX_CODES, len(x) - _MIN_SCALE_VALUES - 1), 0, -1):
        is_far = x[-n] - x[-n - 1] > _FAR * (x[-n - 1] - x[0])
        if is_far and counts.iloc[-n:].min() >= MIN_REPORTED:
            return list(x[-n:].tolist())
    return []


def propose_event(target: pd.Series, given: dict[str, Any], regression: bool) -> dict[str, Any]:
    """Propose `positive` and `event`, where they are not `given`."""
    positive = given.get("positive")
    if not positive and (regression or target.nunique() > _MAX_VALUES):
        return {"event": given.get("event", "adverse")}
    counts = labels(target).value_counts()
    values = counts.index.map(fold)
    for value in given.get("negative", ()):
        if fold(value) not in values:
            raise InputError(
                f"--negative is {value!r}, but the target {target.name!r} has "
                f"{describe_values(target)}.{did_you_mean(value, counts.index[:_MAX_CLASSES])}"
            )
    counts = counts[~values.isin([fold(value) for value in given.get("ignore", ())])]
    if not (positive := positive or _customary(target, counts)):
        return {"event": given.get("event", "adverse")}
    share = counts[counts.index.map(fold).isin(list(map(fold, positive)))].sum() / counts.sum()
    event = given.get("event") or _side(str(target.name), positive[0], share)
    return {"event": event, "positive": positive}


def _customary(target: pd.Series, counts: pd.Series) -> list[str]:
    """Choose the event of a two-valued target: a customary word, or else the rarer value."""
    if target.dtype.kind == "f" and 2 < len(counts) <= _MAX_CLASSES and not is_count(target):
        raise InputError(
            f"The target {target.name!r} has {describe_values(labels(target))}. If these are "
            "classes, name the event with --positive and the others with --negative or "
            "--ignore; if they are quantities, say --regression."
        )
    if len(counts) != 2:
        return []
    spelled = {fold(value): value for value in counts.index}
    customary = (spelled[word] for word in _EVENTS if word in spelled and "2" not in spelled)
    return [next(customary, counts.index[-1])]


def _side(target: str, positive: str, share: float) -> str:
    """Infer whether the event is adverse, from its value or, for yes and no, the target's name."""
    truth = {**TRUTHS, "1": 1, "0": 0}.get(fold(positive))
    words = words_of(positive if truth is None else target)
    good, bad = _GOOD.search(words), _BAD.search(words)
    if not (good and bad) and (found := good or bad):
        is_turned = bool(_NEGATION.search(words[: found.start()])) != (truth == 0)
        return "favourable" if bool(good) != is_turned else "adverse"
    if share > _USUAL_SHARE:
        raise InputError(
            f"The target {target!r} is {positive!r} in {percent(share, 0)} of the rows, which is "
            "much for an adverse event. Is that bad or good for the case? Say --event adverse or "
            "--event favourable: it turns every decision around."
        )
    return "adverse"
