"""One decision at a time, from a dict, by tables that are made once."""

import math
from bisect import bisect_right
from collections.abc import Mapping
from itertools import accumulate
from typing import Any

import numpy as np

from tabsra.data import Value
from tabsra.scoring.cells import CellReader
from tabsra.scoring.judge import Judge, Scored
from tabsra.scoring.pieces import DOUBT
from tabsra.scoring.reasons import MAX_REASONS
from tabsra.scoring.scorer import APPROVE, DECLINE, REFER, Scorer

#: For each place among the reasons, the keys of its text, its input and its code.
REASON_KEYS = [
    (f"reason_{i}", f"reason_input_{i}", f"reason_code_{i}") for i in range(1, MAX_REASONS + 1)
]


class Decider:
    """A version of a model, ready to decide single cases. Threads may share it.

    Attributes
    ----------
    version : int
    status : str
        The version's standing when it was loaded, such as "approved".
    inputs : list of str
        The keys that a case must have.
    """

    def __init__(self, scorer: Scorer, version: int, status: str) -> None:
        self.scorer, self.version, self.status = scorer, version, status
        self._judge, self._reader = Judge(scorer), CellReader(scorer)
        self._pieces, project = self._judge.pieces, scorer.project
        self.inputs, self._objective = self._judge.model.names, project.objective
        self._needed = {*self.inputs, *filter(None, [project.id, project.exposure])}
        # The pieces of all inputs are numbered in one sequence.
        self._starts = list(accumulate((len(p.values) for p in self._pieces), initial=0))
        lines = [p.lines for p in self._pieces] or [
            (np.zeros(1), np.zeros((3, 1)), np.zeros((3, 1)))
        ]
        origin, value, slope = (np.concatenate(part, -1) for part in zip(*lines, strict=True))
        self._origin, self._value, self._slope = origin.tolist(), value.T.copy(), slope.T.copy()
        self._unusual = {
            i for i, odd in enumerate(u for p in self._pieces for u in p.unusual) if odd
        }
        self._doubtful = set(np.flatnonzero(value[DOUBT]).tolist())
        self._phrases = [
            [words for p in self._pieces for words in p.phrases(against_best)]
            for against_best in ((False, True) if scorer.reference else ())
        ]
        self._plan = [
            (p.name, p.edges, start, p)
            for p, start in zip(self._pieces, self._starts, strict=False)
        ]
        texts, inputs, codes = zip(*REASON_KEYS, strict=True)
        fields = [
            "score",
            "decision",
            *texts,
            "version",
            "status",
            "unusual_inputs",
            *inputs,
            *codes,
        ]
        self._empty = dict.fromkeys(fields) | {"version": version, "status": status}
        self._id_key = project.id if project.id not in self._empty else "id"

    def decide(self, case: Mapping[str, Any], contributions: bool = False) -> dict[str, Any]:
        """Return the row that `tabsra score` would write for a case, with None for an empty cell.

        Parameters
        ----------
        case : dict
            Raw values by the inputs' names, with None for a missing one. Other keys are ignored.
        contributions : bool, default=False
            Add the intercept and each input's contribution.

        Raises
        ------
        InputError
            If the case lacks the key of an input in use.
        """
        if not (isinstance(case, dict) and case.keys() >= self._needed):
            case = self._reader.respelled(case)
        project, (pieces, offsets, values) = self.scorer.project, self._locate(case)
        index = np.array(pieces, np.intp)
        channels = self._slope.take(index, 0) * np.array(offsets)[:, None]
        channels += self._value.take(index, 0)
        scored = self._judge.score(channels.T[..., None])
        total = scored.total.item()
        row = (
            {self._id_key: case[project.id]} | self._empty
            if project.id in case
            else self._empty.copy()
        )
        row["score"] = score = float(self._objective.inverse_link(total))
        if self.scorer.cutoff:
            row["decision"] = decision = self._decision(scored, total, pieces)
            if decision == DECLINE and pieces:
                self._add_reasons(row, scored, pieces, values)
        if not self._unusual.isdisjoint(pieces):
            odd = (name for name, i in zip(self.inputs, pieces, strict=True) if i in self._unusual)
            row["unusual_inputs"] = "; ".join(odd)
        if project.points:
            row["points"] = project.points.of(self._judge.sign * total)
        if name := project.exposure:
            exposure = self._reader.number(name, case.get(name))
            is_usable = exposure is not None and 0 <= exposure < math.inf
            row["expected_total"] = score * exposure if is_usable else None  # type: ignore[operator]
        if contributions:
            parts = dict(zip(self.inputs, scored.contributions[:, 0].tolist(), strict=True))
            row["intercept"] = self._judge.model.intercept
            row |= {f"contribution_{name}": parts.get(name, 0.0) for name in self.scorer.schema}
        return row

    def _locate(self, case: Mapping[str, Any]) -> tuple[list[int], list[float], list[Value]]:
        """Return each input's piece, how far past that piece's origin it lies, and its value."""
        pieces, offsets, values, origin = [], [], [], self._origin
        for name, edges, start, own in self._plan:
            value, offset = case[name], 0.0
            if not edges:
                value = self._reader.category(name, value)
                piece = start + own.of_category(value)
            else:
                if type(value) not in (float, int) or not edges[0] < value < edges[-1]:
                    value = self._reader.number(name, value)
                if value is None or not edges[0] <= value < edges[-1]:
                    piece = start + _off_scale(value, own.missing)
                else:
                    piece = start + bisect_right(edges, value)
                    offset = value - origin[piece]
            pieces.append(piece)
            offsets.append(offset)
            values.append(value)
        return pieces, offsets, values

    def _decision(self, scored: Scored, total: Any, pieces: list[int]) -> str:
        declined = self._judge.declines(total)
        if not self._doubtful.isdisjoint(pieces) and self._judge.refers(scored, declined)[0]:
            return REFER
        return DECLINE if declined else APPROVE

    def _add_reasons(
        self, row: dict[str, Any], scored: Scored, pieces: list[int], values: list[Value]
    ) -> None:
        weight, against_best = self._judge.reasons(scored)
        weights, phrases = weight.ravel().tolist(), self._phrases[against_best.item()]
        ranked = sorted(
            filter(weights.__getitem__, range(len(weights))), key=weights.__getitem__, reverse=True
        )
        for (text, name, code), j in zip(REASON_KEYS, ranked, strict=False):
            phrase, quotes = phrases[pieces[j]]
            if quotes:
                value = values[j]
                phrase = self._pieces[j].book.phrase(
                    float(value) if isinstance(value, int) else value, 0
                )
            row[text], row[name], row[code] = phrase.text, self.inputs[j], phrase.code or None


def _off_scale(value: float | None, missing: int) -> int:
    """Return the piece of a number that is unreadable, missing, or as good as infinite."""
    if value is None:
        return missing + 1
    return missing if math.isnan(value) else (missing - 1) * (value > 0)
