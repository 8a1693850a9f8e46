"""Approving, rejecting and rolling back."""

from pathlib import Path

from tabsra.evidence.base import EVIDENCE
from tabsra.evidence.signoff import SignOff
from tabsra.lifecycle.workspace import CARD, SIGN_OFF, Workspace, system_user
from tabsra.project import Policy
from tabsra.records import Record
from tabsra.registry import Decision, History, Version
from tabsra.report import Look, write_with_evidence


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
    version = registry.history().permit(kind, number, by, reason, override)
    makes_live = kind != "rejection"
    details = {
        "reason": reason,
        "override": kind == "approval" and version.verdict == "fail",
        "card_sha256": version.run.details["files"][CARD],
        "account": system_user(),
    }
    if makes_live:
        registry.checked(version)
    with registry.staging() as staged, registry.writing() as ledger:
        history = History(ledger.entries)  # again, now that nobody else can change it
        history.permit(kind, number, by, reason, override)
        if makes_live:
            page = _sign_off(space, version, kind, by, reason, history.live)
            write_with_evidence(staged / SIGN_OFF, page, Look.of(space.project, space.folder))
            details |= registry.publish(staged, f"sign-offs/{len(ledger.entries) + 1}")
        entry = ledger.append(kind, number, by, **details)
    return Decided(
        version=number,
        status=history.version(number).status,
        live=history.live,
        sign_off=registry.path(entry, SIGN_OFF) if makes_live else None,
    )


def _sign_off(
    space: Workspace, version: Version, kind: Decision, by: str, reason: str, live: int | None
) -> SignOff:
    evidence, files = space.evidence(version.run), version.run.details["files"]
    return SignOff(
        version=version.number,
        project=evidence["project"],
        checks=evidence["checks"],
        by=by,
        decision=kind,
        reason=reason,
        override=version.verdict == "fail",
        started_by=version.run.by,
        headline=version.run.details["headline"],
        cutoff=(evidence["model"]["cutoff"] or {}).get("score"),
        replaces=live,
        loosened=Policy(**evidence["project"]["policy"]).loosened(),
        hashes={
            "Model card": files[CARD],
            "Evidence": files[EVIDENCE],
            "Weights": files["model.safetensors"],
            "Ledger entry": version.run.hash,
        },
    )
