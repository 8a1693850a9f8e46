"""What the ledger adds up to: the versions, their standing, and the rules for changing it."""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import takewhile
from typing import Literal

from tabsra.core.errors import InputError
from tabsra.registry.access import system_account
from tabsra.registry.ledger import Entry

Standing = Literal["candidate", "approved", "superseded", "rejected"]
Decision = Literal["approval", "rejection", "rollback"]
#: What an approval can override, and how the record words that.
OVERRIDES = {
    "verdict": "the verdict",
    "unnamed": "the rule of two people",
    "older": "a newer live version",
}
_MAKES_LIVE = ("approval", "rollback")
#: Who starts a run in the Prefect UI and gives no name. The server's account says nothing of them.
UNNAMED_USER = "an unnamed user of Prefect"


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
        return History(list(takewhile(lambda entry: entry.time <= moment, self.entries)))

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
        """Per monitored batch and version, in order of arrival, the report that knew the most.

        That is the one with the most outcomes, and among those the newest.
        """
        reports: dict[tuple[str, int | None], list[Entry]] = {}
        for entry in self.of("monitoring"):
            reports.setdefault((entry.details["batch_sha256"], entry.version), []).append(entry)
        return [max(reversed(same), key=_outcomes) for same in reports.values()]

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

    def permit(
        self, kind: Decision, number: int, by: str, reason: str, override: bool
    ) -> list[str]:
        """Refuse a decision that the rules do not allow, and return what it overrides."""
        version = self.version(number)
        require_name_and_reason(by, reason)
        needed = "superseded" if kind == "rollback" else "candidate"
        if version.status != needed:
            raise InputError(f"Version {number} is {_WHY_NOT[version.status]}")
        if kind != "approval":
            return []
        if _same_person(by, version.run.by):
            raise InputError(
                f"{version.run.by} started the run of version {number}, so someone else must "
                "approve it."
            )
        obstacles = dict(self._obstacles(version))
        if obstacles and not override:
            raise InputError(
                f"{' '.join(obstacles.values())} Approving it all the same takes --override, which "
                "is recorded."
            )
        return list(obstacles)

    def _obstacles(self, version: Version) -> Iterator[tuple[str, str]]:
        name = f"Version {version.number}"
        if version.verdict == "fail":
            yield "verdict", f"{name} failed its checks."
        if version.run.by in (system_account(), UNNAMED_USER):
            yield "unnamed", f"{name} may be your own: {version.run.by} ran it and gave no name."
        if self.live and self.live > version.number:
            yield "older", f"{name} is older than version {self.live}, which is live."


def overridden(decision: Entry) -> list[str]:
    """Say in words what a decision overrode. Format 1 could override only the verdict."""
    keys = decision.details.get("overridden", ["verdict"] * decision.details["override"])
    return [OVERRIDES[key] for key in keys]


def require_name_and_reason(by: str, reason: str) -> None:
    """Refuse a decision that nobody answers for."""
    if not _letters(by) or not reason.strip():
        raise InputError("A decision needs the name of a person (--by) and a --reason.")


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


def _outcomes(report: Entry) -> int:
    """Format 1 says only whether there were enough outcomes for a test."""
    was_tested = report.details["trend"]["observed_skill"] is not None
    return int(report.details.get("outcomes", was_tested))


def _same_person(one: str, other: str) -> bool:
    return _letters(one) == _letters(other)


def _letters(name: str) -> str:
    """Keep letters, digits and marks: in many scripts the marks are the vowels."""
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKD", name).casefold())
    return "".join(c for c in folded if unicodedata.category(c)[0] in "LMN")
