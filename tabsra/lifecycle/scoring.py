"""Scoring a batch of any size, a piece at a time."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from tabsra.decisions import DECLINE, REFER, Scorer
from tabsra.errors import InputError
from tabsra.files import replacing, sha256_of_file
from tabsra.lifecycle.cluster import dask_client
from tabsra.lifecycle.workspace import Workspace
from tabsra.progress import timed
from tabsra.project import Project
from tabsra.project.operations import Source
from tabsra.records import SMALLEST_GROUP, Record
from tabsra.sources.fetch import Fetched, fetch
from tabsra.table import Sheet, respell_columns
from tabsra.table.values import text
from tabsra.table.writing import require_writable_kind, write_pieces
from tabsra.words import count, listing

_MOST_CELLS = 1 << 21
_WORDS = pa.dictionary(pa.int32(), pa.string())
_MOST_FINDINGS = 5

#: Counts of rows, by what is amiss (`gaps`, `unreadable` or `unusual`) and by input.
Faults = Counter[tuple[str, str]]


class Scoring(Record):
    """What a scoring run did. It holds counts only."""

    version: int
    status: str
    out: Path
    rows: int
    declined: int
    #: Rows whose decision hangs on an input that is unexpectedly missing, or unreadable.
    referred: int
    #: Rows with an input that training never saw, or that could not be read.
    unusual: int
    #: What is amiss with whole inputs, in sentences.
    findings: list[str]


@dataclass
class _Job:
    """Scores pieces with one version, and counts what is amiss in them."""

    folder: Path
    project: Project
    version: int
    status: str
    contributions: bool
    faults: Faults = field(default_factory=Counter)

    def tables(self, files: Fetched) -> Iterator[pa.Table]:
        scorer = Scorer.load(self.folder, self.project)
        step = max(1, _MOST_CELLS // len(scorer.schema))
        for sheet in files.pieces():
            for start in range(0, len(sheet.cells) or 1, step):
                yield self._table(
                    scorer, Sheet(sheet.cells.iloc[start : start + step], sheet.decimal)
                )

    def to_file(self, files: Fetched, path: Path) -> Faults:
        """Score one partition on a worker."""
        job = replace(self, faults=Counter())
        write_pieces(job.tables(files), path, path.name)
        return job.faults

    def _table(self, scorer: Scorer, sheet: Sheet) -> pa.Table:
        decided, faults = score_sheet(scorer, sheet, self.contributions)
        self.faults.update(faults)
        columns = {
            name: pa.array(values, _WORDS if values.dtype == "category" else None)
            for name, values in decided.items()
        }
        same = pa.array(np.zeros(len(decided), np.int32))
        stamp = {
            "version": pa.array(np.full(len(decided), self.version)),
            "status": pa.DictionaryArray.from_arrays(same, [self.status]),
        }
        first, key = list(columns)[:6], scorer.model.project.id
        ids = respell_columns(sheet, [key]).cells.get(key) if key else None
        named = (
            {} if ids is None else {key if key not in {*columns, *stamp} else "id": pa.array(ids)}
        )
        return pa.table(named | {name: columns.pop(name) for name in first} | stamp | columns)


def read_inputs(scorer: Scorer, sheet: Sheet) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    """Return the model's inputs, and mark the cells that could not be read."""
    scorer.require_inputs(sheet)
    table, cells = scorer.read(sheet, {}), respell_columns(sheet, scorer.schema).cells
    X = scorer.inputs(table.frame)
    return X, {
        name: np.asarray(X[name].isna() & text(cells[name]).notna()) for name in table.unreadable
    }


def score_sheet(
    scorer: Scorer, sheet: Sheet, contributions: bool = False
) -> tuple[pd.DataFrame, Faults]:
    """Decide each row, and count what is amiss."""
    X, flags = read_inputs(scorer, sheet)
    decided = scorer.decide(X, contributions, flags)
    counts = {
        "gaps": (len(X) - X.count()).drop(scorer.model.estimator.screened_out_),
        "unreadable": {name: cells.sum() for name, cells in flags.items()},
        "unusual": decided["unusual_inputs"].value_counts(),
    }
    return decided, Counter(
        {(kind, name): int(n) for kind, found in counts.items() for name, n in found.items() if n}
    )


