"""The facts behind a case sheet. Unlike all other evidence, they are about one person."""

from typing import Literal

from tabsra.core.records import Record
from tabsra.report.evidence import Document
from tabsra.scoring.cases import Case
from tabsra.scoring.cutoff import Cutoff


class Change(Record):
    """One input's value now, and the value that is suggested."""

    label: str
    now: str
    then: str


class CaseSheet(Document):
    """One case's decision, its reasons, and what would reverse it."""

    kind: Literal["case"] = "case"
    status: str
    id: str
    case: Case
    cutoff: Cutoff | None
    #: Inputs whose values training never saw.
    unusual: str
    changes: list[Change]
    score_after_changes: float | None
