"""Where Project Gutenberg keeps a book, and a mirror that is a folder."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from gutenbpe.common.errors import GutenbpeError
from gutenbpe.common.files import stable_read

MAIN_SITE = "https://www.gutenberg.org"
OFFICIAL_MIRROR = "https://gutenberg.pglaf.org"


def source_url(path: str) -> str:
    """The canonical address of a file, whichever mirror it came from."""
    return f"{MAIN_SITE}/{path}"


def landing_page(ebook: int) -> str:
    return f"{MAIN_SITE}/ebooks/{ebook}"


def candidate_paths(ebook: int, pinned: str | None = None) -> list[str]:
    """The pinned path, the website's two, then those of a mirror made with rsync.

    >>> candidate_paths(1661)[:3]
    ['cache/epub/1661/pg1661.txt', 'files/1661/1661-0.txt', '1/6/6/1661/1661-0.txt']
    """
    shelf = "/".join(str(ebook)[:-1] or "0")
    paths = [pinned] if pinned else []
    paths += [f"cache/epub/{ebook}/pg{ebook}.txt", f"files/{ebook}/{ebook}-0.txt"]
    paths += [f"{shelf}/{ebook}/{ebook}{kind}.txt" for kind in ("-0", "", "-8")]
    return list(dict.fromkeys(paths))


class MirrorError(GutenbpeError):
    """A mirror failed, as opposed to lacking a file. Its other paths aren't worth trying."""


def too_large(limit: int) -> MirrorError:
    return MirrorError(f"the file is over the limit of {limit >> 20} MiB")


class Mirror(Protocol):
    name: str
    is_remote: bool
    reached: bool
    """Whether it has answered anything, even with an error."""

    def fetch(self, path: str, limit: int, looks_whole: Callable[[bytes], bool]) -> bytes | None:
        """The file, or None if the mirror lacks it.

        `looks_whole` judges a reply whose end can't be told from a broken connection.
        """


class FolderMirror:
    is_remote = False

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.name = os.path.abspath(folder)
        # An empty folder is what a share that isn't mounted looks like.
        self.reached = os.access(folder, os.R_OK) and folder.is_dir() and bool(os.listdir(folder))

    def fetch(self, path: str, limit: int, looks_whole: Callable[[bytes], bool]) -> bytes | None:
        if not self.reached:
            raise MirrorError("the folder is missing, empty or unreadable")
        file = self._folder / path
        try:
            if not file.is_file():
                return None
            if file.stat().st_size > limit:
                raise too_large(limit)
            with stable_read(file) as stream:
                return stream.read()
        except (OSError, GutenbpeError) as error:
            raise MirrorError(f"{path}: {getattr(error, 'strerror', error)}") from None
