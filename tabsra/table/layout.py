"""Where the table lies in a file: its separator, and its header below any title."""

import csv
from collections import Counter
from collections.abc import Sequence

from tabsra.errors import InputError
from tabsra.table.values import fold
from tabsra.words import listing

Row = Sequence[str]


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


def find_header(rows: Sequence[Row]) -> int:
    """Return the position of the header among the first rows of a table."""
    filled = [i for i, row in enumerate(rows) if _filled(row)]
    if not filled:
        raise InputError("it is empty")
    width = max(_filled(rows[i]) for i in filled[:50])
    header, *body = [i for i in filled if _filled(rows[i]) > width / 2] or filled
    numeric = _numeric_positions([rows[i] for i in body])
    if _is_data(rows[header], [rows[i] for i in body], numeric):
        raise InputError("it has no header row. Add a first line with the columns' names")
    # Codes or group names above the real names: the last row of distinct words is the header.
    for i in body[:2]:
        if len(numeric) > 1 and _holds_names(rows[i], numeric):
            header = i
    return header


def column_names(header: Row) -> list[str]:
    """Return the header's names, and refuse two that are the same."""
    names = [" ".join(cell.split()) or f"Unnamed: {i}" for i, cell in enumerate(header)]
    counts = Counter(map(fold, names))
    if twins := dict.fromkeys(name for name in names if counts[fold(name)] > 1):
        raise InputError(
            f"more than one column is named {listing(map(repr, twins))}. Rename or remove one"
        )
    return names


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


def _holds_names(row: Row, numeric: Sequence[int]) -> bool:
    distinct = len(set(row)) == len(row)
    return distinct and all(i < len(row) and any(map(str.isalpha, row[i])) for i in numeric)


def _is_data(row: Row, body: Sequence[Row], numeric: Sequence[int]) -> bool:
    """Tell a first row of data from a header that has names such as 2024 or 0, 1, 2."""
    if not numeric or not all(i < len(row) and _is_number(row[i]) for i in numeric):
        return False
    words = [i for i, cell in enumerate(row) if cell.strip() and i not in numeric]
    if not words:
        return len(set(row)) < len(row) or not all(cell.strip().isdigit() for cell in row)
    return any(row[i] == other[i] for other in body for i in words if i < len(other))
