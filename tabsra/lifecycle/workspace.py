"""A project file, opened together with its registry."""

import getpass
import json
from collections.abc import Iterable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tabsra.errors import InputError
from tabsra.evidence.base import EVIDENCE
from tabsra.project import Project, load_project
from tabsra.records import Check, Record, Verdict, findings
from tabsra.registry import Entry, Registry, Version

if TYPE_CHECKING:
    from tabsra.decisions import Scorer

CARD, REPORT, SIGN_OFF, PAGE = "card.pdf", "report.pdf", "sign-off.pdf", "drift.html"
SUITE, SNAPSHOT = "expectations.json", "private/data.parquet"


class Outcome(Record):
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


@dataclass(frozen=True)
class Workspace:
    """Where one project's settings and records are."""

    path: Path
    project: Project
    registry: Registry

    @classmethod
    def open(cls, path: str | PathLike[str]) -> "Workspace":
        """Read a project file."""
        file = Path(path).absolute()
        project = load_project(file)
        return cls(file, project, Registry(project, file.parent))

    @property
    def folder(self) -> Path:
        """The folder that the project's paths are relative to."""
        return self.path.parent

    def version(self, number: int | None = None) -> Version:
        """Return a version by its number, or the approved one."""
        return self.registry.history().version(number)

    def scorer(self, version: Version) -> "Scorer":
        """Load a version's model, unless one of its files has changed."""
        from tabsra.decisions import Scorer  # imports torch

        return Scorer.load(self.registry.checked(version), self.project)

    def refuse_to_overwrite(self, out: Path, inputs: Iterable[Path]) -> None:
        """Refuse an output that would replace an input, the project's own files or a record."""
        sources = (self.project.data, self.project.monitor.batches, self.project.monitor.outcomes)
        data = [self.project.expectations, *(source and source.path for source in sources)]
        own = [self.path, self.registry.root, *(self.folder / name for name in data if name)]
        target = out.resolve()
        for kept in (*inputs, *own):
            if target.is_relative_to(kept.resolve()) or target.match(str(kept.resolve())):
                raise InputError(
                    f"{out} would overwrite, or lie inside, {kept}. Choose another name."
                )
        if out.is_dir():
            raise InputError(f"{out} is a folder. Name the file to write.")

    def evidence(self, entry: Entry) -> dict[str, Any]:
        """Read the evidence of a run or a batch."""
        evidence: dict[str, Any] = json.loads(self.registry.path(entry, EVIDENCE).read_bytes())
        return evidence

    def outcome(self, entry: Entry, is_new: bool) -> Outcome:
        """Describe a stored run or batch."""
        evidence = self.registry.path(entry, EVIDENCE)
        checks = [Check.model_validate(check) for check in self.evidence(entry)["checks"]]
        return Outcome(
            version=entry.version,
            verdict=entry.details["verdict"],
            report=evidence.with_name(CARD if CARD in entry.details["files"] else REPORT),
            evidence=evidence,
            is_new=is_new,
            headline=entry.details["headline"],
            findings=findings(checks),
            notes=[check for check in checks if check.note],
        )


def system_user() -> str:
    """Return the name under which this process runs."""
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user need not have a name
        return "unknown"
