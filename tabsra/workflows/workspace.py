"""A project file, opened together with its registry."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tabsra.config import Project
from tabsra.config.file import read_project
from tabsra.core.checks import Check, Verdict, findings
from tabsra.core.errors import InputError
from tabsra.core.records import Record
from tabsra.registry import Alert, Entry, Registry, Version
from tabsra.registry.alerts import append_alert
from tabsra.report.evidence import EVIDENCE

if TYPE_CHECKING:
    from tabsra.scoring.scorer import Scorer

CARD, REPORT, SIGN_OFF, PAGE = "card.pdf", "report.pdf", "sign-off.pdf", "drift.html"
SNAPSHOT = "private/data.parquet"


class RunResult(Record):
    """What a run or a monitored batch came to."""

    version: int | None
    verdict: Verdict
    report: Path
    evidence: Path
    #: False if the same inputs had been through before, so that nothing new was stored.
    is_new: bool
    #: The main figure, in a line.
    headline: str
    findings: list[Check]
    #: Information that has no part in the verdict.
    notes: list[Check] = []
    #: Seconds per stage.
    timings: dict[str, float] = {}
    #: Who rejected the version that a run on the same inputs made, and when.
    rejection: str = ""
    #: The live version's open alerts, after a monitored batch.
    open_alerts: list[Alert] = []

    @property
    def is_failure(self) -> bool:
        """Whether a scheduler must not take it for a success."""
        return self.verdict == "fail" or bool(self.rejection)


@dataclass(frozen=True)
class Workspace:
    """Where one project's settings and records are."""

    path: Path
    project: Project
    registry: Registry
    #: The project file as it was read, whatever has been done to it since.
    text: bytes

    @classmethod
    def open(cls, path: str | PathLike[str]) -> "Workspace":
        """Read a project file."""
        file = Path(path).expanduser().absolute()
        project, text = read_project(file)
        return cls(file, project, Registry(project, file.parent), text)

    @property
    def folder(self) -> Path:
        """The folder that the project's paths are relative to."""
        return self.path.parent

    def version(self, number: int | None = None) -> Version:
        """Return a version by its number, or the approved one."""
        return self.registry.history().version(number)

    def scorer(self, version: Version) -> "Scorer":
        """Load a version's model, unless one of its files has changed."""
        from tabsra.scoring.scorer import Scorer  # imports torch

        return Scorer.load(self.checked(version), self.project)

    def checked(self, version: Version) -> Path:
        """Return a version's folder. If its files have changed, raise an alert and refuse it."""
        with self.alerting(version, "tabsra", "the stored model"):
            return self.registry.checked(version)

    @contextmanager
    def alerting(self, version: Version, by: str, subject: str) -> Iterator[None]:
        """Keep on record, as an alert, any bad input that stops work with the live version."""
        try:
            yield
        except InputError as error:
            if version.status == "approved":
                with suppress(InputError):  # a ledger that is broken or away takes no entry
                    self.alert(version.number, by, subject, [str(error)])
            raise

    def alert(self, version: int | None, by: str, subject: str, findings: list[str]) -> None:
        """Record a failure as an alert, which the flows send to the `notify` block."""
        with self.registry.writing() as ledger:
            append_alert(ledger, version, by, subject, findings, notify=bool(self.project.notify))

    def evidence(self, entry: Entry) -> dict[str, Any]:
        """Read the evidence of a run or a batch."""
        evidence: dict[str, Any] = json.loads(self.registry.path(entry, EVIDENCE).read_bytes())
        return evidence

    def outcome(self, entry: Entry, is_new: bool) -> RunResult:
        """Describe a stored run or batch."""
        evidence = self.registry.path(entry, EVIDENCE)
        checks = [Check.model_validate(check) for check in self.evidence(entry)["checks"]]
        return RunResult(
            version=entry.version,
            verdict=entry.details["verdict"],
            report=evidence.with_name(CARD if CARD in entry.details["files"] else REPORT),
            evidence=evidence,
            is_new=is_new,
            headline=entry.details["headline"],
            findings=findings(checks),
            notes=[check for check in checks if check.note],
        )
