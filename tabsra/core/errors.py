"""The failures that a caller is expected to handle, and which of them are worth a retry.

Retrying a wrong password can lock the account, so only what is known to pass counts as an outage.
"""

import re
import ssl
from collections.abc import Iterable
from difflib import get_close_matches

#: Lost connection, deadlock, too many connections, busy lock, and timeout or shutdown.
_SQLSTATES = ("08", "40", "53300", "55P03", "57014", "57P0")
_SQLITE_CODES = ("SQLITE_BUSY", "SQLITE_LOCKED")
_HTTP_STATUSES = {408, 429, 500, 502, 503, 504}
_PHRASES = re.compile(
    r"(cannot|can't|could not|unable to|failed to) (connect|resolve)|is the server running"
    r"|connection (refused|reset|is lost|slots)|(lost|closed the) connection|disconnected"
    r"|gone away|eof detected|unreachable|no route to host|timeout|timed out|unavailable"
    r"|too many (clients|connections)|the database system is|database is locked",
    re.IGNORECASE,
)


class InputError(ValueError):
    """Bad input or usage. The message names the cause and, where there is one, the fix."""


class UnavailableError(InputError):
    """A database or server did not answer. Only this failure is worth a retry."""


#: The failures that are no bugs, and so need a message and no traceback.
EXPECTED = (InputError, OSError)


def cause_of(error: Exception) -> str:
    """Return the message of an expected failure."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: " * bool(error.filename) + f"{error.strerror}."
    return str(error)


def did_you_mean(name: object, known: Iterable[object]) -> str:
    """Return a sentence that offers the nearest known name, or nothing if none is near."""
    by_folded = {str(option).casefold(): option for option in known}
    near = get_close_matches(str(name).casefold(), by_folded, n=1)
    return f" Did you mean {by_folded[near[0]]!r}?" if near else ""


def failure_class(error: BaseException) -> type[InputError]:
    """Return the class to report a driver's or a file system's error as."""
    return UnavailableError if _may_pass(error) else InputError


def _may_pass(error: BaseException) -> bool:
    if state := getattr(error, "sqlstate", None):
        return str(state).startswith(_SQLSTATES)
    if code := getattr(error, "sqlite_errorname", None):
        return str(code).startswith(_SQLITE_CODES)
    if isinstance(status := getattr(error, "status", None), int):
        return status in _HTTP_STATUSES
    if isinstance(error, FileNotFoundError | PermissionError | ssl.SSLCertVerificationError):
        return False
    if isinstance(error, ConnectionError | TimeoutError):
        return True
    # libpq gives no code for a failure to connect. What it quotes are the names of users and hosts.
    return bool(_PHRASES.search(re.sub(r'"[^"]*"', "", str(error))))
