"""The event that `init` proposes for a target, and whether it is bad or good for the case."""

import re
from typing import Any

import pandas as pd

from tabsra.core.errors import InputError, did_you_mean
from tabsra.core.formatting import percent
from tabsra.data.reader import fold, labels
from tabsra.data.reader.values import TRUTHS
from tabsra.data.roles import words_of
from tabsra.data.target import describe_values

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
    if target.dtype.kind == "f" and 2 < len(counts) <= _MAX_CLASSES:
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
    """Go by the event's own words or, for a yes or a no, by the target's name."""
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
