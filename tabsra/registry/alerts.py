"""Alerts: raised once, sent until they arrive, and open until a person or a version ends them."""

from typing import Any, Literal

from tabsra.core.records import Record
from tabsra.registry.history import History
from tabsra.registry.ledger import Entry, Writer


class Alert(Record):
    """Something that the model's owner must hear of. Its `number` is that of its ledger entry."""

    number: int
    at: str
    version: int | None
    status: Literal["warn", "fail"]
    subject: str
    findings: list[str]

    @classmethod
    def of(cls, entry: Entry, history: History) -> "Alert":
        """Read an entry. Format 1 has only the checks' ids, after the entry of their report."""
        details = entry.details
        if "subject" not in details:
            batch = history.entries[entry.number - 2].details["trend"]["batch"]
            has_failed = any(check.endswith(": fail") for check in details["checks"])
            details = {
                "status": "fail" if has_failed else "warn",
                "subject": batch,
                "findings": details["checks"],
            }
        said = {key: details[key] for key in ("status", "subject", "findings")}
        return cls(number=entry.number, at=entry.at, version=entry.version, **said)

    def heading(self) -> str:
        """Name it for a person."""
        return f"Open alert {self.number} ({self.status}) of {self.at[:10]}, on {self.subject}"


def open_alerts(history: History) -> list[Alert]:
    """Return the live version's alerts that nobody has closed."""
    live = history.live
    return [Alert.of(entry, history) for entry in _unclosed(history) if entry.version == live]


def undelivered(history: History) -> list[Alert]:
    """Return the alerts that were meant for a notification block, and have not reached it."""
    sent = {entry.details["alert"] for entry in history.of("delivery")}
    waiting = (e for e in _unclosed(history) if e.details.get("notify") and e.number not in sent)
    return [Alert.of(entry, history) for entry in waiting]


def append_alert(
    ledger: Writer, version: int | None, by: str, subject: str, findings: list[str], **details: Any
) -> None:
    """Record an alert, unless the very same one stands unclosed."""
    said = {"status": "fail", "subject": subject, "findings": findings} | details
    for entry in _unclosed(History(ledger.entries)):
        if entry.version == version and said.items() <= entry.details.items():
            return
    ledger.append("alert", version, by, **said)


def _unclosed(history: History) -> list[Entry]:
    closed = {entry.details["alert"] for entry in history.of("closure")}
    return [entry for entry in history.of("alert") if entry.number not in closed]
