"""Group commit: the requests that arrive during one write to the disk share the next."""

import asyncio
import math
import time
from concurrent.futures import ThreadPoolExecutor

from tabsra.registry.decisions import MAX_APPENDED, LogWriter, Request

_UNSOUND_SECONDS = 30


class Journal:
    """One project's log, written from a thread of its own."""

    def __init__(self, writer: LogWriter) -> None:
        self._writer, self._thread = writer, ThreadPoolExecutor(1)
        self._waiting: list[tuple[Request, asyncio.Future[Request]]] = []
        self._writing: asyncio.Task[None] | None = None
        self._failed = -math.inf

    @property
    def is_sound(self) -> bool:
        """Whether no write has failed of late."""
        return time.monotonic() - self._failed > _UNSOUND_SECONDS

    def append(self, request: Request) -> asyncio.Future[Request]:
        """Give the first request with this id, once that is on the disk."""
        done = asyncio.get_running_loop().create_future()
        self._waiting.append((request, done))
        self._writing = self._writing or asyncio.create_task(self._write())
        return done

    async def find(self, id: str) -> Request | None:
        return await asyncio.wrap_future(self._thread.submit(self._writer.find, id))

    def close(self) -> None:
        self._thread.shutdown()
        self._writer.close()

    async def _write(self) -> None:
        while group := self._waiting[:MAX_APPENDED]:
            del self._waiting[:MAX_APPENDED]
            job = self._thread.submit(self._writer.append, [request for request, _ in group])
            written = asyncio.wrap_future(job)
            await asyncio.wait([written])
            if error := written.exception():
                self._failed = time.monotonic()
            for position, (_, done) in enumerate(group):
                if done.cancelled():
                    continue
                if error:
                    done.set_exception(error)
                else:
                    done.set_result(written.result()[position])
        self._writing = None
