"""A project file, opened together with its registry."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from tabsra.config import Project
from tabsra.config.file import read_project
from tabsra.config.operations import Source
from tabsra.core.checks import Check, Verdict, findings
from tabsra.core.errors import InputError
from tabsra.core.records import Record, Stored
from tabsra.core.secrets import BlockReader
from tabsra.registry.alerts import Alert, append_alert
from tabsra.registry.events import AlertRaised, CardMade, Entry, Event, Monitored
from tabsra.registry.history import Version
from tabsra.registry.store import Registry
from tabsra.report.evidence import EVIDENCE, StoredEvidence

if TYPE_CHECKING:
    from tabsra.data.sources import Fetched
    from tabsra.scoring.decider import Decider
    from tabsra.scoring.scorer import Scorer

CARD, REPORT, SIGN_OFF, PAGE = "card.pdf", "report.pdf", "sign-off.pdf", "drift.html"
SNAPSHOT = "private/data.parquet"
MAX_GRAPH_BYTES = 1_000_000_000
View = TypeVar("View", bound=Stored)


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
    #: The numbers of a run's card and of its assessment, and what a revision left as it was.
    card: int | None = None
    assessment: int | None = None
    revision: str = ""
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

    def fetch(self, source: Source, into: Path, read_block: BlockReader | None = None) -> "Fetched":
        """Find one of the project's sources, and copy it `into` a folder if it is not local."""
        from tabsra.data.sources import fetch  # imports pandas

        return fetch(source, self.folder, into, self.project, read_block)

    def graph(self) -> bytes:
        """Read the project's ONNX file, if it has one."""
        if not (name := self.project.model.file):
            return b""
        path = self.folder / Path(name).expanduser()
        try:
            if not 0 < path.stat().st_size <= MAX_GRAPH_BYTES:
                raise InputError(
                    f"{path} is empty, or past the limit of {MAX_GRAPH_BYTES:,} bytes."
                )
            return path.read_bytes()
        except OSError as error:
            raise InputError(f"Cannot read the model's file {path}: {error.strerror}.") from error

    def version(self, number: int | None = None) -> Version:
        """Return a version by its number, or the approved one."""
        return self.registry.history().version(number)

    def settings(self, card: Entry[CardMade]) -> Project:
        """Return the settings with which a card was made."""
        return self.evidence(card, StoredEvidence).project.as_project(self.project)

    def scorer(self, version: Version) -> "Scorer":
        """Load a version's model with the settings in force, unless its files have changed."""
        return read_scorer(self.checked(version), self.settings(version.card), self.project)

    def decider(self, version: Version) -> "Decider":
        """Load a version for single cases."""
        from tabsra.scoring.decider import Decider

        return Decider(self.scorer(version), version.number, version.status)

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
        alert = AlertRaised(subject=subject, findings=findings, notify=bool(self.project.notify))
        with self.registry.writing() as ledger:
            append_alert(ledger, alert, version, by)

    def evidence(self, entry: Entry[Event], schema: type[View]) -> View:
        """Read a part of the evidence of a run or a batch."""
        return schema.load(self.registry.path(entry, EVIDENCE))

    def result(
        self, entry: Entry[CardMade] | Entry[Monitored], is_new: bool, **more: Any
    ) -> RunResult:
        """Describe a stored run or batch."""
        checks, event = self.evidence(entry, StoredEvidence).checks, entry.event
        return RunResult(
            version=entry.version,
            verdict=event.verdict,
            report=self.registry.path(entry, CARD if CARD in event.files else REPORT),
            evidence=self.registry.path(entry, EVIDENCE),
            is_new=is_new,
            headline=event.headline,
            findings=findings(checks),
            notes=[check for check in checks if check.note],
            **more,
        )

    def require_own(self, out: Path, inputs: Iterable[Path]) -> None:
        """Refuse an output among the project's inputs and records, or over someone else's file.

        A file is tabsra's if the ledger has its hash as an output's. An empty one holds nothing.
        """
        project, target, other = self.project, out.resolve(), "Choose another name"
        sources = (project.data, project.monitor.batches, project.monitor.outcomes)
        data = [
            project.expectations,
            project.model.file,
            *(source and source.path for source in sources),
        ]
        named = (self.folder / Path(name).expanduser() for name in data if name)
        for kept in (*inputs, self.path, self.registry.root, *named):
            if target.is_relative_to(kept.resolve()) or target.match(str(kept.resolve())):
                raise InputError(f"{out} would overwrite, or lie inside, {kept}. {other}.")
        if out.is_dir():
            raise InputError(f"{out} is a folder. Name the file to write.")
        is_own = self.registry.has_written
        if out.exists() and not (out.is_file() and (not out.stat().st_size or is_own(out))):
            why = f"{out} exists, and this project did not write it as it is now."
            raise InputError(f"{why} {other}, or remove the file.")


def require_distinct(spaces: Sequence[Workspace]) -> None:
    """Refuse projects that could not be served side by side."""
    if len({space.registry.slug for space in spaces}) < len(spaces):
        raise InputError("Two of these projects have the same `name`.")


def load_scorer(project_file: str | PathLike[str], version: int | None = None) -> "Decider":
    """Load a stored version, to decide single cases with its `decide`. No torch is imported.

    Parameters
    ----------
    project_file : str or Path
    version : int, optional
        By default the one that is approved now. The result does not follow later approvals.

    Raises
    ------
    InputError
        If there is no such version, or if its files or the ledger have been changed.
    """
    space = Workspace.open(project_file)
    return space.decider(space.version(version))


def read_scorer(folder: Path, settings: Project, current: Project) -> "Scorer":
    """Load a stored model, without checking its files."""
    from tabsra.external.models import load_external  # imports pandas
    from tabsra.model.saved import load_frozen
    from tabsra.scoring.scorer import Scorer
    from tabsra.scoring.stored_model import StoredModel

    if settings.model.is_external:
        return Scorer.load(folder, load_external(folder, settings), current)
    frozen, inputs, shift = load_frozen(folder)
    return Scorer.load(folder, StoredModel(frozen, settings, inputs, shift), current)
