"""Which Prefect server a command uses: the user's own, that of `tabsra serve`, or a private one."""

import json
import os
import re
import secrets
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from filelock import FileLock, Timeout
from prefect.settings import get_current_settings, temporary_settings

from tabsra.core.errors import InputError, UnavailableError
from tabsra.core.files import replacing
from tabsra.core.network import listen
from tabsra.flows.owners import owning

#: Where the inventory serves the reports, so that artifacts can link to them.
REPORTS_URL = "TABSRA_REPORTS_URL"
_START_SECONDS, LOOPBACK = 180, "127.0.0.1"


@dataclass(frozen=True, repr=False)
class Server:
    """A Prefect server that is up, or on its way."""

    api_url: str
    auth: str | None

    @property
    def address(self) -> str:
        """The API's URL, without any password in it."""
        return re.sub(r"//[^/]*@", "//", self.api_url)

    def wait(self) -> None:
        """Return once the server answers."""
        import httpx
        from prefect.client.orchestration import get_client

        with get_client({"timeout": _START_SECONDS}, sync_client=True) as client:
            try:
                client.hello().raise_for_status()
            except httpx.HTTPError as error:
                status = getattr(getattr(error, "response", None), "status_code", None)
                raise UnavailableError(
                    f"The Prefect server at {self.address} "
                    + (f"refuses the request ({status})." if status else "does not answer.")
                    + " Check it, or unset PREFECT_API_URL to run without it."
                ) from None


def home() -> Path:
    """Return the private folder that holds the built-in server's database and password."""
    folder = get_current_settings().home / "tabsra"
    folder.mkdir(0o700, parents=True, exist_ok=True)
    return folder


def configured() -> Server | None:
    """Return the server that Prefect's own settings name, if they name one."""
    api = get_current_settings().api
    auth = api.auth_string and api.auth_string.get_secret_value()
    return Server(api.url, auth or None) if api.url else None


@contextmanager
def connected() -> Iterator[Server]:
    """Point Prefect at a server for as long as the block runs, starting one if there is none."""
    with ExitStack() as stack:
        server = configured()
        if server is None:
            server = _served() or stack.enter_context(started(f"tabsra:{secrets.token_urlsafe()}"))
            stack.enter_context(using(server))
            # A server on this machine that stays silent is gone; five retries would take minutes.
            stack.enter_context(temporary_settings(set_defaults={"client.max_retries": 2}))
        try:
            yield server
        finally:
            _flush()


@contextmanager
def using(server: Server) -> Iterator[None]:
    """Send Prefect's requests to one of our own servers, and not through a proxy."""
    _bypass_proxy(str(urlsplit(server.api_url).hostname))
    settings: dict[Any, Any] = {"api.url": server.api_url, "api.auth_string": server.auth}
    with temporary_settings(settings), owning(home()):
        yield


@contextmanager
def started(auth: str, host: str = LOOPBACK, port: int = 0, ui: bool = False) -> Iterator[Server]:
    """Start a server behind a password, closed to web pages. It is not waited for."""
    folder = home()
    listener, origin = listen(host, port)
    with listener, (folder / "server.log").open("w") as log:
        program = [sys.executable, "-P", "-m", "tabsra.flows.server_process"]
        process = subprocess.Popen(
            [*program, str(listener.fileno()), folder, "ui" if ui else "api"],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            pass_fds=[listener.fileno()],
            start_new_session=True,  # Ctrl-C must leave it up to record the run's end
            env=os.environ | _server_settings(folder, origin, auth, ui),
        )
    try:
        yield Server(f"{origin}/api", auth)
    finally:
        process.communicate()


@contextmanager
def sole_installation() -> Iterator[None]:
    """Hold the lock that shows that this user's `tabsra serve` is running."""
    lock = FileLock(home() / "serve.lock")
    try:
        lock.acquire(timeout=1)
    except Timeout:
        raise InputError("`tabsra serve` is running already. Give it all the projects.") from None
    try:
        (home() / "serve.json").unlink(missing_ok=True)
        yield
    finally:
        lock.release()


def announce(server: Server, reports_url: str) -> None:
    """Let this user's other commands join the installation, so that its UI shows their runs."""
    with replacing(home() / "serve.json") as file:
        file.write_text(json.dumps({"server": asdict(server), "reports": reports_url}))


def _bypass_proxy(host: str) -> None:
    """Add to both spellings of the variable. Each starts from the other if it is not set."""
    lower, upper = os.environ.get("no_proxy"), os.environ.get("NO_PROXY")
    for name, hosts in (("no_proxy", lower or upper), ("NO_PROXY", upper or lower)):
        if hosts != "*":  # which means every host only while it stands alone
            hosts = ",".join(dict.fromkeys([*(hosts or "localhost").split(","), host]))
        os.environ[name] = hosts


def _served() -> Server | None:
    try:
        with FileLock(home() / "serve.lock", timeout=0.1):
            return None
    except Timeout:
        with suppress(FileNotFoundError):
            found = json.loads((home() / "serve.json").read_bytes())
            os.environ.setdefault(REPORTS_URL, found["reports"])
            return Server(**found["server"])
    return None


def _server_settings(folder: Path, origin: str, auth: str, ui: bool) -> dict[str, str]:
    settings = {
        "SERVER_DATABASE_CONNECTION_URL": f"sqlite+aiosqlite:///{folder / 'prefect.db'}",
        "SERVER_DATABASE_MIGRATE_ON_START": False,
        "SERVER_DATABASE_TIMEOUT": 60,
        "SERVER_MEMOIZE_BLOCK_AUTO_REGISTRATION": False,
        "SERVER_REGISTER_BLOCKS_ON_START": ui,
        "SERVER_API_AUTH_STRING": auth,
        "SERVER_API_CORS_ALLOWED_ORIGINS": origin,
        "SERVER_API_CSRF_PROTECTION_ENABLED": True,
        "SERVER_UI_ENABLED": ui,
        "SERVER_UI_API_URL": "/api",
        "SERVER_UI_STATIC_DIRECTORY": folder / "ui",
        "UI_URL": origin,
    }
    return {f"PREFECT_{name}": str(value) for name, value in settings.items()}


def _flush() -> None:
    """Send the logs and events that are still queued, while the server is there to take them."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    for worker in (APILogWorker, EventsWorker):
        worker.drain_all(timeout=5)
