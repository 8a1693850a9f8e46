"""Alerts: raised once, sent until they arrive, and open until a person or a version ends them."""

from typing import Literal

from tabsra.core.records import Record
from tabsra.registry.events import AlertClosed, AlertDelivered, AlertRaised, Entry, Monitored
from tabsra.registry.history import History
from tabsra.registry.ledger import Writer


class Alert(Record):
    """Something that the model's owner must hear of. Its `number` is that of its ledger entry."""

    number: int
    at: str
    version: int | None
    status: Literal["warn", "fail"]
    subject: str
    findings: list[str]

    @classmethod
    def of(cls, entry: Entry[AlertRaised], history: History) -> "Alert":
        """Describe an entry."""
        event = entry.event
        reports = (e.event for e in history.entries if isinstance(e.event, Monitored))
        names = (r.trend.batch for r in reports if r.batch_sha256 == event.batch_sha256)
        place = {"number": entry.number, "at": entry.at, "version": entry.version}
        said = event.model_dump(include={"status", "findings"})
        return cls(**place, **said, subject=event.subject or next(names, "a batch"))

    def heading(self) -> str:
        """Name it for a person."""
        return f"Open alert {self.number} ({self.status}) of {self.at[:10]}, on {self.subject}"


def open_alerts(history: History) -> list[Alert]:
    """Return the live version's alerts that nobody has closed."""
    live = history.live
    return [Alert.of(entry, history) for entry in _unclosed(history) if entry.version == live]


def undelivered(history: History) -> list[Alert]:
    """Return the alerts that were meant for a notification block, and have not reached it."""
    sent = {entry.event.alert for entry in history.of(AlertDelivered)}
    waiting = (e for e in _unclosed(history) if e.event.notify and e.number not in sent)
    return [Alert.of(entry, history) for entry in waiting]


def append_alert(ledger: Writer, alert: AlertRaised, version: int | None, by: str) -> None:
    """Record an alert, unless the very same one stands unclosed."""
    standing = (e.event for e in _unclosed(ledger.history()) if e.version == version)
    if alert not in (event.model_copy(update={"account": None}) for event in standing):
        ledger.append(alert, version, by)


def _unclosed(history: History) -> list[Entry[AlertRaised]]:
    closed = {entry.event.alert for entry in history.of(AlertClosed)}
    return [entry for entry in history.of(AlertRaised) if entry.number not in closed]
