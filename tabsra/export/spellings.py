"""The ways to write a category that an export knows. Our reader says what each one means."""

import unicodedata
from collections.abc import Iterator

from tabsra.data.reader import fold
from tabsra.data.reader.values import MISSING_WORDS, TRUTHS
from tabsra.scoring.cells import CellReader
from tabsra.scoring.pieces import Pieces

_MAX_DIGITS = 8


def spellings(pieces: Pieces) -> dict[str, int]:
    """Map texts in lower case, with single spaces, to their pieces. Any other is a new category."""
    reader = CellReader(pieces.scorer)
    known = (variant for label in pieces.labels for variant in _variants(label))
    truths = (variant for word in (*TRUTHS, "0", "1") for variant in _variants(word))
    texts = list(dict.fromkeys([*MISSING_WORDS, *known, *truths]))
    found = (pieces.of_category(reader.category(pieces.name, text)) for text in texts)
    return {text: piece for text, piece in zip(texts, found, strict=True) if piece}


def _variants(label: str) -> Iterator[str]:
    yield from (lower := label.lower(), fold(label), unicodedata.normalize("NFD", lower))
    if label.removeprefix("-").isdecimal():
        bare = str(int(label))
        yield from (bare + ending for ending in ("", ".0", ".00", ",0", ",00"))
        yield from (bare.zfill(width) for width in range(_MAX_DIGITS + 1))
