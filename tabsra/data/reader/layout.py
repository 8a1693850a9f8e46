"""Where the table lies in a file: its separator, and its header below any title."""

import csv
import re
from collections import Counter
from collections.abc import Sequence

import pandas as pd

from tabsra.core.errors import InputError
from tabsra.data.reader import limits
from tabsra.data.reader.values import fold, text

Row = Sequence[str]
HEAD_ROWS = 200
UNNAMED = "Unnamed: "


def find_separator(lines: Sequence[str]) -> str:
    """Return the separator that cuts the most lines into the same number of cells.

    `csv.Sniffer` is not used because a title or a decimal comma misleads it.
    """
    fits = {separator: _fit(lines, separator) for separator in ",;\t|"}
    best = max(fits, key=fits.__getitem__)
    filled = sum(bool(line.strip()) for line in lines)
    if fits[best] == (0, 0) and _fit(lines, " ")[0] == filled > 1:
        return " "
    return best


def find_header(rows: Sequence[Row], given: Row) -> tuple[list[str], int]:
    """Return the columns' names, and how many rows stand above the data.

    The `given` names apply unless the file has them as a header of its own.
    """
    filled = [i for i, row in enumerate(rows) if _filled(row)]
    if not filled:
        raise InputError("it is empty")
    known = set(map(fold, given))
    if given and not any(2 * len(known & set(map(fold, rows[i]))) > len(known) for i in filled):
        return column_names(given), 0
    width = max(_filled(rows[i]) for i in filled[:50])
    header = next(i for i in filled if _filled(rows[i]) > width / 2)
    below = [i for i in filled if i > header]
    body = [rows[i] for i in below]
    numeric = _numeric_positions(body)
    if _is_data(rows[header], body, numeric):
        raise InputError(
            f"it has no header row. Name its {len(rows[header])} columns with `header: [a, b, ...]`"
            " in the project file (for `init`, --header a,b,...)"
        )
    if body and _holds_codes(rows[header], width) and _holds_names(body[0], body[1:], width):
        header = below[0]
    return column_names(rows[header]), header + 1


def column_names(header: Row) -> list[str]:
    """Return the header's names."""
    limits.require(len(header), limits.COLUMNS, "columns")
    return [" ".join(cell.split()) or f"{UNNAMED}{i}" for i, cell in enumerate(header)]


def _fit(lines: Sequence[str], separator: str) -> tuple[int, int]:
    """Count the lines that have the commonest width above one, and give that width."""
    widths = Counter(len(row) for row in csv.reader(lines, delimiter=separator) if len(row) > 1)
    return max(((n, width) for width, n in widths.items()), default=(0, 0))


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _is_number(cell: str) -> bool:
    return cell.strip().lstrip("+-").replace(",", "").replace(".", "").isdigit()


def _numeric_positions(body: Sequence[Row]) -> list[int]:
    columns = enumerate(zip(*body[-20:], strict=False))
    return [i for i, cells in columns if 2 * sum(map(_is_number, cells)) > len(cells)]


def _holds_codes(row: Row, width: int) -> bool:
    """Tell X1, X2, ... or the titles of groups of columns from the columns' names."""
    distinct = {cell.strip() for cell in row} - {""}
    return len(distinct) < width or len(set(map(_shape, distinct))) <= width / 2


def _holds_names(row: Row, body: Sequence[Row], width: int) -> bool:
    """Tell different words, above columns of numbers, from a first case with stray words."""
    cells = _cells(row, numeric := _numeric_positions(body))
    is_words = len(cells) > 1 and not cells.str.contains(r"^\W*\d").any()
    return is_words and _filled(list(set(row))) == width and not _recurs(row, body, numeric)


def _is_data(row: Row, body: Sequence[Row], numeric: Sequence[int]) -> bool:
    """Tell a first row of data from a header that has names such as 2024 or 0, 1, 2."""
    cells = _cells(row, numeric)
    if cells.empty or not cells.map(_is_number).all():
        return False
    if _filled(row) <= len(numeric):
        return len(set(row)) < len(row) or not all(cell.strip().isdigit() for cell in row)
    return _recurs(row, body, numeric) or (len(cells) > 1 and not cells.str.isdigit().all())


def _cells(row: Row, positions: Sequence[int]) -> pd.Series:
    return text(pd.Series([row[i] for i in positions if i < len(row)], dtype=object)).dropna()


def _recurs(row: Row, body: Sequence[Row], numeric: Sequence[int]) -> bool:
    """Say whether a word of the row stands again further down, as categories and ids do."""
    words = {i: _shape(cell) for i, cell in enumerate(row) if cell.strip() and i not in numeric}
    return any(
        words.get(i) == _shape(cell) for other in body for i, cell in enumerate(other) if i in words
    )


def _shape(cell: str) -> str:
    return re.sub(r"\d+", "0", cell)
