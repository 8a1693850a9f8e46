"""The HTTP routes, and the server that runs them."""

import asyncio
import random
import re
import secrets
import socket
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager

import uvicorn
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from tabsra.api.answering import Desk, RefusalError
from tabsra.api.contract import MAX_BYTES, REQUEST_ID, REQUEST_ID_PATTERN
from tabsra.api.following import Follower, log
from tabsra.api.metrics import Metrics
from tabsra.api.openapi import describe
from tabsra.core.errors import InputError

POLL_SECONDS = 0.25
_is_request_id = re.compile(REQUEST_ID_PATTERN).fullmatch
_Endpoint = Callable[[Request], Awaitable[Response]]


class Service:
    """Serves each project's approved version to those who have the key."""

    def __init__(self, followers: Sequence[Follower], key: str) -> None:
        self._followers, self._key, self._metrics = followers, key.encode(), Metrics(followers)
        self._desks = {follower.name: Desk(follower, self._metrics) for follower in followers}
        self._by_name = {
            d.follower.space.project.name: d for d in self._desks.values()
        } | self._desks
        routes = [
            Route("/models/{name}/decisions", self._guarded(self._decisions), methods=["POST"]),
            Route("/health", self._health),
            Route("/metrics", self._guarded(self._prometheus)),
            Route("/openapi.json", self._guarded(self._openapi)),
        ]
        self.app = Starlette(routes=routes, lifespan=self._following)

    def _guarded(self, endpoint: _Endpoint) -> _Endpoint:
        async def guarded(request: Request) -> Response:
            scheme, _, key = request.headers.get("authorization", "").partition(" ")
            if scheme.lower() == "bearer" and secrets.compare_digest(
                key.encode("latin-1"), self._key
            ):
                return await endpoint(request)
            refusal = {"error": "Send the service's key as `Authorization: Bearer KEY`."}
            return JSONResponse(refusal, 401, {"WWW-Authenticate": "Bearer"})

        return guarded

    async def _decisions(self, request: Request) -> Response:
        start = time.perf_counter()
        if not (desk := self._by_name.get(request.path_params["name"])):
            return JSONResponse({"error": f"The models here are: {', '.join(self._desks)}."}, 404)
        try:
            id = _request_id(request)
            answer = await desk.answer(id, await _body(request))
            response = Response(answer, 200, {REQUEST_ID: id}, "application/json")
        except RefusalError as refusal:
            response = JSONResponse(refusal.body, refusal.status)
        except InputError as error:  # from the log, without which nothing is answered
            log.error("%s: %s", desk.follower.name, error)
            response = JSONResponse({"error": str(error)}, 503)
        self._metrics.count_request(
            desk.follower.name, response.status_code, time.perf_counter() - start
        )
        return response

    async def _health(self, request: Request) -> Response:
        is_ready = all(
            desk.follower.served and desk.journal.is_sound for desk in self._desks.values()
        )
        return JSONResponse({"ready": is_ready}, 200 if is_ready else 503)

    async def _prometheus(self, request: Request) -> Response:
        return Response(self._metrics.text(), media_type=CONTENT_TYPE_LATEST)

    async def _openapi(self, request: Request) -> Response:
        return JSONResponse(
            describe({f.name: served for f in self._followers if (served := f.served)})
        )

    @asynccontextmanager
    async def _following(self, app: Starlette) -> AsyncIterator[None]:
        tasks = [asyncio.create_task(_follow(follower)) for follower in self._followers]
        yield
        for task in tasks:
            task.cancel()
        for desk in self._desks.values():
            desk.journal.close()


def run(app: Starlette, listener: socket.socket) -> None:
    """Serve until interrupted, and finish the requests in hand. None is written to a text log."""
    config = uvicorn.Config(
        app,
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=10,
    )
    uvicorn.Server(config).run([listener])


async def _follow(follower: Follower) -> None:
    while True:
        await asyncio.sleep(POLL_SECONDS)
        await asyncio.to_thread(follower.refresh)


def _request_id(request: Request) -> str:
    if (given := request.headers.get(REQUEST_ID)) is None:
        return (
            f"{time.time_ns():x}-{random.getrandbits(48):012x}"  # in order, which suits the index
        )
    if not _is_request_id(given):
        rule = f"{REQUEST_ID} must be 1 to 200 letters, digits or signs among _.:+=@-"
        raise RefusalError(422, rule, [{"field": REQUEST_ID, "message": rule}])
    return given


async def _body(request: Request) -> bytes:
    parts, size, stated = [], 0, int(request.headers.get("content-length", 0))
    try:
        async for part in request.stream():
            parts.append(part)
            if max(size := size + len(part), stated) > MAX_BYTES:
                raise RefusalError(413, f"A request may have up to {MAX_BYTES:,} bytes.")
    except ClientDisconnect:
        raise RefusalError(400, "The request was cut off.") from None
    return b"".join(parts)
