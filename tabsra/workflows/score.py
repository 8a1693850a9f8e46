"""Scoring a batch of any size, a piece at a time, unless it is broken."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from tabsra.config import Project
from tabsra.config.operations import Source
from tabsra.core.checks import Check, findings, verdict_of
from tabsra.core.files import replacing, sha256_of_file
from tabsra.core.formatting import count, counts, listing
from tabsra.core.stages import timed
from tabsra.data.reader import Sheet, respell_columns
from tabsra.data.reader.writing import require_writable_kind, write_pieces
from tabsra.data.sources import Fetched, fetch
from tabsra.monitoring.rules import BatchRules
from tabsra.monitoring.tolerance import Tally
from tabsra.registry.events import BatchScored, ScoringCounts
from tabsra.registry.history import Version
from tabsra.scoring.scorer import DECLINE, REFER
from tabsra.workflows.cluster import dask_client
from tabsra.workflows.workspace import Workspace, read_scorer

_MAX_CELLS = 1 << 21
_WORDS = pa.dictionary(pa.int32(), pa.string())
_MAX_NAMED = 5


class Scoring(ScoringCounts):
    """What a scoring run did, and where the scores are, unless the batch was refused."""

    version: int
    out: Path | None = None

    def headline(self) -> str:
        """Sum the run up in a line."""
        rows, version = count(self.rows, "row"), f"version {self.version} ({self.status})"
        if self.out is None:
            return f"The batch of {rows} is broken, by the rules of {version}. Nothing was written."
        return (
            f"Scored {rows} with {version}{', though the batch is broken' * self.forced}: "
            f"{self.declined:,} declined, {self.referred:,} referred, {self.unusual:,} flagged "
            "for unusual inputs."
        )

    def remarks(self) -> list[str]:
        """Name the skipped lines and the findings, and say what to do or where the scores are."""
        skipped = counts(self.skipped)
        mend = "Mend the export or, if the batch is right as it is, score it with --force."
        last = f"Scores: {self.out}" if self.out else mend
        return [*[f"Skipped {skipped}."] * bool(skipped), *self.findings, last]


@dataclass
class _Seen:
    """Running counts over the pieces of a batch."""

    faults: Tally = field(default_factory=Tally)
    decisions: Counter[str] = field(default_factory=Counter)
    #: Rows by the inputs in which they are unusual.
    unusual: Counter[str] = field(default_factory=Counter)
    skipped: Counter[str] = field(default_factory=Counter)

    def update(self, other: "_Seen") -> None:
        for name, counted in vars(other).items():
            getattr(self, name).update(counted)


@dataclass
class _Job:
    """Scores pieces with one version."""

    folder: Path
    settings: Project
    current: Project
    version: Version
    contributions: bool
    seen: _Seen = field(default_factory=_Seen)

    def rules(self) -> BatchRules:
        return BatchRules.load(read_scorer(self.folder, self.settings, self.current), self.folder)

    def tables(self, rules: BatchRules, files: Fetched) -> Iterator[pa.Table]:
        step = max(1, _MAX_CELLS // len(rules.scorer.schema))
        for sheet in files.pieces():
            self.seen.skipped.update(sheet.skipped)
            for start in range(0, len(sheet.cells) or 1, step):
                yield self._table(rules, replace(sheet, cells=sheet.cells[start : start + step]))

    def to_file(self, files: Fetched, path: Path) -> _Seen:
        """Score one partition on a worker."""
        job = replace(self, seen=_Seen())
        write_pieces(job.tables(job.rules(), files), path, path.name)
        return job.seen

    def _table(self, rules: BatchRules, sheet: Sheet) -> pa.Table:
        scorer = rules.scorer
        table, X, unreadable = scorer.read_inputs(sheet, rules.kinds)
        decided = scorer.decide(X, self.contributions, unreadable, scorer.exposure(table.frame))
        self.seen.faults.update(rules.count(table, X))
        self.seen.decisions.update(decided["decision"].value_counts().to_dict())
        self.seen.unusual.update(decided["unusual_inputs"].value_counts().to_dict())
        columns = {
            name: pa.array(values, _WORDS if values.dtype == "category" else None)
            for name, values in decided.items()
        }
        same = pa.array(np.zeros(len(decided), np.int32))
        stamp = {
            "version": pa.array(np.full(len(decided), self.version.number)),
            "status": pa.DictionaryArray.from_arrays(same, [self.version.status]),
        }
        first, key = list(columns)[:6], scorer.project.id
        ids = respell_columns(sheet, [key]).cells.get(key) if key else None
        if ids is None:
            named = {"row": pa.array(sheet.cells.index, pa.int64())}
        else:
            named = {str(key) if key not in {"row", *columns, *stamp} else "id": pa.array(ids)}
        return pa.table(named | {name: columns.pop(name) for name in first} | stamp | columns)


class _BrokenError(Exception):
    """Raised for a broken batch, so that its partial output is discarded."""


def score_file(
    space: Workspace,
    source: Source,
    out: Path,
    by: str,
    number: int | None = None,
    contributions: bool = False,
    force: bool = False,
) -> Scoring:
    """Write one row per input row, and record the batch. `out` appears whole or not at all."""
    require_writable_kind(out.name)
    version = space.version(number)
    folder, settings = space.checked(version), space.settings(version.card)
    job = _Job(folder, settings, space.project, version, contributions)
    with space.registry.staging() as scratch:
        with timed("Fetch the data"):
            files = fetch(source, Path(), scratch, space.project)
        space.require_own(out, files.files)
        rules, dask = job.rules(), space.project.dask if len(files.files) > 1 else None
        tables = _on_cluster(job, files, scratch, dask) if dask else job.tables(rules, files)
        with suppress(_BrokenError), timed("Score"), replacing(out) as partial:
            write_pieces(tables, partial, out.name)
            done = _summary(job, rules.judge(job.seen.faults).checks(), out, force)
            written = done.out and sha256_of_file(partial)
            space.require_own(out, ())  # a long run gives others time to write there
            event = BatchScored(**dict(done), data_sha256=files.sha256, out_sha256=written)
            space.registry.record(event, version.number, by)
            if done.out is None:
                raise _BrokenError
    if done.out is None and version.status == "approved":
        space.alert(version.number, by, f"the scoring of {files.name}", done.findings)
    return done


def _summary(job: _Job, checks: list[Check], out: Path, force: bool) -> Scoring:
    seen, verdict = job.seen, verdict_of(checks)
    remarked = [*findings(checks), *(check for check in checks if check.note)]
    found = Scoring(
        version=job.version.number,
        status=job.version.status,
        verdict=verdict,
        rows=seen.faults.rows,
        skipped=seen.skipped,
        findings=[check.line() for check in remarked]
        + ["No data. The batch has a header and no rows."] * (not seen.faults.rows),
    )
    if verdict == "fail" and not force:
        return found
    by_input: Counter[str] = Counter()
    for names, rows in (+seen.unusual).items():
        by_input.update(dict.fromkeys(names.split("; "), rows))
    unusual = [f"{name} ({count(rows, 'row')})" for name, rows in by_input.most_common()]
    remark = [f"Unlike anything in training: {listing(unusual, _MAX_NAMED)}."] * bool(unusual)
    return Scoring(
        **found.model_dump(exclude_unset=True) | {"findings": found.findings + remark},
        out=out.absolute(),
        forced=verdict == "fail",
        declined=seen.decisions[DECLINE],
        referred=seen.decisions[REFER],
        unusual=seen.unusual.total(),
    )


def _on_cluster(job: _Job, files: Fetched, scratch: Path, address: str) -> Iterator[pa.Table]:
    """Score each file on a worker that shares the folders, and yield the results in order."""
    with dask_client(address) as client:
        paths, last = [scratch / f"scores-{i}.parquet" for i in range(len(files.files))], 0
        futures = client.map(job.to_file, files.each(), paths, pure=False)
        for path, future in zip(paths, futures, strict=True):
            job.seen.update(future.result())
            with pyarrow.parquet.ParquetFile(path) as file:
                before = last
                for table in map(file.read_row_group, range(file.num_row_groups)):
                    if "row" in table.column_names and len(table):  # each file's start from 1
                        table = table.set_column(0, "row", pc.add(table["row"], before))
                        last = table["row"][-1].as_py()
                    yield table
            path.unlink()
