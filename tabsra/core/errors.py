"""The failures that a caller is expected to handle."""

from collections.abc import Iterable
from difflib import get_close_matches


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
