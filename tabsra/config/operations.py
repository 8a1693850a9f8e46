"""The keys of a project file that say where data lies, and when and where things run."""

import re
from datetime import date
from typing import Annotated, Any, Self
from urllib.parse import unquote
from zoneinfo import available_timezones

from pydantic import AfterValidator, Field, ValidationError, model_validator

from tabsra.config.base import Section, Text
from tabsra.core.errors import InputError, did_you_mean

_PASSWORD = re.compile(
    r"://[^/@]*:.*@|^https?://[^/]*@|[?&;]\w*(?:sig|token|key|pass|pwd|secret)\w*=", re.IGNORECASE
)
_CRON_ALIASES = {"@hourly", "@daily", "@midnight", "@weekly", "@monthly", "@yearly", "@annually"}


def _without_password(address: str) -> str:
    if _PASSWORD.search(unquote(address)):
        raise ValueError("this address holds a password or token. Name it under `credentials`")
    return address


def _secret_name(name: str) -> str:
    if not re.fullmatch(r"(?:env|block):[\w-]+", name):
        raise ValueError("write `env:VARIABLE` or `block:secret-name`, never the secret itself")
    return name


def _cron(line: str) -> str:
    """Check the line's shape. Prefect checks its fields, when the schedule is deployed."""
    if len(line.split()) != 5 and line.lower() not in _CRON_ALIASES:
        raise ValueError(
            f"{line!r} is no cron line. Write five fields, for the minute, hour, day, month and "
            "weekday, such as '0 6 * * 1'"
        )
    return line


def _timezone(name: str) -> str:
    if name not in (known := available_timezones()):
        raise ValueError(f"unknown time zone {name!r}.{did_you_mean(name, known)}")
    return name


Address = Annotated[Text, AfterValidator(_without_password)]
SecretName = Annotated[Text, AfterValidator(_secret_name)]
Cron = Annotated[Text, AfterValidator(_cron)]


class Source(Section):
    """Where a table comes from. A plain text stands for `path`."""

    path: Address | None = None
    """A file, a folder, a glob such as `loans/*.csv`, or an fsspec URL."""
    query: Text | None = None
    """A SQL query."""
    database: Address | None = None
    """The query's SQLAlchemy URL, if it needs no password."""
    credentials: SecretName | None = None
    """`env:VARIABLE` or `block:secret-name`: a database URL, or fsspec's options as JSON."""

    @model_validator(mode="before")
    @classmethod
    def _text_is_a_path(cls, given: Any) -> Any:
        return {"path": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if bool(self.path) == bool(self.query):
            raise ValueError("give either a `path` or a `query`")
        if self.query and bool(self.database) == bool(self.credentials):
            raise ValueError("a `query` needs either `database` or `credentials`")
        return self


def source_at(address: str) -> Source:
    """Make a source of what someone typed."""
    try:
        return Source(path=address)
    except ValidationError:
        raise InputError(
            "Name the data by a path or URL that holds no password or token. fsspec reads "
            "credentials from the environment."
        ) from None


class Schedule(Section):
    """When `tabsra serve` retrains and monitors."""

    retrain: Cron | None = None
    """A cron line for retraining."""
    monitor: Cron | None = None
    """A cron line for looking for new batches and outcomes."""
    timezone: Annotated[Text, AfterValidator(_timezone)] = "UTC"
    """The time zone of both."""
    retrain_on_drift: bool = True
    """Whether a drift alert starts a retraining."""
    cooldown_hours: Annotated[float, Field(ge=0)] = 24.0
    """The least time between two retrainings that drift starts."""


class Monitor(Section):
    """Where batches and their outcomes arrive."""

    batches: Source | None = None
    """A folder, glob or query. Each new file, or a query's new rows, is one batch."""
    outcomes: Source | None = None
    """A table with the `id` and the target, for cases of earlier batches."""
    as_of: Annotated[date | Text, Field(union_mode="left_to_right")] | None = None
    """The day up to which outcomes are known, or the column beside them that gives it."""

    @property
    def needs_id(self) -> bool:
        """Whether cases must be recognised again, to join outcomes or to tell new rows."""
        return bool(self.outcomes or (self.batches and self.batches.query))


class Storage(Section):
    """Where versions and the ledger are kept."""

    folder: Text | None = None
    """The folder for all files, which workers can share. By default `<name>-store`."""
    database: Address | None = None
    """The ledger's SQLAlchemy URL, if it needs no password. By default SQLite in the folder."""
    credentials: SecretName | None = None
    """`env:VARIABLE`, which holds that URL with its password."""
    snapshots: bool = True
    """Keep a private copy of each version's data, for `tabsra verify --rerun`."""

    @model_validator(mode="after")
    def _readable_without_prefect(self) -> Self:
        if self.credentials and not self.credentials.startswith("env:"):
            raise ValueError("`credentials` must be `env:VARIABLE`, to be read without Prefect")
        return self
