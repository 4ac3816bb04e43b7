"""Undoes the hard links into DVC's cache that release 0.2.0 turned on."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from gutenbpe.common.errors import warn
from gutenbpe.common.files import atomic_write
from gutenbpe.workspace.paths import Workspace

CACHE_TYPE = "hardlink,copy"


def separate_from_cache(ws: Workspace) -> None:
    """Give each linked file a copy of its own, and remove the entries that a write has damaged."""
    entries = {
        entry.stat().st_ino: entry
        for entry in (ws.root / ".dvc/cache/files/md5").glob("*/*")
        if entry.stat().st_nlink > 1
    }
    for path in _files(ws.root) if entries else ():
        if not (entry := entries.get(path.lstat().st_ino)) or not path.samefile(entry):
            continue
        with open(path, "rb") as linked, atomic_write(path) as own:
            md5 = hashlib.file_digest(linked, lambda: hashlib.md5(usedforsecurity=False))
            linked.seek(0)
            shutil.copyfileobj(linked, own)
        path.chmod(path.stat().st_mode | 0o200)
        if md5.hexdigest() != entry.parent.name + entry.name:
            entries.pop(entry.stat().st_ino).unlink()
            warn(
                f"{path} was edited through a link into DVC's cache, which has thereby lost its "
                "earlier version. The damaged entry is removed, so that it cannot be pushed"
            )
    shutil.rmtree(ws.data_dir / ".ran", ignore_errors=True)
    (ws.private_dir / "intact").unlink(missing_ok=True)


def _files(root: Path) -> Iterator[Path]:
    for folder, inner, names in os.walk(root):
        inner[:] = set(inner) - {".git", ".dvc"}
        yield from (Path(folder, name) for name in names)
