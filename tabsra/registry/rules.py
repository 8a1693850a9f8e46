"""Who may approve, reject or roll back what."""

import unicodedata
from collections.abc import Iterator

from tabsra.core.errors import InputError
from tabsra.registry.access import system_account
from tabsra.registry.events import Approved, Decision, Rejected, RolledBack
from tabsra.registry.history import History, Version

#: What an approval can override, and how the record words that.
OVERRIDES = {
    "verdict": "the verdict",
    "unnamed": "the rule of two people",
    "older": "a newer live version",
    "rejected": "an earlier rejection",
}
#: Who starts a run in the Prefect UI and gives no name. The server's account says nothing of them.
UNNAMED_USER = "an unnamed user of Prefect"
_WHY_NOT = {
    "candidate": "a candidate that was never live. Approve it instead.",
    "approved": "live already. To replace it, approve another version or roll back to one.",
    "superseded": "an earlier live version. `tabsra rollback` makes it live again.",
    "rejected": "rejected, and that is final. Change the data or the project file, and run again.",
}


def permit(
    history: History, kind: type[Decision], number: int, by: str, override: bool
) -> list[str]:
    """Refuse a decision that the rules do not allow, and return the keys of what it overrides."""
    version = history.version(number)
    is_revised = version.approval and version.approval.event.card != version.cards[-1].event.card
    newest = version.cards[-1]
    is_waiting = newest is not version.card and not version.is_rejected(newest)
    on_revision = {Approved: is_revised, Rejected: is_waiting}.get(kind)
    if version.status != ("superseded" if kind is RolledBack else "candidate") and not on_revision:
        raise InputError(f"Version {number} is {_WHY_NOT[version.status]}")
    if kind is not Approved:
        return []
    for author in version.authors:
        if _letters(by) == _letters(author):
            why = f"{author} started a run of version {number}"
            raise InputError(f"{why}, so someone else must approve it.")
    obstacles = dict(_obstacles(version, history))
    if obstacles and not override:
        why = " ".join(obstacles.values())
        raise InputError(f"{why} Approving it all the same takes --override, which is recorded.")
    return list(obstacles)


def _obstacles(version: Version, history: History) -> Iterator[tuple[str, str]]:
    name, live = f"Version {version.number}", history.live
    if version.cards[-1].event.verdict == "fail":
        yield "verdict", f"{name} failed its checks."
    for author in version.authors:
        if author in (system_account(), UNNAMED_USER) or not _letters(author):
            yield "unnamed", f"{name} may be your own: {author} ran it and gave no name."
    if version.is_rejected(version.cards[-1]):
        yield "rejected", f"The newest assessment of version {version.number} was rejected."
    for other in history.versions if not version.approval else ():
        model = other.run.event.model_fingerprint
        if other.status == "rejected" and model and model == version.run.event.model_fingerprint:
            yield "rejected", f"{name} is the same model as the rejected version {other.number}."
    if live and live > version.number:
        yield "older", f"{name} is older than version {live}, which is live."


def require_name_and_reason(by: str, reason: str) -> None:
    """Refuse a decision without a name or a reason."""
    if not _letters(by) or not reason.strip():
        raise InputError("A decision needs the name of a person (--by) and a --reason.")


def _letters(name: str) -> str:
    """Keep letters, digits and marks: in many scripts the marks are the vowels."""
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKD", name).casefold())
    return "".join(c for c in folded if unicodedata.category(c)[0] in "LMN")
