"""What the ledger adds up to: the versions, their cards, and what was live when."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import takewhile
from typing import Literal, cast

from tabsra.core.errors import InputError
from tabsra.registry.events import (
    AnyEvent,
    Approved,
    CardMade,
    Decision,
    Entry,
    Event,
    Monitored,
    Rejected,
    RolledBack,
    Trained,
)

Standing = Literal["candidate", "approved", "superseded", "rejected"]


@dataclass(frozen=True)
class Version:
    """A stored model. `approved` is the live one; `superseded` ones were live before."""

    number: int
    is_live: bool
    #: Oldest first. The first is that of the run that trained the model.
    cards: list[Entry[CardMade]]
    decisions: list[Entry[Decision]]

    @property
    def run(self) -> Entry[CardMade]:
        return self.cards[0]

    @property
    def status(self) -> Standing:
        if not self.approval:
            return "rejected" if self.decisions else "candidate"
        return "approved" if self.is_live else "superseded"

    @property
    def approval(self) -> Entry[Decision] | None:
        """The last approval. A rollback only restores it."""
        return next((d for d in self.decisions[::-1] if isinstance(d.event, Approved)), None)

    @property
    def card(self) -> Entry[CardMade]:
        """The card in force: the newest of the approved assessment, or else the newest of all."""
        approved = self.approval and self.approval.event.assessment
        return next(c for c in reversed(self.cards) if approved in (None, c.event.assessment))

    @property
    def authors(self) -> list[str]:
        """Who made the model, its newest assessment, or any card since the last approval."""
        assessment = self.cards[-1].event.assessment
        assessed = next(card for card in self.cards if card.event.assessment == assessment)
        unapproved = self.cards[self.approval.event.card if self.approval else 0 :]
        return list(dict.fromkeys(card.by for card in (self.run, assessed, *unapproved)))

    def is_rejected(self, card: Entry[CardMade]) -> bool:
        """Say whether the last decision on a card's assessment was to reject it."""
        on_it = [d.event for d in self.decisions if d.event.assessment == card.event.assessment]
        return bool(on_it) and isinstance(on_it[-1], Rejected)

    def standing_of(self, card: Entry[CardMade]) -> str:
        """Say how one of its cards stands to the approval, if there is one."""
        if not self.approval or card.event.card == self.approval.event.card:
            return "seen by the approver" * bool(self.approval)
        if card is self.card:
            force = "in force" if self.is_live else "in force after a rollback"
            return f"{force}; the approver saw card {self.approval.event.card}"
        if self.is_rejected(card):
            return "not in force, as that assessment was rejected"
        return "not in force until it is approved" if card is self.cards[-1] else "not in force"


@dataclass(frozen=True)
class History:
    """A project's entries, oldest first."""

    entries: Sequence[Entry[Event]]

    def of(self, *kinds: type[AnyEvent]) -> list[Entry[AnyEvent]]:
        """Return the entries of these kinds."""
        found = [entry for entry in self.entries if isinstance(entry.event, kinds)]
        return cast(list[Entry[AnyEvent]], found)

    def until(self, moment: datetime) -> "History":
        """Return the history as it stood at a moment."""
        return History(list(takewhile(lambda entry: entry.time <= moment, self.entries)))

    @cached_property
    def live_periods(self) -> list[tuple[Entry[Decision], Entry[Decision] | None]]:
        """Each decision that made a version live, with the one that ended that."""
        starts = self.of(Approved, RolledBack)
        return list(zip(starts, [*starts[1:], None], strict=False))

    @property
    def live(self) -> int | None:
        """The number of the approved version."""
        return self.live_periods[-1][0].version if self.live_periods else None

    @cached_property
    def versions(self) -> list[Version]:
        """Every version, oldest first."""
        numbers = filter(None, (entry.version for entry in self.of(Trained)))
        found = {n: Version(n, n == self.live, [], []) for n in numbers}
        for card in self.of(CardMade):
            if card.version in found:
                found[card.version].cards.append(card)
        for decision in self.of(Decision):
            if decision.version in found:
                found[decision.version].decisions.append(decision)
        return list(found.values())

    @property
    def batches(self) -> list[Entry[Monitored]]:
        """Per monitored batch and version, in order of arrival, the report that knew the most.

        That is the one with the most outcomes, and among those the newest.
        """
        reports: dict[tuple[str, int | None], list[Entry[Monitored]]] = {}
        for entry in self.of(Monitored):
            reports.setdefault((entry.event.batch_sha256, entry.version), []).append(entry)
        return [max(same[::-1], key=lambda e: e.event.outcomes) for same in reports.values()]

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
