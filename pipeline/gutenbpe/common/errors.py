"""The error for bad input, and warnings for the terminal."""

import sys


class GutenbpeError(ValueError):
    """Bad input or a failed check. The message names the cause and the way out."""


class InvalidTextError(GutenbpeError):
    """Bytes that should be UTF-8 are not. Callers that know the file catch this to name it."""


class LimitError(GutenbpeError):
    """A file is too large or too deep to read. Callers that forgive damage let this through."""


def warn(message: str) -> None:
    """Tell the person at the terminal of something that doesn't stop the work."""
    print(f"warning: {message}", file=sys.stderr)


def check_version(found: object, supported: int, what: str) -> None:
    """Refuse a stored file whose format version this release cannot read."""
    if type(found) is not int or found < 1:
        raise GutenbpeError(f"{what} has no valid format version (found {found!r}); it is damaged")
    if found > supported:
        raise GutenbpeError(
            f"{what} has format version {found}, and this gutenbpe reads up to {supported}; "
            "upgrade gutenbpe"
        )
