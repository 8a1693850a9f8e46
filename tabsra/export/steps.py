"""Expressions laid out as a chain of SELECTs, so that each is worked out once."""

from collections import Counter
from collections.abc import Iterable, Mapping
from graphlib import TopologicalSorter
from typing import Any

from tabsra.core.errors import InputError
from tabsra.export.expressions import Name, Term, literal, translated

#: PostgreSQL's limit, and the lowest of those that are tested.
MAX_COLUMNS = 1600
#: SQLite compares each constant with all before it, which takes minutes for a network. It does
#: not where the constant seems to depend on the row.
_SQLITE_CONSTANTS = 20_000


class Steps:
    """A term gets a column if it is used twice, or if it reads the user's table."""

    def __init__(self, results: Mapping[str, Any], dialect: str) -> None:
        self._results, self._dialect = results, dialect
        order, uses = _in_order([term for term in results.values() if isinstance(term, Term)])
        self._hides_constants = dialect == "sqlite" and len(order) > _SQLITE_CONSTANTS
        #: Each term's SQL and the columns that it reads; each column's name and first SELECT.
        self._texts, self._reads = dict[Term, str](), dict[Term, set[Term]]()
        self._names, self._step = dict[Term, str](), dict[Term, int]()
        for term in order:
            self._texts[term] = translated(term.text, dialect).format(*self._written(term.operands))
            self._reads[term] = reads = self._columns(term.operands)
            if uses[term] > 1 or isinstance(term.operands[0], Name):
                self._names[term] = f"{term.hint}_{len(self._names) + 1}"
                self._step[term] = max((self._step[column] + 1 for column in reads), default=0)

    def selects(self) -> list[str]:
        """Return each SELECT without its FROM: the table, and then the SELECT before."""
        steps = [list[str]() for _ in range(max(self._step.values()) + 1)]
        needed = dict.fromkeys(self._columns(self._results.values()), len(steps))
        for term, step in self._step.items():
            needed |= {column: max(needed.get(column, 0), step) for column in self._reads[term]}
        for term, name in self._names.items():
            steps[self._step[term]].append(f"{self._texts[term]} AS {name}")
            for later in steps[self._step[term] + 1 : needed[term]]:
                later.append(name)
        names = (literal(Name(name), self._dialect) for name in self._results)
        steps.append(list(map("{} AS {}".format, self._written(self._results.values()), names)))
        if (widest := max(map(len, steps))) > MAX_COLUMNS:
            raise InputError(
                f"In SQL this model needs {widest:,} columns at once, and the limit is "
                f"{MAX_COLUMNS:,}. Export it as .onnx, or lower `controls.max_inputs`."
            )
        return ["SELECT\n  " + ",\n  ".join(own) for own in steps]

    def _written(self, operands: Iterable[Any]) -> list[str]:
        column = next((self._names[o] for o in operands if o in self._names), None)

        def write(operand: Any) -> str:
            if isinstance(operand, Term):
                return self._names.get(operand) or self._texts[operand]
            text, is_hidden = literal(operand, self._dialect), self._hides_constants and column
            return f"IFNULL({text}, {column})" if is_hidden and isinstance(operand, float) else text

        return list(map(write, operands))

    def _columns(self, operands: Iterable[Any]) -> set[Term]:
        terms = (operand for operand in operands if isinstance(operand, Term))
        return set().union(
            *({term} if term in self._names else self._reads[term] for term in terms)
        )


def _in_order(terms: list[Term]) -> tuple[list[Term], Counter[Term]]:
    """Return all that the terms need, each after its operands, and how often each is used."""
    graph, uses, waiting = dict[Term, list[Term]](), Counter(terms), terms[::-1]
    while waiting:
        if (term := waiting.pop()) not in graph:
            graph[term] = [operand for operand in term.operands if isinstance(operand, Term)]
            uses.update(graph[term])
            waiting += graph[term][::-1]
    return list(TopologicalSorter(graph).static_order()), uses
