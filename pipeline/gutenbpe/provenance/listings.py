"""A provenance knows a folder by one hash of its listing, so that git gets no name from inside."""

from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath
from typing import Any

from gutenbpe.common.files import sha256_bytes
from gutenbpe.provenance.record import Hashes

Entry = Mapping[str, Any]


def summary(entry: Entry) -> Entry:
    """An entry of `files` with its `bytes`, its `sha256` and, for a folder, how many `files`.

    It takes a manifest, or an entry of a provenance of any version.
    """
    if "sha256" in entry:
        return entry
    if (facts := entry.get("summary")) is None:
        hashes, path = hashes_of(entry), entry["path"]
        facts = {"bytes": sum(item["bytes"] for item in entry["contents"])}
        if of_lone_file := hashes.get(PurePosixPath(path).as_posix()):
            facts["sha256"] = of_lone_file
        else:
            facts = {"files": len(hashes), **facts, "sha256": listing_sha256(path, hashes)}
    return {"path": entry["path"], "field": entry["field"], **facts}


def name_of(entry: Entry) -> str:
    """A summary's name among a stage's inputs."""
    path = entry["path"]
    return folder_name(path) if "files" in entry else PurePosixPath(path).as_posix()


def hashes_of(manifest: Entry) -> Hashes:
    return {item["path"]: item["sha256"] for item in manifest["contents"]}


def by_whole_paths(hashes: Hashes, paths: Iterable[str]) -> Hashes:
    """One hash for each of these files and folders, given those of the files.

    A folder's name ends in a slash. A path with no file among `hashes` is left out.
    """
    whole = {}
    for path in paths:
        file, folder = PurePosixPath(path).as_posix(), folder_name(path)
        if name := next((name for name in (file, folder) if name in hashes), None):
            whole[name] = hashes[name]
        elif inside := [name for name in hashes if PurePosixPath(name).is_relative_to(path)]:
            whole[folder] = listing_sha256(path, {name: hashes[name] for name in inside})
    return whole


def listing_sha256(folder: str, hashes: Hashes) -> str:
    """The hash of what `sha256sum` prints in the folder for these files: in-toto's `dirHash`."""
    inside = sorted((str(PurePosixPath(n).relative_to(folder)), sha) for n, sha in hashes.items())
    lines = "".join(f"{sha}  {name}\n" for name, sha in inside)
    return sha256_bytes(lines.encode(errors="surrogateescape"))


def folder_name(path: str) -> str:
    return f"{PurePosixPath(path)}/"
