"""The SQL that reads a raw column, and looks its value up."""

import re
from itertools import groupby
from typing import Any

import numpy as np

from tabsra.data.reader.values import MISSING_WORDS, NO_NUMBER
from tabsra.export.expressions import Exact, Name, Term, case, mapped
from tabsra.export.spellings import spellings
from tabsra.scoring.cells import PLAIN_NUMBER
from tabsra.scoring.pieces import Lines, Pieces

#: A tab, two line ends and a no-break space; then runs of up to eight spaces.
_SPACES = ("CHR(9)", "CHR(10)", "CHR(13)", "CHR(160)", *["'  '"] * 3)


class SqlColumn:
    """One input: `raw` as the table has it, and `value` as a number or in one spelling."""

    def __init__(self, pieces: Pieces, dialect: str) -> None:
        self.pieces = pieces
        self.hint = "_".join(re.findall("[a-z][a-z0-9]*", pieces.name.lower()))[:30] or "input"
        self.raw = Term("{}", Name(pieces.name), hint=self.hint)
        self.value = self._number(dialect) if pieces.column.is_number else self._category()

    def look_up(self, lines: Lines) -> list[Any]:
        """Return each channel as a CASE, or as the constant that it is."""
        if self.pieces.column.is_number:
            both = zip(lines.value.tolist(), lines.slope.tolist(), strict=True)
            return [self._curve(lines.origin.tolist(), value, slope) for value, slope in both]
        return [
            mapped(self.value, dict(zip(self._names[1:], known, strict=True)), new, self.hint)
            for new, *known in lines.value.tolist()
        ]

    def _number(self, dialect: str) -> Term:
        raw, words, hint = self.raw, self.pieces.scorer.words(self.pieces.name), self.hint
        text = Term("LOWER(TRIM(CAST({} AS TEXT)))", raw, hint=hint)
        number = Term("CAST({} AS DOUBLE)", raw, hint=hint)
        if dialect == "sqlite":  # which would cast any text to 0, and can fail only in a function
            is_number = Term("TYPEOF({}) <> 'text' OR CAST({} AS DOUBLE) = {}", raw, raw, raw)
            why = f" {self.pieces.name} holds text that is no number"
            number = case(
                [(is_number, number)], Term("JSON_SET('0', {} || SUBSTR({}, 1, 0), 0)", why, raw)
            )
        elif words:  # not every database casts a boolean to a number
            number = Term("CAST({} AS DOUBLE)", text)
        else:
            return number
        exact = {word: Exact(x) for word, x in words.items()}
        return mapped(text, dict.fromkeys([*MISSING_WORDS, *NO_NUMBER]) | exact, number, hint)

    def _category(self) -> Term:
        known, text = spellings(self.pieces), Term("COALESCE(CAST({} AS TEXT), '')", self.raw)
        # Not every database has lower case beyond ASCII.
        letters = {letter for own in known for letter in own + own.upper() if not letter.isascii()}
        for letter in sorted(letter for letter in letters if letter != letter.casefold()):
            text = Term("REPLACE({}, {}, {})", text, letter, letter.casefold())
        for space in _SPACES:
            text = Term(f"REPLACE({{}}, {space}, ' ')", text)
        key, names = Term("LOWER(TRIM({}))", text, hint=self.hint), self._names
        canonical = {own.casefold(): names[piece] for own, piece in known.items()}
        # A column of decimals pads a code with zeros, as in 2.0000.
        bare = Term(
            "CASE WHEN {} LIKE '%.%0' THEN RTRIM(RTRIM({}, '0'), '.') END", key, key, hint=self.hint
        )
        numbers = {own: name for own, name in canonical.items() if PLAIN_NUMBER.fullmatch(own)}
        others = {own: name for own, name in canonical.items() if own != name or "." in own}
        return mapped(key, others, mapped(bare, numbers, key), self.hint)

    @property
    def _names(self) -> list[str]:
        """Each piece's one spelling. That of a missing value is empty."""
        return ["", *(label.casefold() for label in self.pieces.labels), ""]

    def _curve(self, origin: list[float], value: list[float], slope: list[float]) -> Any:
        x, edges, missing = self.value, self.pieces.edges, self.pieces.missing
        lines = [(v, s, Exact(o)) if s else v for o, v, s in zip(origin, value, slope, strict=True)]
        *lasts, _ = (list(same)[-1] for _, same in groupby(range(missing), lines.__getitem__))
        branches = [(_below(x, edges[last]), _line(x, lines[last])) for last in lasts]
        if not branches and lines[missing] == lines[0]:
            return lines[0]
        return case(
            [(Term("{} IS NULL", x), lines[missing]), *branches], lines[missing - 1], self.hint
        )


def _line(x: Term, line: Any) -> Any:
    return line if isinstance(line, float) else Term("{} + {} * ({} - {})", *line[:2], x, line[2])


def _below(x: Term, edge: float) -> Term:
    """Write "below the number after 5" as "at most 5"."""
    before = float(np.nextafter(edge, -np.inf))
    if edge and len(repr(before)) < len(repr(edge)):
        return Term("{} <= {}", x, Exact(before))
    return Term("{} < {}", x, Exact(edge))
