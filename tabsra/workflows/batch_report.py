"""The report on one monitored batch: its evidence, its ledger entry and its alert."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

import numpy as np
import pandas as pd

from tabsra.assessment.audits.subject import Scored
from tabsra.assessment.caveats import FITTED_CURVE, with_caveat
from tabsra.core.checks import Check, findings, holm_adjusted, judge, note, verdict_of
from tabsra.core.formatting import count, counts, listing
from tabsra.core.stages import stage, timing
from tabsra.data.reader import Table
from tabsra.data.rows import unweighted
from tabsra.monitoring.drift import InputShift, Shift, measure_shift
from tabsra.monitoring.incumbent import beside_incumbent
from tabsra.monitoring.labels import Labels
from tabsra.monitoring.outcomes import approvals, back_test, batch_rows, forecast
from tabsra.monitoring.retraining import calls_for_retraining
from tabsra.registry.alerts import append_alert, open_alerts
from tabsra.registry.events import AlertRaised, Entry, Monitored, Trend
from tabsra.registry.history import History
from tabsra.registry.store import private_folder
from tabsra.report.batch import Batch
from tabsra.report.branding import Branding
from tabsra.report.pdf import write_with_evidence
from tabsra.workflows.batches import KEPT_ROWS, Arrival, Watch
from tabsra.workflows.workspace import PAGE, REPORT, RunResult, Workspace

_MAX_IN_TREND = 24
_NO_DATA = Check(
    id="data.rows",
    title="No data",
    status="fail",
    value=0,
    threshold=1,
    n=0,
    message="The batch has a header and no rows, so nothing is known about drift.",
    action="Check the export that produces the batches.",
)


def report_on(
    space: Workspace, watch: Watch, arrival: Arrival, labels: Labels | None, key: str, by: str
) -> RunResult:
    """Take a batch from its cells to its stored report."""
    from tabsra.report.interactive import interactive_page  # takes seconds to import

    branding = Branding.of(space.project, space.folder)
    with timing() as timings, space.registry.staging() as staged:
        table = stage("Type the batch", watch.table)(arrival.sheet)
        evidence = _examine(watch, arrival, table, labels, space.registry.history(), by)
        stage("Write the report", write_with_evidence)(staged / REPORT, evidence, branding)
        if evidence.score:
            page = stage("Write Evidently's page", interactive_page)(evidence)
            (staged / PAGE).write_text(page, encoding="utf-8")
        entry = stage("Store the result", _store)(
            staged, space, evidence, table.frame, key, arrival.logged_through
        )
    return space.result(entry, is_new=True, timings=timings)


def _examine(
    watch: Watch, arrival: Arrival, table: Table, labels: Labels | None, history: History, by: str
) -> Batch:
    scorer, profile, project = watch.rules.scorer, watch.rules.profile, watch.rules.project
    validation = arrival.validation or stage("Validate the batch", watch.rules.validate)(table)
    checks = validation.checks() if validation.rows else [_NO_DATA]
    shift = Shift({name: InputShift(label=project.label(name)) for name in scorer.schema}, None, [])
    expected = approved = tested = beside = None
    if validation.rows and not scorer.lacking(table.frame.columns):
        rows = batch_rows(scorer, table.frame, labels)
        population = unweighted(rows.per_case.weight)
        shift = stage("Measure drift", measure_shift)(scorer, profile, rows.take(population))
        batch = Scored(scorer.model, scorer.cutoff, rows)
        if (unscored := np.isnan(batch.totals)).any():
            batch, population = replace(batch, rows=rows.take(~unscored)), population[~unscored]
            checks.append(_unscored_check(int(unscored.sum()), len(rows)))
        if population.any():
            expected = stage("Estimate performance", forecast)(batch, population)
            approved = stage("Count the approvals", approvals)(batch, watch.tested)
            tested = labels and stage("Back-test", back_test)(
                batch, labels, watch.tested, scorer.schema
            )
            if scale := scorer.incumbent:
                beside = stage("Compare with the incumbent", beside_incumbent)(
                    batch, scale, watch.tested
                )
    line = Trend(
        batch=arrival.name,
        batch_sha256=arrival.sha256,
        version=arrival.version,
        rows=validation.rows,
        drifted=sum(feature.drifted for feature in shift.inputs.values()),
        mean_score=expected and expected.mean_score,
        approved=expected and expected.approved,
        estimated_skill=expected and expected.auc,
        observed_skill=tested and tested.skill and tested.skill.value,
        observed_mean=tested and tested.observed_mean,
        expected_mean=tested and tested.expected_mean,
        measure=project.objective.metric_name,
        beside_incumbent=beside and beside.primary(),
    )
    shown = (e for e in history.batches if e.event.was_live or e.version == line.version)
    lines = (entry.event.trend for entry in shown)
    earlier = takewhile(lambda other: other.batch_sha256 != line.batch_sha256, lines)
    checks += [*_remarks(arrival, history), *shift.checks, *(tested.checks if tested else [])]
    checks += [*(beside.checks if beside else []), *project.policy.notes()]
    checks = with_caveat(checks, FITTED_CURVE * scorer.model.ranks_only)
    return Batch.of(
        project,
        checks=holm_adjusted(checks, project.policy.significance),
        version=arrival.version,
        status=watch.version.status,
        assessment=watch.version.card.event.assessment,
        by=by,
        loosened=project.policy.loosened(),
        validation=validation,
        features=shift.inputs,
        score=shift.score,
        training_mean_score=profile.mean_score,
        forecast=expected,
        approvals=approved,
        back_test=tested,
        incumbent=beside,
        ranks_only=scorer.model.ranks_only,
        audit_rows=project.objective.audit_rows,
        trend=[*earlier, line][-_MAX_IN_TREND:],
    )


def _unscored_check(n: int, rows: int) -> Check:
    return judge(
        "data.unscored",
        "Cases without a score",
        "Cases",
        value=n,
        at_most=0,
        n=rows,
        worst="warn",
        fact=f"The model gives no usable score for {count(n, 'case')}. The figures on scores and "
        "outcomes leave those out.",
        action="Find out why, and how those cases were decided.",
    )


def _remarks(arrival: Arrival, history: History) -> Iterator[Check]:
    """Note the batch's skipped lines, and the alerts that were open before it."""
    if skipped := arrival.sheet.skipped:
        message = f"These are no cases: {counts(skipped)}."
        yield note("data.skipped", "Skipped lines", sum(skipped.values()), message)
    if alerts := [a for a in open_alerts(history) if a.version == arrival.version]:
        subjects = listing(dict.fromkeys(alert.subject for alert in alerts), 3)
        message = (
            f"Before this report the version had {count(len(alerts), 'open alert')}, on "
            f"{subjects}. This report closes none."
        )
        yield note("alerts.open", "Open alerts", len(alerts), message)


