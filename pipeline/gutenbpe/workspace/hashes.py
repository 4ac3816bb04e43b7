"""The SHA-256 of outputs that a stage has hashed already, so that a later one needn't read them.

Like DVC, it knows a file by its inode, size and time of change. Only the stages use it: an audit
reads every byte.
"""

import json
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from gutenbpe.common.files import write_bytes
from gutenbpe.common.parallel import sha256_files
from gutenbpe.workspace.paths import Workspace


def stamp_of(path: Path) -> str:
    """Take it before reading the file, so that a change meanwhile makes the note void."""
    status = os.stat(path)
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns}"


def hashes_of_outputs(ws: Workspace, stage: str, paths: Iterable[Path]) -> dict[Path, str]:
    """Hash the files that no stage has a note of, and note them all."""
    stamps = {path: stamp_of(path) for path in paths}
    noted = _noted(ws)
    hashes = {path: noted[stamp] for path, stamp in stamps.items() if stamp in noted}
    hashes |= sha256_files([path for path in stamps if path not in hashes])
    note_hashes(ws, stage, {stamps[path]: hashes[path] for path in stamps})
    return hashes


def note_hashes(ws: Workspace, stage: str, by_stamp: Mapping[str, str]) -> None:
    """In place of the stage's earlier notes. A run in a scratch folder has none."""
    if not ws.data_root:
        with suppress(OSError):  # a full disk is for the stage's own outputs to report
            write_bytes(ws.hashes_dir / stage, json.dumps(by_stamp).encode())


def _noted(ws: Workspace) -> dict[str, str]:
    noted: dict[str, str] = {}
    for path in () if ws.data_root else ws.hashes_dir.glob("[!.]*"):
        with suppress(ValueError, TypeError):  # a damaged note is none
            noted |= json.loads(path.read_bytes())
    return noted
