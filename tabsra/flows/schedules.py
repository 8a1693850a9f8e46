"""A project's cron lines, checked by the parser that will run them."""

import asyncio
import re

from prefect.server.schemas.schedules import CronSchedule

from tabsra.core.errors import InputError
from tabsra.workflows.workspace import Workspace

#: Of each field. A range that ends where it starts, as `23/2` does, makes Prefect go full circle.
_LAST_VALUES = ("59", "23", "31", "12|dec", "6|sat")


def check_schedules(space: Workspace) -> None:
    """Refuse a cron line that Prefect cannot read, would never fire, or would misread."""
    schedule = space.project.schedule
    for key, line in (("retrain", schedule.retrain), ("monitor", schedule.monitor)):
        if line and (fault := _fault(line, schedule.timezone)):
            raise InputError(f"In {space.path}: `schedule.{key}`: {line!r} {fault}.")


def _fault(line: str, timezone: str) -> str | None:
    try:
        schedule = CronSchedule(cron=line, timezone=timezone)
    except ValueError:
        return "is no cron line that Prefect can read, such as '0 6 * * 1'"
    try:
        asyncio.run(schedule.get_dates(1))
    except ValueError:
        return "would never fire: Prefect finds no such day"
    for field, last in zip(line.lower().split(), _LAST_VALUES, strict=False):
        for part in field.split(","):
            if part.startswith("r("):
                return "asks for a random time, which Prefect would draw again and again"
            if re.fullmatch(rf"0*(\w+)-0*\1(/\d+)?|0*({last})/\d+", part):
                return f"has {part!r}, which Prefect reads as the whole range. Write one value"
    return None