def score_file(
    space: Workspace,
    source: Source,
    out: Path,
    by: str,
    number: int | None = None,
    contributions: bool = False,
) -> Scoring:
    """Write one row per input row, and record the batch. `out` appears whole or not at all."""
    require_writable_kind(out.name)
    version = space.version(number)
    job = _Job(
        space.registry.checked(version),
        space.project,
        version.number,
        version.status,
        contributions,
    )
    tally: Counter[str] = Counter()
    with space.registry.staging() as scratch:
        with timed("Fetch the data"):
            files = fetch(source, Path(), scratch, space.project)
        space.refuse_to_overwrite(out, files.files)
        is_partitioned = space.project.dask and len(files.files) > 1
        tables = (
            _on_cluster(job, files, scratch, str(space.project.dask))
            if is_partitioned
            else job.tables(files)
        )
        with timed("Score"), replacing(out) as partial:
            write_pieces(_counted(tables, tally), partial, out.name)
            findings = _findings(job.faults, tally["rows"])
            counts = {key: tally[key] for key in ("rows", "declined", "referred", "unusual")}
            hashes = {"data_sha256": files.sha256, "out_sha256": sha256_of_file(partial)}
            space.registry.record(
                "scoring", version.number, by, status=version.status, **counts, **hashes
            )
    return Scoring(
        version=version.number,
        status=version.status,
        out=out.absolute(),
        findings=findings,
        **counts,
    )


def _counted(tables: Iterator[pa.Table], tally: Counter[str]) -> Iterator[pa.Table]:
    """Count rows as they pass, and number them if they have no id."""
    for table in tables:
        if table.column_names[0] == "score":
            table = table.add_column(
                0, "row", pa.array(tally["rows"] + np.arange(1, len(table) + 1))
            )
        tally["rows"] += len(table)
        decisions = table["decision"].to_pandas()
        tally["declined"] += int((decisions == DECLINE).sum())
        tally["referred"] += int((decisions == REFER).sum())
        tally["unusual"] += len(table) - table["unusual_inputs"].null_count
        yield table


def _findings(faults: Faults, rows: int) -> list[str]:
    """Name the inputs that are amiss, and refuse a column of numbers that holds many words."""
    said: dict[str, list[str]] = {"gaps": [], "unreadable": [], "unusual": []}
    for (kind, name), n in faults.most_common():
        if kind == "unreadable" and n > max(3, rows / 10):
            raise InputError(
                f"Column {name!r} should hold numbers, but {count(n, 'cell')} of {rows:,} do not. "
                "Nothing was scored."
            )
        if kind != "gaps" or n == rows >= SMALLEST_GROUP:
            said[kind].append(f"{name} ({count(n, 'row')})")
    leads = {
        "gaps": "No value in any row, so check the export",
        "unreadable": "Unreadable, and so taken as missing",
        "unusual": "Unlike anything in training",
    }
    return [
        f"{leads[kind]}: {listing(names, _MOST_FINDINGS)}." for kind, names in said.items() if names
    ]


def _on_cluster(job: _Job, files: Fetched, scratch: Path, address: str) -> Iterator[pa.Table]:
    """Score each file on a worker that shares the folders, and yield the results in order."""
    with dask_client(address) as client:
        paths = [scratch / f"scores-{i}.parquet" for i in range(len(files.files))]
        for path, future in zip(
            paths, client.map(job.to_file, files.each(), paths, pure=False), strict=True
        ):
            job.faults.update(future.result())
            with pyarrow.parquet.ParquetFile(path) as file:
                yield from map(file.read_row_group, range(file.num_row_groups))
            path.unlink()
