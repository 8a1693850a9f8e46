"""What `init` proposes for a table's columns, from their names and their structure."""

import re
from typing import Any

import numpy as np
import pandas as pd

from tabsra.dataset import roles
from tabsra.dataset.codes import number_codes
from tabsra.dataset.entities import find_entities
from tabsra.dataset.prepare import Dataset
from tabsra.dataset.units import input_hashes
from tabsra.project import Project
from tabsra.table.dates import dates
from tabsra.words import percent

_HOLDER = re.compile(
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


def propose_roles(table: pd.DataFrame, project: Project) -> dict[str, Any]:
    """Propose the keys of a project file that give columns a role."""
    target = project.target
    frame = table.drop(columns=target)
    frame = frame.assign(**{n: dates(v, None) for n, v in frame.items() if _holds_months(v)})
    protected = [name for name in frame if roles.seems_protected(name)]
    unfit = [n for n, values in frame.items() if n not in protected and roles.why_unfit(values)]
    ids = [name for name in unfit if roles.seems_id(frame[name])]
    unique = [
        name for name in ids if frame[name].count() == frame[name].nunique() > 0.99 * len(frame)
    ]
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
    for name, values in inputs.select_dtypes("number").items():
        known = special.get(name, [])
        special[name] = [*known, *number_codes(values, known)]
    proposals = chosen | {
        "drop": [name for name in unfit if name not in chosen.values()],
        "protected": protected,
        "special": {name: codes for name, codes in special.items() if codes},
    }
    return {key: value for key, value in proposals.items() if value}


def after_decision(frame: pd.DataFrame, data: Dataset) -> dict[str, str]:
    """Point out inputs whose name, and dates whose values, say that they follow the decision."""
    found = {
        name: "its name suggests it"
        for name in data.schema
        if _AFTERWARDS.search(roles.words_of(name))
    }
    if time := data.project.time:
        for name, values in frame.select_dtypes("datetime").items():
            if (later := (values > frame[time])[values.notna()].mean()) > 0.5:
                found[name] = f"it is later than {time} in {percent(later, 0)} of its rows"
    return found


def _holds_months(values: pd.Series) -> bool:
    """Tell months that are written as 202203."""
    if not pd.api.types.is_numeric_dtype(values) or not 190_001 <= values.min() <= 209_912:
        return False
    months = values.dropna().unique()
    return len(months) > 2 and bool(
        months.max() <= 209_912 and np.isin(months % 100, range(1, 13)).all()
    )


def _count(frame: pd.DataFrame, target: pd.Series) -> str | None:
    """Find a column that is named like a number of cases, in a table whose rows are cells."""
    for name, values in frame.select_dtypes("number").items():
        if _COUNT.search(roles.words_of(name)) and ((values >= 0) & (values % 1 == 0)).all():
            others = frame.drop(columns=name)
            is_cell = not others.assign(**{str(target.name): target}).duplicated().any()
            if is_cell and len(others.columns) and others.duplicated().any():
                return str(name)
    return None


def _group(frame: pd.DataFrame, target: pd.Series, repeated: list[str]) -> str | None:
    """Take a repeated id that is named after a customer or loan, or else what acts like one."""
    named = [name for name in repeated if _HOLDER.search(roles.words_of(name))]
    if named:
        return min(named, key=lambda name: frame[name].nunique())
    if frame.columns.empty:
        return None
    found = find_entities(frame, target.to_numpy(), input_hashes(frame))
    return next((entity.column for entity in found if entity.is_key), None)


def _can_split(time: pd.Series) -> bool:
    """A warehouse's 9999-12-31 is no day on which anything was decided."""
    return bool((time.dt.year < 2200).mean() >= 0.95 and time.nunique() > 2)


def _lateness(time: pd.Series) -> tuple[bool, pd.Timestamp]:
    """Prefer the decision's date. Later ones, such as a last payment's, follow the outcome."""
    return not _DECIDED.search(roles.words_of(str(time.name))), time.median()
