"""Credentials, which project files name but never hold."""

import os
import re
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

from tabsra.core.errors import InputError, failure_class
from tabsra.core.files import replacing

#: Reads a Prefect Secret block by its name. The flows supply it.
BlockReader = Callable[[str], str]


def reveal(name: str, read_block: BlockReader | None = None) -> str:
    """Return the secret that `env:VARIABLE` or `block:secret-name` names."""
    kind, _, key = name.partition(":")
    if kind == "block" and read_block:
        return read_block(key)
    if kind == "env" and os.environ.get(key):
        return os.environ[key]
    raise InputError(f"The credentials `{name}` are not set here.")


def given_or_kept(variable: str, path: Path) -> tuple[str, Path | None]:
    """Return a variable's secret or else that in a private file, made if need be, and that file."""
    if given := os.environ.get(variable):
        return given, None
    if not (path.exists() and path.read_text().strip()):
        with replacing(path) as partial:
            partial.write_text(secrets.token_urlsafe(18))
    return path.read_text().strip(), path


@contextmanager
def reaching(what: str, secret: str) -> Iterator[None]:
    """Report any failure to reach `what` without the secret, which drivers like to quote."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # drivers and file systems share no base class
        cause = getattr(error, "orig", None) or getattr(error.__cause__, "orig", error)
        detail = (str(cause).strip() or type(cause).__name__).splitlines()[0]
        for part in sorted(_parts(secret), key=len, reverse=True):
            detail = detail.replace(part, "***")
        # `from None`, or the traceback that Prefect logs would hold the original message.
        raise failure_class(cause)(f"Cannot read {what}: {detail}") from None


def _parts(secret: str) -> set[str]:
    """Take a URL or JSON apart into all the pieces that could be, or hold, a password."""
    pieces = re.split(r'://|[:@?&=;"\s]', f"{secret} {unquote(secret)}")
    login = re.findall(r"://[^:]*:(.*)@", secret)
    return {part for part in (secret, *login, *pieces) if len(part) > 3}
