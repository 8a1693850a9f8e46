"""Which process owns each run on the built-in server.

A process keeps a folder in use for as long as it uses the server, and names it in its requests.
When such a request changes a run's state, the server leaves an empty file there, named for the run.
"""

import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from prefect.settings import get_current_settings, temporary_settings
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from tabsra.core.files import abandoned, in_use

_HEADER, _FOLDER = "Tabsra-Owner", "owners"
_STATE_CHANGE = re.compile(r"/api/flow_runs/([0-9a-f-]{36})/set_state")


@contextmanager
def owning(home: Path) -> Iterator[None]:
    """Own the runs that this process starts inside the block."""
    owner = home / _FOLDER / uuid.uuid4().hex
    owner.parent.mkdir(exist_ok=True)
    headers = get_current_settings().client.custom_headers | {_HEADER: owner.name}
    with in_use(owner), temporary_settings({"client.custom_headers": headers}):
        owner.mkdir()
        yield


def noting_owners(app: ASGIApp, home: Path) -> ASGIApp:
    """Wrap the server, so that it notes a run's owner before it changes the run's state."""

    async def noting(scope: Scope, receive: Receive, send: Send) -> None:
        run = _STATE_CHANGE.fullmatch(scope.get("path", ""))
        if run and (name := Headers(scope=scope).get(_HEADER, "")).isalnum():
            with suppress(OSError):  # no such owner
                (home / _FOLDER / name / run[1]).touch()
        await app(scope, receive, send)

    return noting


def ended_owners(home: Path) -> Iterator[Path]:
    """Yield the folder of each owner that is gone. One that is slow or suspended is not."""
    return abandoned(path for path in (home / _FOLDER).glob("*") if path.is_dir())
