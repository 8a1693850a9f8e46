"""The commands that read and change the record: `versions`, `verify` and the decisions."""

from collections.abc import Iterator
from datetime import UTC, datetime, time
from pathlib import Path
from typing import Annotated, Any

import typer

from tabsra.cli.console import FAILED_VERDICT, AsJson, ProjectFile, finish, showing_progress
from tabsra.core.errors import InputError
from tabsra.core.formatting import count, number
from tabsra.registry.alerts import open_alerts
from tabsra.registry.events import (
    AlertClosed,
    Approved,
    CardMade,
    Decision,
    Entry,
    Event,
    Rejected,
    RolledBack,
)
from tabsra.registry.history import Version
from tabsra.registry.rules import OVERRIDES
from tabsra.workflows.workspace import CARD, Workspace

Number = Annotated[int, typer.Argument(metavar="N", help="Its number.")]
Decider = Annotated[str, typer.Option(help="Who decides.")]
Why = Annotated[str, typer.Option(help="Why; it is recorded for good.")]
At = Annotated[str | None, typer.Option(help="A day or moment in UTC, such as 2027-01-31.")]
RerunOption = Annotated[int | None, typer.Option(metavar="N", help="Also fit version N again.")]
CardRead = Annotated[int | None, typer.Option(help="The card that you read. It must be the last.")]
_OVERRIDE = "Accept a failed verdict, an older or once rejected model, or your unnamed run."
Override = Annotated[bool, typer.Option("--override", help=_OVERRIDE)]


def versions(project: ProjectFile, at: At = None, as_json: AsJson = False) -> None:
    """List the versions, what was live when and who approved it, and the open alerts."""
    space = Workspace.open(project)
    history = space.registry.history(whole=True)
    history = history.until(_moment(at)) if at else history
    periods, alerts = history.live_periods, open_alerts(history)
    lines = [line for version in history.versions for line in _describe(version)]
    lines += [
        f"Live from {_when(start)} {f'to {_when(end)}' if end else 'on'}: version {start.version}, "
        f"{start.event.PAST} by {start.by}"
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
        f"Alert {entry.event.alert} was closed on {_when(entry)} by {entry.signature}: "
        f"{entry.event.reason}"
        for entry in history.of(AlertClosed)
    ]
    for alert in alerts:
        lines += [alert.heading(), *(f"  {finding}" for finding in alert.findings)]
    finish(as_json, result, *lines)


def verify(project: ProjectFile, rerun: RerunOption = None, as_json: AsJson = False) -> None:
    """Recheck the ledger's chain and every stored file."""
    space = Workspace.open(project)
    faults, entries = space.registry.faults(), space.registry.history(whole=True).entries
    files = sum(len(entry.event.files) for entry in entries)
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
        said = f"scores differ by up to {number(again.largest_difference, 2)}"
        lines.append(f"Fitted version {rerun} again: on {count(again.rows, 'test row')}, {said}.")
        faults += [] if again.reproduced else [f"version {rerun} was not reproduced"]
    lines += [f"Fault: {fault}" for fault in faults] or ["All is intact."]
    lines += [f"The ledger ends in {entry.hash}." for entry in entries[-1:]]
    finish(as_json, result | {"verdict": "fail" if faults else "pass", "faults": faults}, *lines)
    raise typer.Exit(FAILED_VERDICT if faults else 0)


def approve(
    project: ProjectFile,
    version: Number,
    by: Decider,
    reason: Why,
    override: Override = False,
    card: CardRead = None,
    as_json: AsJson = False,
) -> None:
    """Make a candidate or a revision live, and write its sign-off page."""
    _decide(as_json, project, Approved, version, by, reason, override, card)


def reject(
    project: ProjectFile, version: Number, by: Decider, reason: Why, as_json: AsJson = False
) -> None:
    """Turn a candidate down for good, or a revision that waits for approval."""
    _decide(as_json, project, Rejected, version, by, reason)


def rollback(
    project: ProjectFile, version: Number, by: Decider, reason: Why, as_json: AsJson = False
) -> None:
    """Make version N, which was live before, live again."""
    _decide(as_json, project, RolledBack, version, by, reason)


def close_alert(
    project: ProjectFile, number: Number, by: Decider, reason: Why, as_json: AsJson = False
) -> None:
    """Close alert N of the live version. `versions` lists those that are open."""
    from tabsra.workflows.approve import close_alert as close

    close(Workspace.open(project), number, by, reason)
    finish(as_json, {"closed": number}, f"Alert {number} is closed.")


def _decide(as_json: bool, project: Path, kind: type[Decision], *arguments: Any) -> None:
    from tabsra.workflows.approve import decide

    done = decide(Workspace.open(project), kind, *arguments)
    said = f"Version {done.version} is {kind.PAST}{_seen(done.card, done.assessment)}. "
    if kind is Rejected and done.status != "rejected":
        said = f"Assessment {done.assessment} of version {done.version} is rejected. "
    said += f"Version {done.live} is live." if done.live else "No version is live."
    page = [f"Sign-off: {done.sign_off}"] if done.sign_off else []
    finish(as_json, done.model_dump(mode="json"), said, *page)


def _moment(text: str) -> datetime:
    """Parse a moment. A day without a time means the end of that day."""
    try:
        moment = datetime.fromisoformat(text)
    except ValueError as error:
        raise InputError(f"--at takes 2027-01-31 or 2027-01-31T14:00, not {text!r}.") from error
    if len(text) <= len("2027-01-31"):
        moment = datetime.combine(moment, time.max)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _when(entry: Entry[Event]) -> str:
    return f"{entry.time:%Y-%m-%d %H:%M:%S} UTC"


def _seen(card: int, assessment: int) -> str:
    return f", on card {card} and assessment {assessment}" * (card > 1)


def _describe(version: Version) -> Iterator[str]:
    yield f"Version {version.number}: {version.status}, verdict {version.card.event.verdict}"
    yield f"  {version.card.event.headline}"
    lines = {version.run.number: f"{_when(version.run)}  run by {version.run.signature}"}
    for c in version.cards[1:]:
        made = f"card {c.event.card}, on assessment {c.event.assessment}, by {c.signature}"
        remarks = "; ".join(filter(None, [f"verdict {c.event.verdict}", version.standing_of(c)]))
        lines[c.number] = f"{_when(c)}  {made}: {remarks}"
    for d in version.decisions:
        how = _seen(d.event.card, d.event.assessment)
        how += "".join(f", overriding {OVERRIDES[key]}" for key in d.event.overridden)
        lines[d.number] = f"{_when(d)}  {d.event.PAST} by {d.signature}{how}: {d.event.reason}"
    yield from (f"  {line}" for _, line in sorted(lines.items()))


def _facts(space: Workspace, version: Version) -> dict[str, Any]:
    def of(entry: Entry[Event], *keys: str, **more: Any) -> dict[str, Any]:
        details = entry.event.model_dump(include={"account", *keys})
        return dict(details, at=entry.at, by=entry.by, **more)

    def of_card(entry: Entry[CardMade]) -> dict[str, Any]:
        return of(entry, "verdict", "assessment", "card", report=space.registry.path(entry, CARD))

    return {
        "version": version.number,
        "status": version.status,
        **of_card(version.card) | of(version.run),
        "cards": list(map(of_card, version.cards)),
        "decisions": [
            of(d, "reason", "assessment", "card")
            | {"kind": d.event.KIND, "override": bool(d.event.overridden)}
            for d in version.decisions
        ],
    }
