"""The rule for retraining: which findings call for it, and when it must wait."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta

from tabsra.core.checks import Check
from tabsra.registry.events import AlertRaised, RetrainingDecided
from tabsra.registry.history import History

STARTED = "started"
_CALLING = ("drift.", "outcomes.", "calibration.", "experience.")
_UNANSWERED = "Drift has called for a retraining, and no run has made a version since."


def calls_for_retraining(news: Iterable[Check], is_live: bool, data_is_sound: bool) -> bool:
    """Say whether a batch's new findings do. Broken data says nothing about the model."""
    failed = any(check.status == "fail" and check.id.startswith(_CALLING) for check in news)
    return failed and is_live and data_is_sound


def pending(history: History) -> str | None:
    """Say how a retraining stands that drift asked for. Only a new version ends the request."""
    since = history.versions[-1].run.number if history.versions else 0
    for event in (entry.event for entry in reversed(history.entries) if entry.number > since):
        if isinstance(event, RetrainingDecided):
            return _UNANSWERED if event.state == STARTED else event.state
        if isinstance(event, AlertRaised) and event.retrain:
            return _UNANSWERED
    return None


def why_wait(history: History, cooldown_hours: float, labelled: Callable[[], str]) -> str | None:
    """Say why a retraining must wait, if it must. `labelled` hashes today's usable rows."""
    starts = [entry for entry in history.of(RetrainingDecided) if entry.event.state == STARTED]
    if starts and (end := starts[-1].time + timedelta(hours=cooldown_hours)) > datetime.now(UTC):
        return f"Retraining is cooling down until {end:%Y-%m-%d %H:%M} UTC."
    if (versions := history.versions) and versions[-1].run.event.labelled_sha256 == labelled():
        since = f"since version {versions[-1].number}"
        return f"Retraining waits for outcomes: no new labelled rows have arrived {since}."
    return None