def _store(
    staged: Path,
    space: Workspace,
    evidence: Batch,
    frame: pd.DataFrame,
    key: str,
    logged_through: int,
) -> Entry[Monitored]:
    """Record the report, and an alert for those of its findings that are news."""
    line, is_live = evidence.trend[-1], evidence.status == "approved"
    batch = line.batch_sha256
    with space.registry.writing() as ledger:
        history = ledger.history()
        reports = [entry.event for entry in history.of(Monitored)]
        is_first = is_live and batch not in (r.batch_sha256 for r in reports if r.was_live)
        # Logged cases are in the store already, and no one could name them again with outcomes.
        is_kept = logged_through or (is_first and space.project.monitor.needs_id)
        if is_kept and space.project.id in frame:
            private_folder(staged)
            frame.to_parquet(staged / KEPT_ROWS, index=False)
        event = Monitored(
            key=key,
            assessment=evidence.assessment,
            was_live=is_live,
            batch_sha256=batch,
            verdict=evidence.verdict,
            outcomes=evidence.back_test.known if evidence.back_test else 0,
            headline=evidence.headline(),
            trend=line,
            logged_through=logged_through,
            **space.registry.publish(staged, f"batches/{len(reports) + 1}"),
        )
        entry = ledger.append(event, evidence.version, evidence.by)
        alerts = (e.event for e in history.of(AlertRaised) if e.version == entry.version)
        told = {key for a in alerts if a.batch_sha256 == batch and not is_first for key in a.checks}
        found = (c for c in findings(evidence.checks) if c.status != "not_assessable")
        if news := {said: c for c in found if (said := f"{c.id}: {c.status}") not in told}:
            alert = AlertRaised(
                status=verdict_of(news.values()),
                subject=line.batch,
                findings=[check.line() for check in news.values()],
                batch_sha256=batch,
                checks=list(news),
                notify=bool(space.project.notify),
                retrain=calls_for_retraining(news.values(), is_live, evidence.validation.passed),
            )
            append_alert(ledger, alert, entry.version, entry.by)
    return entry
