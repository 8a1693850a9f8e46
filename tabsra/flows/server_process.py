"""Prefect's server as a child process: `python -m tabsra.flows.server_process SOCKET FOLDER MODE`.

It serves a socket that its parent has bound, so there is no race for a port, and it ends
when its standard input closes, so it cannot outlive a parent that is killed.
"""

import asyncio
import gc
import os
import socket
import sys
import threading
import time
from importlib.metadata import version
from pathlib import Path

import uvicorn
from filelock import FileLock

_GRACE_SECONDS = 5


def main(descriptor: int, folder: Path, with_ui: bool) -> None:
    """Serve until the parent lets go."""
    orphaned = threading.Event()
    threading.Thread(target=_end_with_parent, args=(orphaned,), daemon=True).start()
    gc.disable()  # while the application is built, which lives to the end
    from prefect.server.api.server import create_app

    from tabsra.flows.owners import noting_owners

    _migrate(folder)
    app = noting_owners(create_app(ephemeral=not with_ui, final=True), folder)
    gc.freeze()
    gc.enable()
    server = uvicorn.Server(uvicorn.Config(app, log_level="critical", timeout_graceful_shutdown=1))

    def stop_when_orphaned() -> None:
        orphaned.wait()
        server.should_exit = True

    threading.Thread(target=stop_when_orphaned, daemon=True).start()
    server.run(sockets=[socket.socket(fileno=descriptor)])
    os._exit(0)  # unloading the server's modules would take another second


def _end_with_parent(orphaned: threading.Event) -> None:
    os.read(sys.stdin.fileno(), 1)
    orphaned.set()
    time.sleep(_GRACE_SECONDS)
    os._exit(1)


def _migrate(folder: Path) -> None:
    """Migrate once per release of Prefect, and never in two processes at once."""
    from prefect.server.database import provide_database_interface

    async def migrate() -> None:
        database = provide_database_interface()
        await database.create_db()
        await (await database.engine()).dispose()

    done = folder / f"migrated-{version('prefect')}"
    with FileLock(folder / "migration.lock"):
        if not (done.exists() and (folder / "prefect.db").exists()):
            if not any(folder.glob("migrated-*")):  # a first migration was cut short
                for leftover in folder.glob("prefect.db*"):
                    leftover.unlink()
            asyncio.run(migrate())
            done.touch()


if __name__ == "__main__":
    main(int(sys.argv[1]), Path(sys.argv[2]), sys.argv[3] == "ui")
