"""The command line. Each command imports what it needs only when it runs."""

import gc
import io
import json
import os
import signal
import sys
import threading

import typer

from tabsra.cli import govern, install, train, use
from tabsra.cli.console import BAD_INPUT, say
from tabsra.core.errors import EXPECTED, cause_of

app = typer.Typer(
    help="From a table to a governed, self-explaining model and its PDF model card.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they would print local variables, and so applicants' rows
)
_MAKE_AND_USE = (
    install.demo,
    train.init,
    train.preview,
    train.run,
    use.score,
    use.explain,
    use.monitor,
    use.export,
)
_DECIDE = govern.approve, govern.reject, govern.rollback, govern.close_alert
_SERVE = install.serve, install.api, use.shadow
for command in (*_MAKE_AND_USE, govern.versions, govern.verify, *_DECIDE, *_SERVE):
    app.command()(command)


def invoke() -> int:
    """Run a command. Bad input ends in a message and status 2; only a bug has a traceback."""
    try:
        app(prog_name="tabsra")
    except SystemExit as end:
        return int(end.code or 0)
    except EXPECTED as error:
        message = cause_of(error)
        say(f"Error: {message}", "red", error=True)
        if "--json" in sys.argv:
            print(json.dumps({"error": message}))
    return BAD_INPUT


def main() -> None:
    """Run the `tabsra` program."""
    # The libraries make millions of objects that live to the end. Sweeping them as often as
    # Python would, and once more on the way out, takes a quarter of a short run.
    gc.set_threshold(200_000, 50, 100)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a scheduler's locale may know ASCII only
            stream.reconfigure(errors="backslashreplace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # tidy up as after Ctrl-C
    status = invoke()
    gc.freeze()
    # At exit Prefect retries each unsent event, for minutes if its server is gone.
    sys.stdout.flush()
    deadline = threading.Timer(3, os._exit, [status])
    deadline.daemon = True
    deadline.start()
    sys.exit(status)
