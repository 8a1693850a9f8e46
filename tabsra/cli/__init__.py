"""The command line. Each command imports what it needs only when it runs."""

import json
import sys

import typer

from tabsra.cli import train
from tabsra.cli.console import BAD_INPUT, say
from tabsra.errors import InputError

app = typer.Typer(
    help="From a table to a governed, self-explaining model and its PDF model card.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they would print local variables, and so applicants' rows
)
for command in (train.init, train.run):
    app.command()(command)


def main() -> None:
    """Run a command. Bad input ends in a message and status 2; only a bug has a traceback."""
    try:
        app()
    except (InputError, OSError) as error:
        message = str(error)
        if isinstance(error, OSError) and error.strerror:
            message = (
                f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
            )
        say(f"Error: {message}", "red", error=True)
        if "--json" in sys.argv:
            print(json.dumps({"error": message}))
        sys.exit(BAD_INPUT)
