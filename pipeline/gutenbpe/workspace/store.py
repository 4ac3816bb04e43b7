"""Where a workspace finds the downloads that it has, so that no book is fetched twice.

A download waits in .gutenbpe/store, under its SHA-256, until the download stage moves it to
data/raw. It can't go there at once, because `dvc checkout` and `dvc exp run` remove the files that
dvc.lock doesn't list. A file is checked against its hash at every use, and a damaged one counts as
missing.
"""

import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from gutenbpe.common.errors import GutenbpeError
from gutenbpe.common.files import read_bytes, read_json, sha256_file, write_bytes, write_json
from gutenbpe.workspace.paths import Workspace

NOTE_VERSION = 1
_DVC_OBJECTS = ".dvc/cache/files/md5"


class Store:
    """The downloads in data/raw, those that wait to go there, and those that DVC has cached."""

    def __init__(self, ws: Workspace) -> None:
        self._ws = ws

    def find(self, ebook: int, sha256: str) -> Path | None:
        """Return the path of the book's file that has this hash, if there is one."""
        return next((path for path in self._places(ebook, sha256) if _holds(path, sha256)), None)

    def read(self, ebook: int, sha256: str) -> bytes | None:
        path = self.find(ebook, sha256)
        return read_bytes(path) if path else None

    def put(self, ebook: int, data: bytes, sha256: str) -> Path:
        """Keep a download unless data/raw has it already, and return its path."""
        if not _holds(path := self._ws.raw(ebook), sha256):
            write_bytes(path := self._ws.store_dir / sha256, data)
        return path

    def install(self, files: Mapping[int, tuple[str, Path]]) -> None:
        """Put these books' files, given by hash and path, in data/raw, and keep no other copy."""
        moved: dict[Path, Path] = {}  # Two books may have one file.
        for ebook, (sha256, found) in files.items():
            raw, waiting = self._ws.raw(ebook), self._ws.store_dir / sha256
            if found != raw:
                raw.unlink(missing_ok=True)  # It may be a link into DVC's cache.
                if found == waiting and found not in moved:
                    moved[found] = Path(shutil.move(found, raw))
                else:
                    write_bytes(raw, read_bytes(moved.get(found, found)))
        for sha256, _ in files.values():
            (self._ws.store_dir / sha256).unlink(missing_ok=True)

    def remember(self, name: str, sha256: str, **facts: Any) -> None:
        """Note the hash of a download that no pin gives, under a name that the next run knows."""
        write_json(self._note(name), {"version": NOTE_VERSION, "sha256": sha256, "facts": facts})

    def recall(self, name: str, ebook: int) -> tuple[bytes, dict[str, Any]] | None:
        """Return the download that a note names, and the note's facts."""
        with suppress(FileNotFoundError, GutenbpeError):
            match read_json(self._note(name)):
                case {"version": version, "sha256": str(sha256), "facts": dict(facts)}:
                    data = self.read(ebook, sha256) if version == NOTE_VERSION else None
                    return None if data is None else (data, facts)
        return None

    def forget(self, name: str) -> None:
        self._note(name).unlink(missing_ok=True)

    def _note(self, name: str) -> Path:
        return self._ws.store_dir / f"{name}.json"

    def _places(self, ebook: int, sha256: str) -> Iterator[Path]:
        yield self._ws.raw(ebook)
        yield self._ws.store_dir / sha256
        yield from self._cached.get(self._ws.raw(ebook).name, ())

    @cached_property
    def _cached(self) -> dict[str, set[Path]]:
        """The objects in DVC's cache, by the name that they had in any folder of any build.

        DVC's own API would see only what one dvc.lock lists, and might ask a remote. A cache that
        has been moved out of .dvc is not searched.
        """
        objects, by_name = self._ws.root / _DVC_OBJECTS, defaultdict(set)
        for listing in objects.glob("*/*.dir"):
            with suppress(OSError, GutenbpeError, LookupError, TypeError):
                for file in read_json(listing):
                    by_name[file["relpath"]].add(file["md5"])
        return {
            name: {objects / md5[:2] / md5[2:] for md5 in hashes}
            for name, hashes in by_name.items()
            if name.removesuffix(".txt").isdecimal()
        }


def _holds(path: Path, sha256: str) -> bool:
    return path.is_file() and sha256_file(path) == sha256
