"""The commands that read and change the record: `versions`, `verify` and the decisions."""

from collections.abc import Iterator
from datetime import UTC, datetime, time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tabsra.cli.console import FAILED_VERDICT, AsJson, ProjectFile, finish, showing_progress
from tabsra.core.errors import InputError
from tabsra.core.formatting import count, number

if TYPE_CHECKING:
    from tabsra.registry import Decision, Entry, Version
    from tabsra.workflows.workspace import Workspace

Number = Annotated[int, typer.Argument(metavar="N", help="The version.")]
Decider = Annotated[str, typer.Option(help="Who decides.")]
ReasonOption = Annotated[str, typer.Option(help="Why; it is recorded for good.")]
_DONE = {"approval": "approved", "rejection": "rejected", "rollback": "restored"}


def versions(
    project: ProjectFile,
    at: Annotated[
        str | None, typer.Option(help="A day or moment in UTC, such as 2027-01-31.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the versions, what was live when and who approved it, and the open alerts."""
    from tabsra.registry import open_alerts

    space = _open(project)
    history = space.registry.history().until(_moment(at)) if at else space.registry.history()
    periods, alerts = history.live_periods, open_alerts(history)
    lines = [line for version in history.versions for line in _describe(version)]
    lines += [
        f"Live from {_when(start)} {f'to {_when(end)}' if end else 'on'}: version {start.version}, "
        f"{_DONE[start.kind]} by {start.by}"
        for start, end in periods
    ]
    lines += [] if periods else [f"No version {'was' if at else 'is'} live."]
    result = {
        "live": history.live,
        "versions": [_facts(space, version) for version in history.versions],
        "live_periods": [
            {"version": s.version, "from": s.at, "to": e and e.at, "by": s.by} for s, e in periods
        ],
        "open_alerts": [alert.model_dump() for alert in alerts],
        "ledger_hash": history.entries[-1].hash if history.entries else None,
    }
    lines += [
        f"Alert {entry.details['alert']} was closed on {_when(entry)} by {entry.signature}: "
        f"{_reason(entry)}"
        for entry in history.of("closure")
    ]
    for alert in alerts:
        lines += [alert.heading(), *(f"  {finding}" for finding in alert.findings)]
    finish(as_json, result, *lines)


def verify(
    project: ProjectFile,
    rerun: Annotated[
        int | None, typer.Option(metavar="N", help="Also fit version N again.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Recheck the ledger's chain and every stored file."""
    space = _open(project)
    faults, entries = space.registry.faults(), space.registry.history().entries
    files = sum(len(entry.details.get("files", ())) for entry in entries)
    result: dict[str, Any] = {
        "entries": len(entries),
        "files": files,
        "ledger_hash": entries[-1].hash if entries else None,
    }
    lines = [f"Checked {count(files, 'file')} and {len(entries):,} ledger entries."]
    if rerun is not None and not faults:
        with showing_progress("Fit again"):
            from tabsra.workflows.rerun import rerun as fit_again

            again = fit_again(space, rerun)
        result["rerun"] = again.model_dump()
        gap = f"scores differ by up to {number(again.largest_difference, 2)}"
        lines.append(f"Fitted version {rerun} again: on {count(again.rows, 'test row')}, {gap}.")
        faults += [] if again.reproduced else [f"version {rerun} was not reproduced"]
    lines += [f"Fault: {fault}" for fault in faults] or ["All is intact."]
    lines += [f"The ledger ends in {entry.hash}." for entry in entries[-1:]]
    finish(as_json, result | {"verdict": "fail" if faults else "pass", "faults": faults}, *lines)
    raise typer.Exit(FAILED_VERDICT if faults else 0)


def approve(
    project: ProjectFile,
    version: Number,
    by: Decider,
    reason: ReasonOption,
    override: Annotated[
        bool,
        typer.Option(
            "--override", help="Accept a failed verdict, an older version, or your unnamed run."
        ),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Make a candidate live, and write its sign-off page."""
    _decide(project, "approval", version, by, reason, as_json, override)


def reject(
    project: ProjectFile,
    version: Number,
    by: Decider,
    reason: ReasonOption,
    as_json: AsJson = False,
) -> None:
    """Turn a candidate down for good."""
    _decide(project, "rejection", version, by, reason, as_json)


def rollback(
    project: ProjectFile,
    version: Number,
    by: Decider,
    reason: ReasonOption,
    as_json: AsJson = False,
) -> None:
    """Make version N, which was live before, live again."""
    _decide(project, "rollback", version, by, reason, as_json)


def close_alert(
    project: ProjectFile,
    number: Annotated[int, typer.Argument(metavar="N", help="The alert's number.")],
    by: Decider,
    reason: ReasonOption,
    as_json: AsJson = False,
) -> None:
    """Close one of the live version's alerts, which `versions` lists."""
    from tabsra.workflows import approve as approval

    approval.close_alert(_open(project), number, by, reason)
    finish(as_json, {"closed": number}, f"Alert {number} is closed.")


def _decide(
    project: Path,
    kind: "Decision",
    version: int,
    by: str,
    reason: str,
    as_json: bool,
    override: bool = False,
) -> None:
    from tabsra.workflows.approve import decide

    done = decide(_open(project), kind, version, by, reason, override)
    page = [f"Sign-off: {done.sign_off}"] if done.sign_off else []
    live = f"Version {done.live} is live." if done.live else "No version is live."
    finish(
        as_json, done.model_dump(mode="json"), f"Version {version} is {_DONE[kind]}. {live}", *page
    )


def _open(project: Path) -> "Workspace":
    from tabsra.workflows.workspace import Workspace

    return Workspace.open(project)


def _moment(text: str) -> datetime:
    """A day stands for its end."""
    try:
        moment = datetime.fromisoformat(text)
    except ValueError as error:
        raise InputError(f"--at takes 2027-01-31 or 2027-01-31T14:00, not {text!r}.") from error
    if len(text) <= len("2027-01-31"):
        moment = datetime.combine(moment, time.max)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _when(entry: "Entry") -> str:
    return f"{entry.time:%Y-%m-%d %H:%M:%S} UTC"


def _reason(entry: "Entry") -> str:
    return " ".join(entry.details["reason"].split())


def _describe(version: "Version") -> Iterator[str]:
    from tabsra.registry.history import overridden

    run = version.run
    yield f"Version {version.number}: {version.status}, verdict {version.verdict}"
    yield f"  {run.details['headline']}"
    yield f"  {_when(run)}  run by {run.signature}"
    for d in version.decisions:
        against = "".join(f", overriding {what}" for what in overridden(d))
        yield f"  {_when(d)}  {_DONE[d.kind]} by {d.signature}{against}: {_reason(d)}"


def _facts(space: "Workspace", version: "Version") -> dict[str, Any]:
    from tabsra.workflows.workspace import CARD

    return {
        "version": version.number,
        "status": version.status,
        "verdict": version.verdict,
        "at": version.run.at,
        "by": version.run.by,
        "account": version.run.account,
        "report": space.registry.path(version.run, CARD),
        "decisions": [
            {
                "kind": d.kind,
                "at": d.at,
                "by": d.by,
                "account": d.account,
                "reason": d.details["reason"],
                "override": d.details["override"],
            }
            for d in version.decisions
        ],
    }
