"""Counts of faulty rows, which add up over a batch's pieces and are judged at its end."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from scipy.special import betainc

from tabsra.data.validation.faults import Fault, in_rows

#: The share of the policy's chance of a false alarm that the data rules may use.
_BUDGET = 0.1


@dataclass(frozen=True)
class Limit:
    """The share of rows that may have one fault."""

    family: str
    column: str | None
    #: The fault, in words that "in 30 rows" can follow.
    words: str
    share: float
    critical: bool
    #: False where the fault is one of whole columns, so that a count of rows would mislead.
    per_row: bool = True
    #: What follows the count.
    remark: str = ""


#: A limit, the rows that have its fault, and the rows that could have it.
Count = tuple[Limit, int, int]


@dataclass
class Tally:
    """Running counts of rows and faults."""

    rows: int = 0
    #: The sum over customers of their squared number of rows.
    squares: int = 0
    faulty: Counter[Limit] = field(default_factory=Counter)
    judged: Counter[Limit] = field(default_factory=Counter)
    not_run: set[str] = field(default_factory=set)
    not_applied: set[str] = field(default_factory=set)

    def add(self, limit: Limit, faulty: int, judged: int) -> None:
        """Note one piece's rows against a limit, which two rules may have in common."""
        self.faulty[limit], self.judged[limit] = int(faulty), int(judged)

    def update(self, other: "Tally") -> None:
        """Add another piece's counts."""
        self.rows += other.rows
        self.squares += other.squares
        self.faulty.update(other.faulty)
        self.judged.update(other.judged)
        self.not_run |= other.not_run
        self.not_applied |= other.not_applied

    def faults(self, significance: float) -> Iterator[Fault]:
        """Yield the limits that are passed by more than chance explains in a batch of this size.

        A customer's rows may all have a fault together, so they count as one.
        """
        level = _BUDGET * significance / max(1, len(self.judged))
        for limit, faulty in self.faulty.items():
            if faulty <= limit.share * self.judged[limit]:
                continue
            n = max(1, round(self.judged[limit] * self.rows / self.squares))
            # The binomial chance of so many of n. scipy.stats would take a second to import.
            cases = math.ceil(faulty * n / self.judged[limit] - 0.5) if limit.share else 1
            if cases and betainc(cases, max(1, n - cases + 1), limit.share) <= level:
                # A limit may pass over some rows, but the words must count them all.
                rows = max(n for other, n in self.faulty.items() if other.words == limit.words)
                found = limit.words + f" {in_rows(rows, self.rows)}" * limit.per_row + limit.remark
                family, column, critical = limit.family, limit.column, limit.critical
                yield Fault(family=family, column=column, critical=critical, found=found)
