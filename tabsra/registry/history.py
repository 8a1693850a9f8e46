"""What the ledger adds up to: the versions, their standing, and the rules for changing it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from tabsra.errors import InputError
from tabsra.registry.ledger import Entry

Standing = Literal["candidate", "approved", "superseded", "rejected"]
Decision = Literal["approval", "rejection", "rollback"]
_MAKES_LIVE = ("approval", "rollback")


@dataclass(frozen=True)
class Version:
    """A stored run. `approved` is the live one; `superseded` ones were live before."""

    number: int
    status: Standing
    run: Entry
    decisions: list[Entry]

    @property
    def verdict(self) -> str:
        """The card's verdict."""
        return str(self.run.details["verdict"])


@dataclass(frozen=True)
class History:
    """A project's entries, oldest first."""

    entries: Sequence[Entry]

    def of(self, *kinds: str) -> list[Entry]:
        """Return the entries of these kinds."""
        return [entry for entry in self.entries if entry.kind in kinds]

    def until(self, moment: datetime) -> "History":
        """Return the history as it stood at a moment."""
        return History([entry for entry in self.entries if entry.time <= moment])

    @property
    def live(self) -> int | None:
        """The number of the approved version."""
        return next((entry.version for entry in reversed(self.of(*_MAKES_LIVE))), None)

    @property
    def live_periods(self) -> list[tuple[Entry, Entry | None]]:
        """Each decision that made a version live, with the one that ended that."""
        starts = self.of(*_MAKES_LIVE)
        return list(zip(starts, [*starts[1:], None], strict=False))

    @property
    def versions(self) -> list[Version]:
        """Every version, oldest first."""
        decisions, live = self.of("approval", "rejection", "rollback"), self.live
        versions = []
        for run in self.of("run"):
            if run.version is not None:
                own = [entry for entry in decisions if entry.version == run.version]
                versions.append(Version(run.version, _standing(own, run.version == live), run, own))
        return versions

    @property
    def batches(self) -> list[Entry]:
        """The newest report on each monitored batch, in the order of their arrival."""
        return list({e.details["batch_sha256"]: e for e in self.of("monitoring")}.values())

    def version(self, number: int | None) -> Version:
        """Return a version by its number or, without one, the approved version."""
        versions = self.versions
        if not versions:
            raise InputError("This project has no version yet. `tabsra run` makes one.")
        if number is None and self.live is None:
            raise InputError(
                "No version is approved. Approve one with `tabsra approve`, or name one: "
                f"--version {len(versions)} is the newest."
            )
        wanted = self.live if number is None else number
        if found := next((version for version in versions if version.number == wanted), None):
            return found
        raise InputError(f"There is no version {number}; the newest is {len(versions)}.")

    def permit(self, kind: Decision, number: int, by: str, reason: str, override: bool) -> Version:
        """Refuse a decision that the rules do not allow."""
        version = self.version(number)
        if not by.strip() or not reason.strip():
            raise InputError("A decision needs the name of a person (--by) and a --reason.")
        needed = "superseded" if kind == "rollback" else "candidate"
        if version.status != needed:
            raise InputError(f"Version {number} is {_WHY_NOT[version.status]}")
        if kind == "approval" and _same_person(by, version.run.by):
            raise InputError(
                f"{version.run.by} started the run of version {number}, so someone else must "
                "approve it."
            )
        if kind == "approval" and version.verdict == "fail" and not override:
            raise InputError(
                f"Version {number} failed its checks. Approving it all the same takes --override, "
                "which is recorded."
            )
        return version


_WHY_NOT = {
    "candidate": "a candidate that was never live. Approve it instead.",
    "approved": "live already. To replace it, approve another version or roll back to one.",
    "superseded": "an earlier live version. `tabsra rollback` makes it live again.",
    "rejected": "rejected, and that is final. Change the data or the project file, and run again.",
}


def _standing(decisions: list[Entry], is_live: bool) -> Standing:
    if not decisions:
        return "candidate"
    if decisions[-1].kind == "rejection":
        return "rejected"
    return "approved" if is_live else "superseded"


def _same_person(one: str, other: str) -> bool:
    first, second = ("".join(filter(str.isalnum, name.casefold())) for name in (one, other))
    return first == second
