"""What the ledger records. Each kind of event has a stored schema of its own."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, ClassVar, Generic, Literal, TypeVar

from tabsra.core.checks import Verdict
from tabsra.core.records import Record, Stored


class Event(Stored):
    """The details of a ledger entry, whose `kind` column holds `KIND`."""

    KIND: ClassVar[str]

    #: The system account that wrote it. Format 1 has it for decisions only.
    account: str | None = None
    #: The folder that was stored with it, if any, and the hash of each file there.
    folder: str = ""
    files: dict[str, str] = {}


class RunInputs(Record):
    """The hashes of what went into a run. Each fingerprint covers the one before."""

    data: str
    data_sha256: str
    settings_sha256: str
    policy_sha256: str
    suite_sha256: str
    seed: int
    libraries: dict[str, str]
    model_fingerprint: str = ""
    assessment_fingerprint: str = ""
    fingerprint: str


class CardMade(RunInputs, Event):
    """A run's report. A version's assessments and its cards are each numbered from 1."""

    verdict: Verdict
    headline: str
    assessment: int = 1
    card: int = 1
    labelled_sha256: str | None = None


class Trained(CardMade):
    """A new model with its first card or, without a version, a refusal of the data."""

    KIND = "run"


class Revised(CardMade):
    """A new card, and perhaps a new assessment, for a stored model."""

    KIND = "revision"


class Decision(Event):
    """A person's decision on a version, with the revisions that they saw."""

    PAST: ClassVar[str]

    reason: str
    #: The keys of the obstacles that an approval set aside.
    overridden: list[str]
    assessment: int = 1
    card: int = 1
    card_sha256: str

    @classmethod
    def from_format_1(cls, document: dict[str, Any]) -> dict[str, Any]:
        return {"overridden": ["verdict"] * document["override"]} | document


class Approved(Decision):
    KIND, PAST = "approval", "approved"


class RolledBack(Decision):
    KIND, PAST = "rollback", "restored"


class Rejected(Decision):
    KIND, PAST = "rejection", "rejected"


class Output(Event):
    """A file that was written outside the store. A refused batch has none."""

    data_sha256: str
    out_sha256: str | None


class CaseExplained(Output):
    KIND = "case sheet"


class Exported(Output):
    """The model itself. `data_sha256` is that of its training data."""

    KIND = "export"

    #: For ONNX and SQL: that or the dialect, what ran it on how many cases, and how far it was off.
    target: str | None = None
    run_on: str | None = None
    probes: int = 0
    largest_difference: float | None = None


class ScoringCounts(Record):
    """What a scoring run did. A refused batch has nothing counted but its rows."""

    status: str
    #: That of the data rules, which format 1 lacks. With `fail`, a batch is scored only if forced.
    verdict: Verdict | None = None
    forced: bool = False
    rows: int
    declined: int = 0
    #: Rows whose decision hangs on an input that is unexpectedly missing, or unreadable.
    referred: int = 0
    #: Rows with an input that training never saw, or that could not be read.
    unusual: int = 0
    #: Lines of the file that are no cases, by what they are.
    skipped: dict[str, int] = {}
    #: What is amiss with the batch, in sentences.
    findings: list[str] = []


class BatchScored(ScoringCounts, Output):
    KIND = "scoring"


class Shadowed(Output):
    """How a version would have decided the cases in the service's log."""

    KIND = "shadow"

    #: The version that did decide them, and the times of the first and the last.
    against: int
    first: str
    last: str
    #: The cases that could be compared, and their counts by the decision given and by its own.
    cases: int
    decisions: dict[str, dict[str, int]]
    #: Cases that both decline, but not for the same inputs.
    other_reasons: int
    mean_score: float | None
    mean_score_given: float | None
    #: The other cases, and how many of those lack each input.
    refused: int
    lacking: dict[str, int]


class Trend(Record):
    """One batch in a line. Each report shows those before it."""

    batch: str
    batch_sha256: str
    version: int
    rows: int
    drifted: int
    mean_score: float | None
    approved: float | None
    estimated_skill: float | None
    observed_skill: float | None
    observed_mean: float | None
    #: For a count, a cost or a fraction: what the scores foretold of that, given any exposure.
    expected_mean: float | None = None
    #: The name of the primary metric. Earlier entries have none, and then it is AUC or R².
    measure: str | None = None
    #: That metric for the model and for the incumbent, on the cases that both scored.
    beside_incumbent: tuple[float, float] | None = None


class Monitored(Event):
    KIND = "monitoring"

    #: A hash of what makes a report new: the batch, the version, its standing and the outcomes.
    key: str
    assessment: int = 1
    was_live: bool
    batch_sha256: str
    verdict: Verdict
    headline: str
    #: The number of final outcomes.
    outcomes: int
    trend: Trend
    #: For a new batch from the service's log, the number of its last request.
    logged_through: int = 0

    @classmethod
    def from_format_1(cls, document: dict[str, Any]) -> dict[str, Any]:
        return {"outcomes": int(document["trend"]["observed_skill"] is not None)} | document


class AlertRaised(Event):
    KIND = "alert"

    status: Literal["warn", "fail"] = "fail"
    #: Format 1 names only the batch's hash.
    subject: str = ""
    findings: list[str]
    batch_sha256: str | None = None
    #: The findings again, each as "id: status".
    checks: list[str] = []
    #: Whether it is meant for a notification block, and whether it calls for a retraining.
    notify: bool = False
    retrain: bool = False

    @classmethod
    def from_format_1(cls, document: dict[str, Any]) -> dict[str, Any]:
        checks = document.get("checks", [])
        status = "fail" if any(check.endswith(": fail") for check in checks) else "warn"
        return {"status": status, "findings": checks} | document


class AlertDelivered(Event):
    KIND = "delivery"

    alert: int


class AlertClosed(Event):
    KIND = "closure"

    alert: int
    reason: str


class RetrainingDecided(Event):
    KIND = "retraining"

    #: "started", or else why it waits.
    state: str


def _with_subclasses(kind: type[Event]) -> list[type[Event]]:
    return [kind, *(found for sub in kind.__subclasses__() for found in _with_subclasses(sub))]


EVENTS = {kind.KIND: kind for kind in _with_subclasses(Event) if hasattr(kind, "KIND")}
AnyEvent = TypeVar("AnyEvent", bound=Event)
_Held = TypeVar("_Held", bound=Event, covariant=True)


@dataclass(frozen=True)
class Entry(Generic[_Held]):
    """An event in its place in the ledger. Its hash covers all of it, and the entry before."""

    number: int
    at: str
    version: int | None
    by: str
    event: _Held
    hash: str

    @property
    def time(self) -> datetime:
        """When it was written, in UTC."""
        return datetime.fromisoformat(self.at)

    @property
    def signature(self) -> str:
        """The name, and the system account where that is another."""
        account = self.event.account
        return self.by if account in (None, self.by) else f"{self.by} (account {account})"
