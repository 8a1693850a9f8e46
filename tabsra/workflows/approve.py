"""What a person decides: approving, rejecting, rolling back, and closing an alert."""

from pathlib import Path

from tabsra.config import Policy
from tabsra.core.errors import InputError
from tabsra.core.formatting import listing
from tabsra.core.records import Record
from tabsra.registry import Decision, History, Version, open_alerts, system_account
from tabsra.registry.history import require_name_and_reason
from tabsra.registry.ledger import Writer
from tabsra.report.branding import Branding
from tabsra.report.evidence import EVIDENCE, SignOff
from tabsra.report.pdf import write_with_evidence
from tabsra.workflows.workspace import CARD, SIGN_OFF, Workspace


class Decided(Record):
    """A recorded decision, and the page that it yielded."""

    version: int
    status: str
    live: int | None
    sign_off: Path | None


def decide(
    space: Workspace, kind: Decision, number: int, by: str, reason: str, override: bool = False
) -> Decided:
    """Record a decision. One that makes a version live also yields a sign-off page."""
    registry, by, reason = space.registry, " ".join(by.split()), reason.strip()
    registry.history().permit(kind, number, by, reason, override)
    version, makes_live = space.version(number), kind != "rejection"
    if makes_live:
        registry.checked(version)
    with registry.staging() as staged, registry.writing() as ledger:
        history = History(ledger.entries)  # again, now that nobody else can change it
        overridden = history.permit(kind, number, by, reason, override)
        details = {
            "reason": reason,
            "override": bool(overridden),
            "overridden": overridden,
            "card_sha256": version.run.details["files"][CARD],
        }
        if makes_live:
            page = _sign_off(space, version, kind, by, reason, overridden, ledger)
            write_with_evidence(staged / SIGN_OFF, page, Branding.of(space.project, space.folder))
            details |= registry.publish(staged, f"sign-offs/{len(ledger.entries) + 1}")
        entry = ledger.append(kind, number, by, **details)
    return Decided(
        version=number,
        status=history.version(number).status,
        live=history.live,
        sign_off=registry.path(entry, SIGN_OFF) if makes_live else None,
    )


def close_alert(space: Workspace, number: int, by: str, reason: str) -> None:
    """Record that a person has dealt with one of the live version's alerts."""
    require_name_and_reason(by, reason)
    space.version()
    with space.registry.writing() as ledger:
        alerts = {alert.number: alert for alert in open_alerts(History(ledger.entries))}
        if number not in alerts:
            others = f"Those open are {listing(alerts, 20)}." if alerts else "None is open."
            raise InputError(f"The live version has no open alert {number}. {others}")
        ledger.append("closure", alerts[number].version, by, alert=number, reason=reason.strip())


def _sign_off(
    space: Workspace,
    version: Version,
    kind: Decision,
    by: str,
    reason: str,
    overridden: list[str],
    ledger: Writer,
) -> SignOff:
    evidence, files = space.evidence(version.run), version.run.details["files"]
    return SignOff(
        created=ledger.now().replace(microsecond=0),
        version=version.number,
        project=evidence["project"],
        checks=evidence["checks"],
        by=by,
        account=system_account(),
        decision=kind,
        reason=reason,
        override=version.verdict == "fail",
        overridden=overridden,
        started_by=version.run.by,
        started_by_account=version.run.account,
        headline=version.run.details["headline"],
        cutoff=(evidence["model"]["cutoff"] or {}).get("score"),
        replaces=History(ledger.entries).live,
        loosened=Policy(**evidence["project"]["policy"]).loosened(),
        hashes={
            "Model card": files[CARD],
            "Evidence": files[EVIDENCE],
            "Weights": files["model.safetensors"],
            "Ledger entry": version.run.hash,
        },
    )
