"""Files that store a type with each column: Parquet, and those of SAS, Stata and SPSS."""

import io
from collections.abc import Iterator

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from tabsra.core.errors import InputError
from tabsra.data.reader.layout import column_names
from tabsra.data.reader.sheet import File, Hints, Sheet, frame_of
from tabsra.data.reader.values import OPAQUE, cell_text

#: pyreadstat's reader for each suffix, and whether the format has missing values such as `.N`.
STATISTICAL = {"dta": True, "sas7bdat": True, "xpt": False, "sav": False, "zsav": False}
_PIECE_CELLS = 1 << 21


def parquet_pieces(path: File, hints: Hints) -> Iterator[Sheet]:
    """Read a Parquet file. In nanoseconds, Spark's 9999-12-31 would wrap around to 1816."""
    with path.open("rb") as content:
        file = pyarrow.parquet.ParquetFile(
            content, pre_buffer=False, buffer_size=1 << 20, coerce_int96_timestamp_unit="us"
        )
        names, last = column_names(file.schema_arrow.names), 0
        batches = file.iter_batches(_PIECE_CELLS // max(1, len(names)))
        for batch in batches if file.metadata.num_rows else [file.read()]:
            numbers = range(last + 1, (last := last + len(batch)) + 1)
            cells = frame_of(pa.table(list(map(_plain, batch.columns)), names), numbers)
            yield Sheet(
                cells.loc[:, ~cells.columns.str.match("__index_level_")], hints.decimal or "."
            )


def _plain(column: pa.Array) -> pa.Array:
    """Write decimals out, as a float cannot hold them all. Mark what is no single value."""
    kind = column.type
    if pa.types.is_decimal(kind):
        written = pc.replace_substring_regex(column.cast(pa.string()), r"^(0)E.*|\.0+$", r"\1")
        written = pc.replace_substring_regex(written, r"(\.\d*[1-9])0+$", r"\1")
        return pc.replace_substring_regex(written, r"\.\d{3}$", r"\00")  # 1.234 could be 1234
    if str(kind) == "extension<arrow.uuid>":
        return pa.array([value and str(value) for value in column.to_pylist()], pa.string())
    if pa.types.is_nested(kind) or "binary" in str(kind):
        return pc.if_else(column.is_valid(), OPAQUE, None)
    return column


def statistical_sheet(content: bytes, suffix: str, hints: Hints) -> Sheet:
    """Read the stored values, not their labels. Missing values that have a letter keep it."""
    import pyreadstat

    read = getattr(pyreadstat, "read_" + {"xpt": "xport", "zsav": "sav"}.get(suffix, suffix))
    letters = {"user_missing": True} if STATISTICAL[suffix] else {}
    try:
        cells, about = read(io.BytesIO(content), dates_as_pandas_datetime=True, **letters)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, OverflowError) as error:
        raise InputError(f"it is no readable .{suffix} file ({error})") from error
    for name in about.missing_user_values:
        cells[name] = cells[name].map(
            lambda cell: f".{cell}" if isinstance(cell, str) else cell_text(cell)
        )
    numbers = pd.RangeIndex(1, len(cells) + 1)
    return Sheet(
        cells.set_axis(column_names(cells), axis=1).set_axis(numbers), hints.decimal or "."
    )
