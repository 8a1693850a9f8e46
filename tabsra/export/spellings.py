"""The ways to write a category that an export knows. Our reader says what each one means."""

import unicodedata
from collections.abc import Iterator

from tabsra.data.reader import fold
from tabsra.data.reader.values import MISSING_WORDS, TRUTHS
from tabsra.scoring.cells import CellReader
from tabsra.scoring.pieces import Pieces

_MAX_DIGITS = 8


def spellings(pieces: Pieces) -> dict[str, int]:
    """Map texts to their pieces. A cell matches one in any letter case and spacing, or is new."""
    reader = CellReader(pieces.scorer)
    known = (variant for label in pieces.labels for variant in _variants(label))
    truths = (variant for word in (*TRUTHS, "0", "1") for variant in _variants(word))
    texts = list(dict.fromkeys([*MISSING_WORDS, *known, *truths]))
    found = (pieces.of_category(reader.category(pieces.name, text)) for text in texts)
    return {text: piece for text, piece in zip(texts, found, strict=True) if piece}


def _variants(label: str) -> Iterator[str]:
    yield from (lower := label.lower(), fold(label), unicodedata.normalize("NFD", lower))
    if not label.isascii():  # a pattern does not match İ or ß to the two letters of its other case
        yield from (label, label.upper())
    if label.removeprefix("-").isdecimal():
        bare = str(int(label))
        yield from (own + end for own in (label, bare) for end in ("", ".0", ".00", ",0", ",00"))
        yield from (bare.zfill(width) for width in range(_MAX_DIGITS + 1))
