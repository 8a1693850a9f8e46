"""Cron lines, as the parser that runs them reads them."""

import asyncio
import subprocess
import sys
from datetime import UTC, datetime

import pytest
from prefect.server.schemas.schedules import CronSchedule

from tabsra.flows.deployments import _deployments
from tabsra.workflows.workspace import Workspace
from tests.support import ROOT, applicants, write_project


@pytest.fixture
def scheduled(tmp_path):
    return lambda **schedule: write_project(tmp_path, applicants(10), schedule=schedule)


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ("0 0 6 * * *", "Write five fields"),  # elsewhere daily; here sixty times on the 6th
        ("0 6 LW * *", "no cron line that Prefect can read"),
        ("0 6 * * 5L", "no cron line that Prefect can read"),
        ("60 6 * * *", "no cron line that Prefect can read"),
        ("0 0 31 2 *", "would never fire"),
        ("0 6 31 2 1", "would never fire"),  # elsewhere on Mondays in February
        ("0 6-6 * * *", "whole range"),  # elsewhere daily; here hourly
        ("0 6 * * Mon-mon", "whole range"),
        ("0 5,23/2 * * *", "whole range"),
        ("R(0-5) 6 * * *", "random time"),
    ],
)
def test_serve_refuses_a_line_before_it_starts_anything(
    scheduled, tabsra, monkeypatch, line, fault
):
    monkeypatch.setattr("tabsra.flows.serve.serving", lambda *_: pytest.fail("it started"))
    status, _, errors = tabsra("serve", scheduled(monitor=line))
    errors = " ".join(errors.split())
    assert (status, f"`schedule.monitor`: {line!r}" in errors, fault in errors) == (2, True, True)


def test_the_deploy_script_refuses_it_too(scheduled):
    line = [sys.executable, ROOT / "flows/deploy.py", "pool", scheduled(retrain="0 6 LW * *")]
    done = subprocess.run(line, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "`schedule.retrain`: '0 6 LW * *' is no cron line" in done.stderr


@pytest.mark.parametrize(
    ("line", "timezone", "in_utc"),
    [
        ("0 6 * * *", "UTC", ["03-26 06:00", "03-27 06:00", "03-28 06:00"]),
        ("0 6 * * *", "Europe/Paris", ["03-26 05:00", "03-27 05:00", "03-28 04:00"]),
        ("0 5 1 * *", "Asia/Kolkata", ["03-31 23:30", "04-30 23:30", "05-31 23:30"]),
        ("0 6 * * 1", "America/New_York", ["03-29 10:00", "04-05 10:00", "04-12 10:00"]),
        ("0 6 1 * 1", "UTC", ["03-29 06:00", "04-01 06:00", "04-05 06:00"]),
        ("0 6 * * SAT-SUN", "UTC", ["03-27 06:00", "03-28 06:00", "04-03 06:00"]),
        ("0 1-11/6 * * *", "UTC", ["03-26 01:00", "03-26 07:00", "03-27 01:00"]),
        ("@weekly", "UTC", ["03-28 00:00", "04-04 00:00", "04-11 00:00"]),
    ],
)
def test_a_deployment_runs_when_its_line_says(scheduled, line, timezone, in_utc):
    from tabsra.flows.schedules import check_schedules

    space = Workspace.open(scheduled(retrain=line, timezone=timezone))
    check_schedules(space)
    (deployed,) = (made.schedule for each in _deployments(space) for made in each.schedules)
    friday = datetime(2027, 3, 26, tzinfo=UTC)  # Europe's clocks change two days later
    times = asyncio.run(CronSchedule(**deployed.model_dump()).get_dates(3, friday))
    assert [f"{time.astimezone(UTC):%m-%d %H:%M}" for time in times] == in_utc
