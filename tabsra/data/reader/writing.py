"""Tables written a piece at a time, as CSV or Parquet."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import fsspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from tabsra.core.errors import InputError

_PARQUET = {".parquet", ".pq"}
#: What a spreadsheet would run. A plain negative number is left alone.
_FORMULA = r"^(\s*(?:[=+@]|-(?:.*[^\d.]|$))|[\t\r])"


def require_writable_kind(name: str) -> None:
    """Refuse a file name that asks for another format."""
    unpacked = Path(name).stem if fsspec.utils.infer_compression(name) else name
    if Path(name.lower()).suffix not in _PARQUET and not unpacked.lower().endswith(".csv"):
        raise InputError(f"The output must be a .csv or a .parquet file, not {name!r}.")


def write_pieces(pieces: Iterable[pa.Table], path: Path, name: str) -> None:
    """Write to `path`, in the format that the file's final `name` asks for."""
    remaining = iter(pieces)
    first = next(remaining)
    alike = (_like(piece, first.schema) for piece in chain([first], remaining))
    if Path(name.lower()).suffix in _PARQUET:
        repeated = [field.name for field in first.schema if pa.types.is_dictionary(field.type)]
        with pyarrow.parquet.ParquetWriter(path, first.schema, use_dictionary=repeated) as writer:
            for piece in alike:
                writer.write_table(piece)
        return
    compression = fsspec.utils.infer_compression(name)
    with fsspec.filesystem("file").open(str(path), "wb", compression=compression) as file:
        for position, piece in enumerate(alike):
            options = pyarrow.csv.WriteOptions(include_header=position == 0)
            pyarrow.csv.write_csv(_as_text(piece), file, options)


def _like(piece: pa.Table, schema: pa.Schema) -> pa.Table:
    try:
        return piece.cast(schema)
    except ValueError:  # whose message may quote an id
        raise InputError(
            "The files' ids are not all of one kind, or some files have none."
        ) from None


def _as_text(table: pa.Table) -> pa.Table:
    """Put an apostrophe before each cell and header that a spreadsheet would take for a formula."""
    columns = [_inert(column.combine_chunks()) for column in table.columns]
    return pa.table(columns, _inert(pa.array(table.column_names)).to_pylist())


def _inert(values: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(values.type):
        return _inert(values.dictionary).take(values.indices)
    if pa.types.is_string(values.type) or pa.types.is_large_string(values.type):
        return pc.replace_substring_regex(values, _FORMULA, r"'\1")
    return values
