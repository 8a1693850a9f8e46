"""Monitoring: one batch, or every batch that is new or has new outcomes."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from tabsra.config.operations import Source, source_at
from tabsra.core.errors import InputError
from tabsra.core.files import replacing, sha256_of
from tabsra.core.secrets import BlockReader
from tabsra.core.stages import stage
from tabsra.data.sources import Fetched
from tabsra.monitoring.labels import Outcomes
from tabsra.registry.events import Decision, Entry, Monitored
from tabsra.registry.history import History, Version
from tabsra.report.evidence import EVIDENCE
from tabsra.workflows.batch_report import report_on
from tabsra.workflows.batches import (
    Arrival,
    Watch,
    kept_batches,
    new_files,
    new_rows,
    read_outcomes,
)
from tabsra.workflows.logged import new_batches
from tabsra.workflows.workspace import RunResult, Workspace

#: Holds a hash of all that the last faultless round began with. Losing it costs only time.
_LAST_ROUND = "monitored"
_LOG = "the log of decisions"
_load = stage("Load the model", Watch.load, retry=True)
_read_batch, _find_new_rows = stage("Read the batch", Arrival.of), stage("Find new rows", new_rows)


@dataclass(repr=False)
class MonitoringRound:
    """One run's work. It loads the history and each version once, for all its batches."""

    space: Workspace
    by: str
    read_block: BlockReader | None = None
    reports: list[RunResult] = field(default_factory=list)
    #: Bad input that held up a batch, but not the others.
    faults: list[str] = field(default_factory=list)
    _watches: dict[int, Watch] = field(default_factory=dict)

    def run(self, data: str = "", outcomes: str = "", version: int | None = None) -> None:
        """Report on the batch `data` or, without one, on all that is due."""
        space, registry = self.space, self.space.registry
        with registry.exclusive("monitoring"), registry.staging() as scratch:
            held = self.history.version(version)
            stage("Check the model", space.checked, retry=True)(held)
            if not data:
                self._all_due(held, outcomes, scratch)
                return
            known = self._read(self._fetch_outcomes(outcomes, scratch), named=bool(outcomes))
            files = self._fetch("Fetch the batch", source_at(data), scratch)
            with space.alerting(held, self.by, files.name):
                self.examine(_read_batch(files, held.number), known, again=True)

    @cached_property
    def history(self) -> History:
        """The history as it was when the round began."""
        return self.space.registry.history()

    def examine(self, arrival: Arrival, outcomes: Outcomes | None, again: bool = False) -> None:
        """Report on a batch, unless that report exists. With `again`, list it even then."""
        version = self.history.version(arrival.version)
        if version.number not in self._watches:
            self._watches[version.number] = _load(self.space, version)
        watch = self._watches[version.number]
        labels = watch.labels(arrival.sheet, outcomes)
        known = (labels and labels.digest()) or 0
        key = sha256_of([arrival.sha256, version.number, version.status == "candidate", known])
        for entry in reversed(self._reports.get(key, [])):
            # A newly approved policy is no reason to report on every kept batch again.
            fits = arrival.validation or entry.event.assessment == version.card.event.assessment
            if fits and not self.space.registry.damage(entry, None if again else [EVIDENCE]):
                self.reports += [self.space.result(entry, is_new=False)] if again else []
                return
        self.reports.append(report_on(self.space, watch, arrival, labels, key, self.by))

    @cached_property
    def _reports(self) -> dict[str, list[Entry[Monitored]]]:
        by_key = defaultdict(list)
        for entry in self.history.of(Monitored):
            by_key[entry.event.key].append(entry)
        return by_key

    def _all_due(self, live: Version, outcomes: str, scratch: Path) -> None:
        """Examine earlier batches that outcomes may have reached, then the new ones."""
        space, source = self.space, self.space.project.monitor.batches
        if not (source or space.registry.decisions.path.exists()):
            raise InputError(
                "Name a batch, or say where batches arrive under `monitor.batches`, or let "
                "`tabsra api` log some decisions."
            )
        files = arrived = known = None
        logged: dict[int, int] = {}
        with self._noting(live, "the outcomes"):
            arrived = self._fetch_outcomes(outcomes, scratch)
        with self._noting(live, "the source of batches"):
            files = source and self._fetch("Fetch the batches", source, scratch)
        with self._noting(live, _LOG):
            logged = space.registry.decisions.newest()
        inputs = [space.text.hex(), live.number, arrived and arrived.sha256, files and files.sha256]
        inputs.append(sorted(logged.items()))
        marker = space.registry.folder(".cache") / _LAST_ROUND
        with suppress(OSError):
            if not self.faults and marker.read_text() == _state(inputs, self.history):
                return
        with self._noting(live, "the outcomes"):
            known = self._read(arrived, named=False)
        due: list[tuple[str, Callable[[], Arrival | None]]] = [
            (first.event.trend.batch, partial(Arrival.kept, space, first))
            for first in (kept_batches(self.history) if known else ())
        ]
        if files and source and source.query:
            due.append((files.name, partial(_find_new_rows, space, files, live.number)))
        elif files:
            new = new_files(self.history, files)
            due += [(file.name, partial(_read_batch, file, live.number)) for file in new]
        for name, arrive in due:
            with self._noting(live, name):
                if arrival := arrive():
                    self.examine(arrival, known)
        for number in logged:
            with self._noting(live, _LOG):
                for arrival in new_batches(space, self.history, number):
                    self.examine(arrival, known)
        if not self.faults:
            with replacing(marker, 0o660) as file:
                file.write_text(_state(inputs, self.history))

    @contextmanager
    def _noting(self, live: Version, subject: str) -> Iterator[None]:
        try:
            with self.space.alerting(live, self.by, subject):
                yield
        except InputError as error:
            self.faults.append(str(error))

    def _fetch(self, title: str, source: Source, scratch: Path) -> Fetched:
        (folder := scratch / title).mkdir()
        return stage(title, self.space.fetch, retry=True)(source, folder, self.read_block)

    def _fetch_outcomes(self, address: str, scratch: Path) -> Fetched | None:
        source = source_at(address) if address else self.space.project.monitor.outcomes
        return self._fetch("Fetch the outcomes", source, scratch) if source else None

    def _read(self, files: Fetched | None, named: bool) -> Outcomes | None:
        read = stage("Read the outcomes", read_outcomes)
        return read(self.space, files, named) if files and files.files else None


def _state(inputs: list[Any], history: History) -> str:
    return sha256_of([inputs, [entry.hash for entry in history.of(Monitored, Decision)[-1:]]])
