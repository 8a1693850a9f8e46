"""How a retraining that drift asked for stands, by the ledger."""

from tabsra.registry import History

STARTED = "started"
_UNANSWERED = "Drift has called for a retraining, and no run has made a version since."


def pending(history: History) -> str | None:
    """Say how a retraining stands that drift asked for. Only a new version ends the request."""
    since = history.versions[-1].run.number if history.versions else 0
    asked = [
        entry.details.get("state", STARTED)
        for entry in history.entries[since:]
        if entry.kind == "retraining" or entry.details.get("retrain")
    ]
    if not asked:
        return None
    return _UNANSWERED if asked[-1] == STARTED else str(asked[-1])
