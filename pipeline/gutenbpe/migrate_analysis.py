"""Fills in what `gutenbpe diff` needs of a build that release 0.1.0 or 0.2.0 made."""

from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath


def default_group(source: str, languages: Mapping[str, str], paths: Iterable[str]) -> str | None:
    """Give a document of release 0.1.0, which stored no groups, the group that it gets today.

    That is a book's language, by its ebook number, or the path of the file's entry in `files`.
    """
    entries = map(PurePosixPath, paths)
    holding = (str(entry) for entry in entries if PurePosixPath(source).is_relative_to(entry))
    return languages.get(source) or next(holding, None)


def whole_code_sha256(code: str | None, version: int, is_shipped: bool) -> str | None:
    """Return the recorded hash of the code, unless it is of only a part, as in 0.2.0's export."""
    return None if is_shipped and version < 3 else code
