"""A working installation: Prefect's server and UI, the deployments, and the inventory."""

import asyncio
import os
import signal
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from prefect.runner import Runner

from tabsra.core.secrets import given_or_kept
from tabsra.flows import server as servers
from tabsra.flows.crashes import HEARTBEAT_SECONDS, sweeping, watch_heartbeats
from tabsra.flows.schedules import check_schedules
from tabsra.flows.server import REPORTS_URL
from tabsra.web.inventory import serving
from tabsra.workflows.workspace import Workspace, require_distinct

USER, PASSWORD = "tabsra", "TABSRA_PASSWORD"
_POLL_SECONDS, _RUNS_AT_ONCE = 2, 4


@dataclass(frozen=True)
class Installation:
    """Where a running installation is found."""

    ui: str
    inventory: str
    #: None if the password was given in the environment.
    password_file: Path | None
    deployments: list[str]


def serve(
    spaces: Sequence[Workspace],
    host: str,
    port: int,
    inventory_port: int,
    pool: str | None,
    ready: Callable[[Installation], None],
) -> None:
    """Serve until interrupted. With a `pool`, its workers take the runs instead of this process."""
    require_distinct(spaces)
    for space in spaces:
        check_schedules(space)
    password, password_file = given_or_kept(PASSWORD, servers.home() / "password")
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        paths, auth = [space.path for space in spaces], f"{USER}:{password}"
        inventory = stack.enter_context(serving(paths, host, inventory_port, auth))
        os.environ.setdefault(REPORTS_URL, inventory)
        server = servers.configured()
        is_built_in = server is None
        if server is None:
            stack.enter_context(servers.sole_installation())
            server = stack.enter_context(servers.started(auth, host, port, ui=True))
            stack.enter_context(servers.using(server))
            servers.announce(server, os.environ[REPORTS_URL])
        # Imported here, so that torch loads while the server starts.
        from tabsra.flows.deployments import deploy_to_pool, deploy_to_runner

        server.wait()
        if is_built_in:
            stack.enter_context(sweeping(servers.home()))
        if pool or not is_built_in:
            watch_heartbeats()
        runner = Runner(
            "tabsra",
            query_seconds=_POLL_SECONDS,
            limit=_RUNS_AT_ONCE,
            heartbeat_seconds=HEARTBEAT_SECONDS,
        )
        names = [
            name
            for space in spaces
            for name in (deploy_to_pool(space, pool) if pool else deploy_to_runner(space, runner))
        ]
        ready(Installation(server.address.removesuffix("/api"), inventory, password_file, names))
        signal.pause() if pool else asyncio.run(runner.start())
