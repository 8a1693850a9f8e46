"""One decision at a time, from a dict, by tables that are made once."""

import math
from collections.abc import Mapping
from itertools import compress
from typing import Any

from tabsra.scoring.cells import CellReader
from tabsra.scoring.judge import Judge, Scored
from tabsra.scoring.locator import Located, Locator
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
        self._judge, self._reader, project = Judge(scorer), CellReader(scorer), scorer.project
        self._locate, self._objective = Locator(self._judge.pieces, self._reader), project.objective
        self.inputs = self._judge.model.names
        self._named = {*self.inputs, *filter(None, [project.id, project.exposure])}
        self._phrases = [
            [words for pieces in self._judge.pieces for words in pieces.phrases(against_best)]
            for against_best in ((False, True) if scorer.reference else ())
        ]
        texts, inputs, codes = zip(*REASON_KEYS, strict=True)
        #: The fields that every answer has, and that which repeats the case's id.
        self.fields = ["score", "decision", *texts, "version", "status", "unusual_inputs"]
        self.fields += [*inputs, *codes]
        self.id_field = project.id if project.id and project.id not in self.fields else "id"
        self._empty = dict.fromkeys(self.fields) | {"version": version, "status": status}

    def __reduce__(self) -> tuple[Any, ...]:
        """Travel to another process without the tables, which it makes anew."""
        return type(self), (self.scorer, self.version, self.status)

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
        if not (isinstance(case, dict) and case.keys() >= self._named):
            case = self._reader.respelled(case)
        project, located = self.scorer.project, self._locate(case)
        scored = self._judge.score(located.channels)
        total = scored.total.item()
        row: dict[str, Any] = (
            {self.id_field: case[key]} if (key := project.id) and key in case else {}
        )
        row |= self._empty
        row["score"] = float(self._objective.inverse_link(total))
        if self.scorer.cutoff:
            row["decision"] = decision = self._decision(located, scored, total)
            if decision == DECLINE and self.inputs:
                self._add_reasons(row, located, scored)
        if not (unusual := self._locate.unusual).isdisjoint(located.pieces):
            row["unusual_inputs"] = "; ".join(
                compress(self.inputs, map(unusual.__contains__, located.pieces))
            )
        if project.points:
            row["points"] = project.points.of(self._judge.sign * total)
        if name := project.exposure:
            exposure = self._reader.number(name, case.get(name))
            is_usable = exposure is not None and 0 <= exposure < math.inf
            row["expected_total"] = row["score"] * exposure if is_usable else None
        if contributions:
            parts = dict(zip(self.inputs, scored.contributions[:, 0].tolist(), strict=True))
            row["intercept"] = self._judge.model.intercept
            row |= {f"contribution_{name}": parts.get(name, 0.0) for name in self.scorer.schema}
        return row

    def _decision(self, located: Located, scored: Scored, total: Any) -> str:
        declined = self._judge.declines(total)
        is_whole = self._locate.doubtful.isdisjoint(located.pieces)
        if not is_whole and self._judge.refers(scored, declined)[0]:
            return REFER
        return DECLINE if declined else APPROVE

    def _add_reasons(self, row: dict[str, Any], located: Located, scored: Scored) -> None:
        weight, against_best = self._judge.reasons(scored)
        weights, phrases = weight.ravel().tolist(), self._phrases[against_best.item()]
        ranked = sorted(
            compress(range(len(weights)), weights), key=weights.__getitem__, reverse=True
        )
        for (text, name, code), j in zip(REASON_KEYS, ranked, strict=False):
            phrase, quotes = phrases[located.pieces[j]]
            if quotes:
                value = located.values[j]
                value = value if isinstance(value, str) else float(value)
                phrase = self._judge.pieces[j].book.phrase(value, 0)
            row[text], row[name], row[code] = phrase.text, self.inputs[j], phrase.code or None
