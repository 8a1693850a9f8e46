"""SQL expressions, and how a dialect writes them. Users' text is only ever a quoted operand."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

import sqlglot
from sqlglot import ErrorLevel, exp
from sqlglot.dialects import DIALECT_MODULE_NAMES
from sqlglot.errors import SqlglotError

from tabsra.core.errors import InputError, did_you_mean


class Term:
    """An expression in DuckDB's dialect, with a `{}` for each operand. `hint` names its column."""

    __slots__ = ("hint", "operands", "text")

    def __init__(self, text: str, *operands: Any, hint: str = "t") -> None:
        self.text, self.operands, self.hint = text, operands, hint


class Name(str):
    """An operand that names a column of the user's table."""


class Exact(float):
    """An operand that keeps all its digits."""


def case(branches: Iterable[tuple[Term, Any]], otherwise: Any, hint: str = "t") -> Any:
    """Return the result of the first condition that holds."""
    flat = [part for branch in branches for part in branch]
    text = "CASE" + "\n    WHEN {} THEN {}" * (len(flat) // 2) + "\n    ELSE {} END"
    return Term(text, *flat, otherwise, hint=hint) if flat else otherwise


def mapped(subject: Term, results: Mapping[Any, Any], otherwise: Any, hint: str = "t") -> Any:
    """Look the subject up among the keys of `results`."""
    keys = defaultdict(list)
    for key, result in results.items():
        if result != otherwise:
            keys[result].append(key)
    tests = (
        Term(f"{{}} IN ({', '.join(['{}'] * len(own))})", subject, *own) for own in keys.values()
    )
    return case(zip(tests, keys, strict=True), otherwise, hint)


def dialect_named(name: str) -> str:
    """Return sqlglot's name for a dialect."""
    name = name.strip().lower().replace("postgresql", "postgres")
    if name not in DIALECT_MODULE_NAMES:
        hint = did_you_mean(name, DIALECT_MODULE_NAMES) or " Try duckdb, postgres or sqlite."
        raise InputError(f"--dialect {name!r} is none that sqlglot knows.{hint}")
    return name


def literal(value: Any, dialect: str) -> str:
    """Write a constant. With an exponent, a number is a float and not a decimal."""
    if isinstance(value, float):
        written = repr(float(value if isinstance(value, Exact) else f"{value:.12g}"))
        return written if "e" in written else f"{written.removesuffix('.0')}e0"
    if isinstance(value, Name):
        return exp.to_identifier(str(value), quoted=True).sql(dialect)
    return exp.convert(value).sql(dialect)


@cache
def translated(text: str, dialect: str) -> str:
    """Return a term's text in another dialect. Only calls of functions differ."""
    if not re.search(r"[A-Z]\(", text):
        return text
    try:
        tree = sqlglot.parse_one(
            text.format(*map("_{}_".format, range(text.count("{}")))), read="duckdb"
        )
        return re.sub(
            r"\b_(\d+)_\b", r"{\1}", tree.sql(dialect, unsupported_level=ErrorLevel.RAISE)
        )
    except SqlglotError as error:
        raise InputError(
            f"The model cannot be written in the dialect {dialect}: {error}"
        ) from error


def table_named(name: str, dialect: str) -> str:
    """Refuse all but a table's name, such as `risk.cases`."""
    try:
        parts = sqlglot.parse_one(name, into=exp.Table, read=dialect).parts
    except SqlglotError:
        parts = []
    names = [
        part.sql(dialect, comments=False) for part in parts if isinstance(part, exp.Identifier)
    ]
    if not names or ".".join(names) != name:
        raise InputError(f"--table {name!r} is no table's name. Quote its parts as {dialect} does.")
    return name
