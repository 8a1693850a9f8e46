"""What a person decides: approving, rejecting, rolling back, and closing an alert."""

from datetime import datetime
from pathlib import Path
from typing import Any

from tabsra.core.errors import InputError
from tabsra.core.formatting import listing
from tabsra.core.records import Record
from tabsra.registry.access import system_account
from tabsra.registry.alerts import open_alerts
from tabsra.registry.events import AlertClosed, Decision, Rejected, RolledBack
from tabsra.registry.history import Version
from tabsra.registry.rules import permit, require_name_and_reason
from tabsra.report.branding import Branding
from tabsra.report.evidence import EVIDENCE, SignOff, StoredEvidence
from tabsra.report.pdf import write_with_evidence
from tabsra.workflows.workspace import CARD, SIGN_OFF, Workspace

_MODEL_FILES = {"model.json": "Model", "model.safetensors": "Weights", "model.onnx": "ONNX file"}


class Decided(Record):
    """A recorded decision, and the page that it yielded."""

    version: int
    status: str
    assessment: int
    card: int
    live: int | None
    sign_off: Path | None


def decide(
    space: Workspace,
    kind: type[Decision],
    number: int,
    by: str,
    reason: str,
    override: bool = False,
    card_read: int | None = None,
) -> Decided:
    """Record a decision. One that makes a version live also yields a sign-off page.

    A rollback restores the assessment that was approved; other decisions are on the newest card.
    """
    registry, by, reason = space.registry, " ".join(by.split()), reason.strip()
    version = space.version(number)
    require_name_and_reason(by, reason)
    permit(registry.history(), kind, number, by, override)
    card = version.card if kind is RolledBack else version.cards[-1]
    if kind is not Rejected:
        registry.checked(version, card)
    with registry.staging() as staged, registry.writing() as ledger:
        history = ledger.history()  # again, now that nobody else can change it
        newest = history.version(number).cards[-1].event.card
        if (read := len(version.cards) if card_read is None else card_read) != newest:
            raise InputError(f"Version {number} is at card {newest}, not {read}. Read that one.")
        seen: dict[str, Any] = card.event.model_dump(include={"assessment", "card"})
        waived, sha256 = permit(history, kind, number, by, override), card.event.files[CARD]
        event = kind(**seen, reason=reason, overridden=waived, card_sha256=sha256)
        if kind is not Rejected:
            page = _sign_off(space, version, event, by, history.live, ledger.now())
            write_with_evidence(staged / SIGN_OFF, page, Branding.of(space.project, space.folder))
            stored = registry.publish(staged, f"sign-offs/{ledger.next_number}")
            event = event.model_copy(update=stored)
        entry = ledger.append(event, number, by)
        history = ledger.history()
    status, live = history.version(number).status, history.live
    sign_off = registry.path(entry, SIGN_OFF) if event.files else None
    return Decided(**seen, version=number, status=status, live=live, sign_off=sign_off)


def close_alert(space: Workspace, number: int, by: str, reason: str) -> None:
    """Record that a person has dealt with one of the live version's alerts."""
    require_name_and_reason(by, reason)
    space.version()
    with space.registry.writing() as ledger:
        alerts = {alert.number: alert for alert in open_alerts(ledger.history())}
        if number not in alerts:
            others = f"Those open are {listing(alerts, 20)}." if alerts else "None is open."
            raise InputError(f"The live version has no open alert {number}. {others}")
        ledger.append(AlertClosed(alert=number, reason=reason.strip()), alerts[number].version, by)


def _sign_off(
    space: Workspace, version: Version, event: Decision, by: str, live: int | None, now: datetime
) -> SignOff:
    card = version.cards[event.card - 1]
    evidence = space.evidence(card, StoredEvidence)
    project = evidence.project.as_project(space.project)
    return SignOff.of(
        project,
        **event.model_dump(include={"reason", "overridden", "assessment", "card"}),
        created=now.replace(microsecond=0),
        version=version.number,
        checks=evidence.checks,
        by=by,
        account=system_account(),
        decision=event.KIND,
        override=card.event.verdict == "fail",
        started_by=version.run.by,
        started_by_account=version.run.event.account,
        revised_by=list(dict.fromkeys(c.by for c in version.cards[1 : event.card])),
        headline=card.event.headline,
        cutoff=evidence.cutoff,
        replaces=None if live == version.number else live,
        loosened=project.policy.loosened(),
        hashes={
            "Model card": card.event.files[CARD],
            "Evidence": card.event.files[EVIDENCE],
            **{
                _MODEL_FILES[name]: sha256
                for name, sha256 in version.run.event.files.items()
                if name in _MODEL_FILES
            },
            "Ledger entry": card.hash,
        },
    )
