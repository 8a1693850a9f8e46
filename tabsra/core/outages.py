"""Telling an outage, which may pass by itself, from a refusal, which a retry only repeats.

Retrying a wrong password can lock the account, so whatever is not known to pass is a refusal.
"""

import re
import ssl

from tabsra.core.errors import InputError, UnavailableError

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
