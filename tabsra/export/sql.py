"""A model as one SQL query on a table of raw columns."""

import json
import sqlite3
from collections.abc import Iterable, Mapping
from contextlib import closing
from typing import Any

import duckdb
import numpy as np
import pandas as pd
import sqlglot

from tabsra.core.database import engine
from tabsra.core.errors import InputError
from tabsra.core.secrets import reaching
from tabsra.export.columns import SqlColumn
from tabsra.export.expressions import Exact, Name, Term, dialect_named, literal, mapped, table_named
from tabsra.export.outputs import Words, outputs
from tabsra.export.steps import Steps
from tabsra.export.terms import Terms
from tabsra.export.traced import Traced
from tabsra.runtime.attention import FrozenAttention
from tabsra.scoring.judge import Judge
from tabsra.scoring.pieces import Lines

MAX_WEIGHTS = 200_000
#: These would copy each step's expressions into the next, and so multiply them.
_MATERIALIZED = ("postgres", "sqlite")
#: PostgreSQL would compile and optimise a network's every term before the first row.
_NO_JIT = "SET jit = off"
_PROBES = "tabsra_probes"


class SqlExport:
    """The file's text, and the means to run it."""

    def __init__(
        self,
        judge: Judge,
        about: Mapping[str, object],
        dialect: str,
        table: str,
        database: str = "",
    ) -> None:
        """`database` is the URL of a server on which to run it."""
        self.target, self._database = dialect_named(dialect), database
        if database and (kind := dialect_named(engine(database).name)) != self.target:
            raise InputError(f"--check-on names a {kind} server. Add --dialect {kind}.")
        source = table_named(table, self.target)
        _require_few_weights(judge)
        columns = [SqlColumn(pieces, self.target) for pieces in judge.pieces]

        def look_up(tables: list[Lines]) -> Traced:
            channels = [c.look_up(lines) for c, lines in zip(columns, tables, strict=True)]
            return Traced(terms, np.array(channels, object).T[..., None])

        terms, key = Terms(), judge.scorer.project.id
        results = {name: _term(column) for name, column in outputs(judge, look_up).items()}
        keys = (
            {key: Term("{}", Name(key), hint="id")}
            if key
            else {c.pieces.name: c.raw for c in columns}
        )
        keys = {f"{name}_input" if name.lower() in results else name: t for name, t in keys.items()}
        self._key, self._selects = key, Steps(keys | results, self.target).selects()
        notes = "".join(f"-- {name}: {json.dumps(value)}\n" for name, value in about.items())
        if self.target == "postgres" and isinstance(judge.model, FrozenAttention):
            notes += f"-- Run this first: {_NO_JIT}\n"
        self.content = f"{notes}WITH {self._query(source)}\n".encode()

    @property
    def engine(self) -> str:
        """What `run` runs it on."""
        if self._database:
            return f"a {engine(self._database).name} server"
        if self.target == "sqlite":
            return f"SQLite {sqlite3.sqlite_version}"
        return f"DuckDB {duckdb.__version__}" + ", after translation" * (self.target != "duckdb")

    def run(self, cases: pd.DataFrame) -> pd.DataFrame:
        """Return the results for these cases. They are part of the query, so nothing is created."""
        cases = cases.assign(**{self._key: range(len(cases))}) if self._key else cases
        dialect = self.target if self._database or self.target == "sqlite" else "duckdb"
        query = f"WITH {self._query(_PROBES)}"
        with reaching(f"the probes' results from {self.engine}", self._database):
            if dialect != self.target:
                (query,) = sqlglot.transpile(query, self.target, dialect)
            query = f"WITH {_values(cases, dialect)}, {query.removeprefix('WITH ')}"
            if self._database:
                with engine(self._database).connect() as server:
                    if dialect == "postgres":
                        server.exec_driver_sql(_NO_JIT)
                    found = server.execution_options(no_parameters=True).exec_driver_sql(query)
                    return pd.DataFrame(found.all(), columns=list(found.keys()))
            if dialect == "sqlite":
                with closing(sqlite3.connect(":memory:")) as memory:
                    return pd.read_sql(query, memory)
            with duckdb.connect(config={"enable_external_access": False}) as duck:
                return duck.execute(query).df()

    def _query(self, source: str) -> str:
        *steps, last = self._selects
        kept, parts = " MATERIALIZED" * (self.target in _MATERIALIZED), []
        for number, select in enumerate(steps, 1):
            parts.append(f"tabsra_{number} AS{kept} (\n{select}\nFROM {source}\n)")
            source = f"tabsra_{number}"
        return ",\n".join(parts) + f"\n{last}\nFROM {source}"


def _values(cases: pd.DataFrame, dialect: str) -> str:
    def written(values: Iterable[Any]) -> str:
        exact = (Exact(value) if isinstance(value, float) else value for value in values)
        return f"({', '.join(literal(value, dialect) for value in exact)})"

    rows = map(written, cases.astype(object).where(cases.notna(), None).to_numpy())
    return f"{_PROBES} {written(map(Name, cases))} AS (VALUES {', '.join(rows)})"


def _term(column: Any) -> Any:
    if not isinstance(column, Words):
        return Term("CAST({} AS DOUBLE)", column.array.item())
    if not isinstance(position := column.position.array.item(), Term):
        return column.texts[int(position)]
    return mapped(position, dict(enumerate(column.texts)), None) or Term("CAST({} AS TEXT)", None)


def _require_few_weights(judge: Judge) -> None:
    groups = judge.model.groups if isinstance(judge.model, FrozenAttention) else []
    weights = sum(layer.weight.size for group in groups for layer in group.layers)
    if weights > MAX_WEIGHTS:
        raise InputError(
            f"The model's networks have {weights:,} weights, and SQL is written for at most "
            f"{MAX_WEIGHTS:,}. Export it as .onnx, or set `model.form` to `switches`."
        )
