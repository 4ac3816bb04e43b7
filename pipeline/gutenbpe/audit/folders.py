"""Checks a folder, which the provenance gives only as the hash of its listing."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from gutenbpe.audit.links import Link, Status, check_file
from gutenbpe.common.errors import GutenbpeError
from gutenbpe.common.files import read_json
from gutenbpe.common.terminal import progress
from gutenbpe.provenance import record
from gutenbpe.provenance.record import Hashes, counted
from gutenbpe.workspace.paths import Workspace


def check_folder(
    ws: Workspace, link: Link, names: Sequence[str], listed: Hashes | None
) -> list[Link]:
    """Hold the files with these names to the hash that the folder's link expects.

    Gives one link if all is well. Otherwise the files that the build `listed` show which differ.
    """
    files = {}
    with progress("sources", len(names), " files") as advance:
        for name in names:
            files[name] = check_file(link.stage, ws.root, name, None)
            advance(1)
    if unread := [file for file in files.values() if not file.found]:
        return unread
    hashes = {name: str(file.found) for name, file in files.items()}
    link = replace(link, found=record.listing_sha256(link.path, hashes))
    if link.found == link.expected:
        return [link.marked(Status.OK, counted(len(files), "file"))]
    if listed is None:
        detail = f"it has {counted(len(files), 'file')}, and they are not what was read"
        if link.stage == "files":
            detail += f"; with the build's {Workspace.files_dir} at hand, the audit names them"
        return [link.marked(Status.CHANGED, detail)]
    links = [file for name, file in files.items() if name not in listed]
    for name, sha256 in listed.items():
        if name not in files:
            links.append(Link(link.stage, name, Status.MISSING, sha256))
        elif hashes[name] != sha256:
            links.append(Link(link.stage, name, Status.CHANGED, sha256, hashes[name]))
    return links


def manifest_hashes(ws: Workspace, position: int, path: str, expected: str) -> Hashes | None:
    """The files in an entry's manifest, which is believed only if it has the recorded hash."""
    with suppress(GutenbpeError, OSError, LookupError, TypeError, ValueError):
        hashes = record.hashes_of(read_json(ws.manifest(position), trusted=True))
        if record.listing_sha256(path, hashes) == expected:
            return hashes
    return None
