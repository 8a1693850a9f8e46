"""The service's logged cases, as monitoring and `explain` read them."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import pyarrow as pa

from tabsra.config import Project
from tabsra.core.errors import InputError
from tabsra.core.files import sha256_of
from tabsra.data.reader import Sheet, label
from tabsra.data.reader.sheet import frame_of
from tabsra.data.sources import column_of
from tabsra.registry.decisions import DECISION_ID, LoggedDecision
from tabsra.registry.events import Monitored
from tabsra.registry.history import History
from tabsra.workflows.batches import Arrival
from tabsra.workflows.workspace import Workspace

MAX_BATCH_ROWS = 100_000


def new_batches(space: Workspace, history: History, number: int) -> Iterator[Arrival]:
    """Yield what a version has decided since its last report. A few cases wait for more."""
    project = space.settings(history.version(number).card)
    reports = (entry.event for entry in history.of(Monitored) if entry.version == number)
    through = max((report.logged_through for report in reports), default=0)
    while decisions := _next_batch(space, through, number):
        through, first, last = decisions[-1].number, decisions[0].at, decisions[-1].at
        # A case that was sent again counts once, as it was sent last.
        cases = list({_id_of(d, project) or (i,): d for i, d in enumerate(decisions)}.values())
        if len(cases) < project.policy.min_batch_rows and len(decisions) < MAX_BATCH_ROWS:
            return
        name = (
            f"Decisions of {_minute(first)} to {_minute(last).removeprefix(first[:10]).strip()} UTC"
        )
        sha256 = sha256_of([decision.answer[DECISION_ID] for decision in cases])
        yield Arrival(name, sha256, sheet_of(cases, project), number, logged_through=through)


def find_decision(space: Workspace, id: str) -> tuple[LoggedDecision, int]:
    """Return the decision with this id, or else the last on the case with it, and their count."""
    log = space.registry.decisions
    if not log.path.exists():
        raise InputError("The service has logged no decision. Name the table that holds the case.")
    near = [
        d for d in log.mentioning(id) if id in (d.answer[DECISION_ID], _id_of(d, space.project))
    ]
    if not (found := [d for d in near if d.answer[DECISION_ID] == id] or near):
        fields = " or ".join(filter(None, [space.project.id, DECISION_ID]))
        raise InputError(f"No decision in the service's log has that {fields}.")
    return found[-1], len(found)


def sheet_of(decisions: Sequence[LoggedDecision], project: Project) -> Sheet:
    """Lay cases out as a table. One that came without a date has that of its decision."""
    cases = [{project.time: d.at[:10]} | d.case if project.time else d.case for d in decisions]
    names = dict.fromkeys(name for case in cases for name in case)
    table = pa.table({name: column_of([case.get(name) for case in cases]) for name in names})
    return Sheet(frame_of(table, range(1, len(cases) + 1)), file="The logged case")


def _next_batch(space: Workspace, after: int, version: int) -> list[LoggedDecision]:
    decisions: list[LoggedDecision] = []
    for _, request in groupby(space.registry.decisions.after(after, version), lambda d: d.number):
        decisions += request
        if len(decisions) >= MAX_BATCH_ROWS:
            break
    return decisions


def _id_of(decision: LoggedDecision, project: Project) -> str:
    id = decision.case.get(project.id or "")
    return "" if id is None else id.strip() if isinstance(id, str) else label(id)


def _minute(at: str) -> str:
    return f"{at[:10]} {at[11:16]}"
