"""The largest input that is accepted, well above what a bank's model is built on."""

from tabsra.core.errors import InputError

COLUMNS = 5_000
#: For a table that is held in memory. Scoring streams, and has no such limit.
CELLS = 500_000_000
BYTES = 8_000_000_000
WORKBOOK_CELLS, WORKBOOK_BYTES = 50_000_000, 2_000_000_000
CATEGORIES = 200_000
#: The cases that the rows of a table with a `count` may stand for.
COUNTED_CASES = 5_000_000
LINE_BYTES = 1 << 20
#: Real tables shrink some tenfold. A file that grows more than this is a trap or a fault.
EXPANSION, SMALL_BYTES = 300, 50_000_000


def require(amount: int, limit: int, what: str) -> None:
    """Refuse an amount of `what` that is past its limit."""
    if amount > limit:
        raise InputError(f"it has more than the limit of {limit:,} {what}")


def require_unpacked(size: int, packed_size: int) -> None:
    """Refuse a compressed file that grows too much."""
    most = max(SMALL_BYTES, EXPANSION * packed_size)
    require(size, most, "bytes, unpacked, for a file of its size")


def require_room(name: str, size: int, cells: int) -> None:
    """Refuse a table that is too large to be held whole."""
    if size > BYTES or cells > CELLS:
        raise InputError(
            f"Cannot hold {name} in memory: it has more than the limit of {BYTES:,} bytes or "
            f"{CELLS:,} cells. Use a sample of it."
        )
