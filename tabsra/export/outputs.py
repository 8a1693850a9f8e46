"""What an export gives for each case, whatever its language."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tabsra.scoring.decider import REASON_KEYS
from tabsra.scoring.judge import Judge, Scored
from tabsra.scoring.pieces import Lines, Pieces
from tabsra.scoring.scorer import DECISIONS, REFER

#: Looks each input up in its lines, and gives a traced array of (channels, inputs, cases).
LookUp = Callable[[list[Lines]], Any]


class Words(NamedTuple):
    """A column of text: each case's position in `texts`, where None is an empty cell."""

    position: Any
    texts: Sequence[str | None]


def outputs(judge: Judge, look_up: LookUp) -> dict[str, Any]:
    """Trace the columns of the scores. Each is a `Words`, or a traced array of numbers."""
    scorer, project = judge.scorer, judge.scorer.project
    scored = judge.score(look_up([pieces.lines for pieces in judge.pieces]))
    columns: dict[str, Any] = {"score": project.objective.inverse_link(scored.total)}
    if scorer.cutoff:
        declined = judge.declines(scored.total)
        referred = judge.refers(scored, declined)
        position = np.where(
            referred, float(DECISIONS.index(REFER)), np.where(declined, np.ones(1), 0.0)
        )
        columns["decision"] = Words(position, DECISIONS)
        if scorer.glass_box.scorecard:
            columns |= _reasons(judge, scored, position == 1, look_up)
    if project.points:
        columns["points"] = project.points.of(judge.sign * scored.total)
    columns["intercept"] = 0 * scored.total + judge.model.intercept
    names = enumerate(judge.model.names)
    return columns | {f"contribution_{name}": scored.contributions[j] for j, name in names}


def _reasons(judge: Judge, scored: Scored, declined: Any, look_up: LookUp) -> dict[str, Words]:
    found: dict[tuple[str | None, ...], int] = {(None, None, None): 0}
    numbers = look_up([_numbered_phrases(pieces, found) for pieces in judge.pieces])
    weight, against_best = judge.reasons(scored)
    weight, numbers = (
        np.where(declined, weight, 0.0),
        np.where(against_best, numbers[1], numbers[0]),
    )
    places, columns = np.arange(len(judge.pieces), dtype=float)[:, None], {}
    for keys in REASON_KEYS:
        is_gravest = (weight == weight.max(0)) & (weight > 0)
        is_next = places == np.where(is_gravest, places, float(len(places))).min(0)
        number, weight = np.where(is_next, numbers, 0.0).sum(0), np.where(is_next, 0.0, weight)
        for key, texts in zip(keys, zip(*found, strict=True), strict=True):
            columns[key] = Words(number, texts)
    return {key: columns[key] for keys in zip(*REASON_KEYS, strict=True) for key in keys}


def _numbered_phrases(pieces: Pieces, found: dict[tuple[str | None, ...], int]) -> Lines:
    """Number each piece's text, input and code. Words that would quote the value leave it out."""
    numbers: list[list[int]] = [[], []]
    for against_best, row in zip((False, True), numbers, strict=True):
        for value, (phrase, quotes) in zip(
            pieces.values, pieces.phrases(against_best), strict=True
        ):
            text = phrase.text.removesuffix(f": {pieces.book.show(value)}" if quotes else "")
            row.append(found.setdefault((text, pieces.name, phrase.code or None), len(found)))
    return Lines(pieces.lines.origin, np.array(numbers, float), np.zeros(np.shape(numbers)))
