"""Alerts and failed runs, sent to the project's notification block."""

import threading
from concurrent.futures import Future
from contextlib import suppress

from prefect import get_run_logger
from prefect.blocks.abstract import NotificationBlock
from prefect.blocks.core import Block

from tabsra.core.errors import EXPECTED
from tabsra.flows.publish import for_the_ui
from tabsra.registry.alerts import undelivered
from tabsra.registry.events import AlertDelivered
from tabsra.workflows.workspace import Workspace

#: A block that has not answered by then has not delivered.
PATIENCE_SECONDS = 30.0


def deliver_alerts(space: Workspace) -> None:
    """Send each alert that has not arrived yet, and record those that do. The rest wait."""
    registry = space.registry
    with suppress(*EXPECTED):  # the run's own state names a store that cannot be used
        if space.project.notify and undelivered(registry.history()):
            with registry.exclusive("delivery"):
                for alert in undelivered(registry.history()):
                    if not _send(space, f"alert on {alert.subject}", "\n".join(alert.findings)):
                        return
                    registry.record(AlertDelivered(alert=alert.number), alert.version, "tabsra")


def report_failure(space: Workspace, run: str, state: str, message: str) -> None:
    """Tell of a failed run. If that fails too, the news waits as an alert."""
    if space.project.notify and not _send(space, f"{run} ended as {state}", message):
        with suppress(*EXPECTED):
            space.alert(space.registry.history().live, "tabsra", f"the run “{run}”", [message])


def _send(space: Workspace, subject: str, body: str) -> bool:
    """Say whether the message arrived. A failure to send never fails the run."""
    name, sent = str(space.project.notify), Future[None]()

    def send(block: NotificationBlock) -> None:
        try:
            with block.raise_on_failure():  # or those built on Apprise would fail in silence
                block.notify(for_the_ui(body), f"{space.project.name}: {subject}")  # type: ignore[unused-coroutine]
            sent.set_result(None)
        except Exception as error:
            sent.set_exception(error)

    try:
        block = Block.load(name)
        if not isinstance(block, NotificationBlock):
            raise TypeError("this is no notification block")
        threading.Thread(target=send, args=(block,), daemon=True).start()
        sent.result(PATIENCE_SECONDS)
    except Exception as error:  # its text may hold the webhook's secret address
        kind = type(error).__name__
        get_run_logger().error("Could not notify %s (%s). The next run tries again.", name, kind)
        return False
    return True
