"""The order of rating grades, where their names show it."""

import re
from collections.abc import Iterable

from tabsra.data.reader import fold

_SIGNS = {"+": -1, "": 0, "-": 1}
_AGENCY = ("aaa", "aa", "a", "bbb", "baa", "bb", "ba", "b", "ccc", "caa", "cc", "ca", "c", "d")
_LEVELS = ("very low", "low", "medium", "moderate", "high", "very high")
_QUALITIES = ("excellent", "very good", "good", "fair", "poor", "very poor")
_PARTS = re.compile(r"([a-z]*?) ?(\d*)([a-z]?) ?([+-]?)")


def evident_order(grades: Iterable[str]) -> list[str] | None:
    """Sort grades such as A1 to G5, R1 to R12, AAA to D, or low to high, in either direction.

    Their outcomes never sort them: that would fit the grades anew.
    """
    names = {grade: fold(grade).replace("−", "-").replace("_", " ") for grade in grades}
    names = {
        g: re.sub(r"^(?:grade|rating|class|band|tier) | risk$", "", n) for g, n in names.items()
    }
    for words in (_LEVELS, _QUALITIES):
        if set(names.values()) <= set(words):
            return sorted(names, key=lambda grade: words.index(names[grade]))
    found = {grade: _PARTS.fullmatch(name) for grade, name in names.items()}
    parts = {grade: _split(*match.groups()) for grade, match in found.items() if match}
    letters = sorted({part[0] for part in parts.values()})
    if len(parts) < len(names):
        return None
    if set(letters) <= set(_AGENCY):
        letters.sort(key=_AGENCY.index)
    elif letters[1:] and not _follow_each_other(letters):
        return None
    return sorted(parts, key=lambda grade: (letters.index(parts[grade][0]), *parts[grade][1:]))


def _split(letters: str, digits: str, notch: str, sign: str) -> tuple[str, int, str, int]:
    if not digits:
        letters, notch = letters + notch, ""
    return letters, int(digits or 0), notch, _SIGNS[sign]


def _follow_each_other(letters: list[str]) -> bool:
    """Tell A to G from L, M and H, and from a U for "unrated"."""
    return "abcdefghijklmnopqrstuvwxyz".startswith("".join(letters)) and all(
        len(letter) == 1 for letter in letters
    )
