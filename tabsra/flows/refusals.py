"""An expected refusal, or a failed check, shown in the Prefect UI as what it is: no crash."""

import logging
import re
from typing import Any

from prefect import State
from prefect.states import Failed

from tabsra.core.errors import EXPECTED, cause_of

#: Advice for the command line, and the same for the UI's forms.
_FOR_THE_UI = {
    r" \(for `init`,[^)]*\)": "",
    r"`tabsra run`": "the `retrain` deployment",
    r"`tabsra (?:approve|rollback)`": "the `decide` deployment",
    r"(?<![\w/-])--(by|reason|override|version|force)\b": r"`\1`",
}


class ChecksFailedError(Exception):
    """A failed verdict. Prefect wants the result of a failed run to be an exception."""

    def __init__(self, message: str, outcome: Any = None) -> None:
        super().__init__(message)
        self.outcome = outcome


def refusal(error: Exception) -> State[Any]:
    """Return a failed state whose message is the cause alone. The caller still gets the error."""
    return Failed(message=for_the_ui(cause_of(error)), data=error)


def for_the_ui(message: str) -> str:
    """Name the forms' fields and the deployments in place of options and commands."""
    for pattern, words in _FOR_THE_UI.items():
        message = re.sub(pattern, words, message)
    return message


def _is_news(record: logging.LogRecord) -> bool:
    """Prefect logs each failed state again, as an exception with its traceback."""
    error = record.exc_info and record.exc_info[1]
    is_repeat = str(record.msg).startswith("Task run failed with state")
    return not (is_repeat or isinstance(error, (*EXPECTED, ChecksFailedError)))


for name in ("engine", "flow_runs", "task_runs"):
    logging.getLogger(f"prefect.{name}").addFilter(_is_news)
