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

from tabsra.errors import InputError
from tabsra.lifecycle.workspace import CARD, PAGE, REPORT, SIGN_OFF, Workspace
from tabsra.network import listen
from tabsra.report.pages import environment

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
            return PlainTextResponse(
                "Password needed.", 401, {"WWW-Authenticate": 'Basic realm="tabsra"'}
            )
        response = await respond(request)
        response.headers.update({"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"})
        return response

    def index(request: Request) -> Response:
        page = template.render(models=[_model(path) for path in project_files])
        return HTMLResponse(page, headers={"Content-Security-Policy": _NOTHING_ELSE})

    def report(request: Request) -> Response:
        for model in map(_model, project_files):
            if model.get("slug") == request.path_params["slug"]:
                return _report(model, request.path_params["folder"], request.path_params["name"])
        return PlainTextResponse("No such model.", 404)

    routes = [Route("/", index), Route("/{slug}/{folder:path}/{name}", report)]
    return Starlette(routes=routes, middleware=[Middleware(BaseHTTPMiddleware, dispatch=guard)])


@contextmanager
def serving(project_files: Sequence[Path], host: str, port: int, auth: str) -> Iterator[str]:
    """Serve the site from a thread, and yield its URL."""
    listener, url = listen(host, port)
    settings = uvicorn.Config(
        application(project_files, auth), log_level="error", timeout_graceful_shutdown=1
    )
    server = uvicorn.Server(settings)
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
    except InputError as error:
        return {"name": path.name, "fault": str(error)}
    return {
        "name": space.project.name,
        "slug": space.registry.slug,
        "space": space,
        "history": history,
    }


def _report(model: dict[str, Any], folder: str, name: str) -> Response:
    """Look the file up in the ledger, so that no path from a request reaches the disk."""
    registry = model["space"].registry
    for entry in model["history"].entries:
        if (
            name in _REPORTS
            and entry.details.get("folder") == folder
            and name in entry.details["files"]
        ):
            if faults := registry.damage(entry, [name]):
                return PlainTextResponse(f"Refused: {faults[0]}.", 409)
            policy = {"Content-Security-Policy": _SANDBOXED} if name == PAGE else None
            return FileResponse(registry.path(entry, name), headers=policy)
    return PlainTextResponse("No such report.", 404)
