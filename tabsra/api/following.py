"""Which version of a project may be served now."""

import logging
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from tabsra.api.contract import Contract
from tabsra.core.errors import EXPECTED, InputError, UnavailableError, cause_of
from tabsra.monitoring.rules import BatchRules
from tabsra.registry.access import PRIVATE
from tabsra.registry.history import Version
from tabsra.scoring.decider import Decider
from tabsra.workflows.workspace import Workspace

#: How long a version is served while the ledger, and so any rollback, cannot be read.
GRACE_SECONDS = 60
#: How often all hashes are checked though nothing seems to have changed, and while it is refused.
RECHECK_SECONDS, RETRY_SECONDS = 600, 5
_UNREAD = "The ledger has not been read of late."

log = logging.getLogger("tabsra.api")


@dataclass(frozen=True)
class Served:
    """An approved version that was whole when it was last checked."""

    decider: Decider
    contract: Contract


class Follower:
    """`refresh` prepares a version apart, and then swaps it in. Requests never wait for it."""

    def __init__(self, space: Workspace) -> None:
        self.space, self.name = space, space.registry.slug
        self._served: Served | None = None
        self._fault = _UNREAD
        self._live: Version | None = None
        self._signature: Any = None
        self._loaded: Any = None
        self._confirmed = self._due = time.monotonic()

    @property
    def served(self) -> Served | None:
        return self._served if time.monotonic() - self._confirmed < GRACE_SECONDS else None

    @property
    def state(self) -> str:
        """Say what is served, or why nothing is."""
        if served := self.served:
            return f"Serving version {served.decider.version}."
        return self._fault

    def refresh(self) -> None:
        """Follow the ledger. Unless it or the version's files have changed, this is one query."""
        before = self.state
        try:
            signature = self.space.registry.head(), self._files()
            if signature != self._signature or time.monotonic() > self._due:
                self._signature, self._due = signature, time.monotonic() + RETRY_SECONDS
                self._load()
                self._fault, self._due = _UNREAD, self._due + RECHECK_SECONDS
            self._confirmed = time.monotonic()
        except UnavailableError as error:
            self._fault, self._signature = cause_of(error), None
        except EXPECTED as error:
            self._fault, self._served = cause_of(error), None
        except Exception:  # a bug must neither end the following, nor leave an old version served
            log.exception("%s: the ledger could not be followed", self.name)
            self._fault, self._served = "The version could not be loaded.", None
        if self.state != before:
            log.info("%s: %s", self.name, self.state)

    def _load(self) -> None:
        space, history = self.space, self.space.registry.history()
        if history.live is None:
            raise InputError("No version is approved yet.")
        self._live = live = history.version(None)
        space.checked(live)
        waiting = [v for v in history.versions[live.number :] if v.status == "candidate"][-1:]
        wanted = live.card.hash, [version.number for version in waiting]
        if wanted != self._loaded or not self._served:
            decider = space.decider(live)
            self._served, self._loaded = (
                Served(decider, self._contract(decider, live, waiting)),
                wanted,
            )

    def _contract(self, decider: Decider, live: Version, waiting: list[Version]) -> Contract:
        """Also keep what monitoring reads, and what the newest candidate would need in shadow."""
        scorer, project = decider.scorer, decider.scorer.project
        ruled = BatchRules.load(scorer, self.space.registry.path(live.run)).kinds
        kept = [project.id, project.time, *scorer.schema, *project.protected, *ruled]
        kept.append(scorer.incumbent.column if scorer.incumbent else None)
        for candidate in waiting:
            with suppress(*EXPECTED):  # a damaged candidate must not stop the live version
                kept += self.space.scorer(candidate).schema
        return Contract(decider, filter(None, kept))

    def _files(self) -> list[Any]:
        """Return what changes when one of the live version's files does."""
        entries, path = (
            (self._live.run, self._live.card) if self._live else (),
            self.space.registry.path,
        )
        files = (
            path(e, name) for e in entries for name in e.event.files if not name.startswith(PRIVATE)
        )
        return [file.exists() and file.stat().st_ctime_ns for file in files]
