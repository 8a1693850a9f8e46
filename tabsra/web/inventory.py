"""A read-only page of models, versions and monitoring. It serves reports, and nothing else."""

import base64
import secrets
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from tabsra.core.errors import EXPECTED, cause_of
from tabsra.core.network import listen
from tabsra.monitoring.retraining import pending
from tabsra.registry.alerts import open_alerts
from tabsra.registry.events import CardMade
from tabsra.registry.rules import OVERRIDES
from tabsra.report.environment import environment
from tabsra.workflows.workspace import CARD, PAGE, REPORT, SIGN_OFF, Workspace

_REPORTS = (CARD, REPORT, SIGN_OFF, PAGE)
_NOTHING_ELSE = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; font-src data:"
#: Evidently's page needs its scripts. The sandbox keeps them from this site and its password.
_SANDBOXED = f"sandbox allow-scripts; {_NOTHING_ELSE}; script-src 'unsafe-inline' 'unsafe-eval'"


def application(project_files: Sequence[Path], auth: str) -> Starlette:
    """Build the site. `auth` is `user:password`."""
    template = environment({}).get_template("inventory.html.j2")
    expected = b"Basic " + base64.b64encode(auth.encode())

    async def guard(request: Request, respond: RequestResponseEndpoint) -> Response:
        if not secrets.compare_digest(request.headers.get("authorization", "").encode(), expected):
            challenge = {"WWW-Authenticate": 'Basic realm="tabsra"'}
            return PlainTextResponse("Password needed.", 401, challenge)
        response = await respond(request)
        response.headers.update({"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"})
        return response

    def index(request: Request) -> Response:
        models = [_model(path) for path in project_files]
        page = template.render(models=models, overrides=OVERRIDES, damage=_damage)
        return HTMLResponse(page, headers={"Content-Security-Policy": _NOTHING_ELSE})

    def report(request: Request) -> Response:
        for model in map(_model, project_files):
            if model.get("slug") == request.path_params["slug"]:
                folder, name = request.path_params["folder"], request.path_params["name"]
                return _report(model, folder, name, request.query_params.get("sha256"))
        return PlainTextResponse("No such model.", 404)

    routes = [Route("/", index), Route("/{slug}/{folder:path}/{name}", report)]
    return Starlette(routes=routes, middleware=[Middleware(BaseHTTPMiddleware, dispatch=guard)])


@contextmanager
def serving(project_files: Sequence[Path], host: str, port: int, auth: str) -> Iterator[str]:
    """Serve the site from a thread, and yield its URL."""
    listener, url = listen(host, port)
    site = application(project_files, auth)
    server = uvicorn.Server(uvicorn.Config(site, log_level="error", timeout_graceful_shutdown=1))
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        yield url
    finally:
        server.should_exit = True
        thread.join()


def _model(path: Path) -> dict[str, Any]:
    """Read a project afresh. One that is broken shows its fault, and hides no other."""
    try:
        space = Workspace.open(path)
        history = space.registry.history()
    except EXPECTED as error:
        return {"name": path.name, "fault": cause_of(error)}
    return {
        "name": space.project.name,
        "slug": space.registry.slug,
        "space": space,
        "history": history,
        "refusals": [entry for entry in history.of(CardMade)[-1:] if not entry.version],
        "alerts": open_alerts(history),
        "retraining": space.project.schedule.retrain_on_drift and pending(history),
    }


def _damage(space: Workspace) -> str | None:
    try:
        space.registry.checked(space.version())
    except EXPECTED as error:
        return cause_of(error)
    return None


def _report(model: dict[str, Any], folder: str, name: str, sha256: str | None) -> Response:
    """Look the file up in the ledger, so that no path from a request reaches the disk."""
    registry = model["space"].registry
    for entry in model["history"].entries:
        stored = entry.event.folder == folder and entry.event.files.get(name)
        if name in _REPORTS and stored and sha256 in (None, stored):
            if faults := registry.damage(entry, [name]):
                return PlainTextResponse(f"Refused: {faults[0]}.", 409)
            policy = {"Content-Security-Policy": _SANDBOXED} if name == PAGE else None
            return FileResponse(registry.path(entry, name), headers=policy)
    return PlainTextResponse("No such report. Its project may not be served here.", 404)
