"""Finds and checks the user's own files that a provenance names: text, tokenizers, a template."""

import os
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import chain
from pathlib import Path, PurePosixPath, PureWindowsPath

from gutenbpe.audit.claim import Claim
from gutenbpe.audit.folders import check_folder, manifest_hashes
from gutenbpe.audit.links import Link, Status, check_file
from gutenbpe.common.errors import GutenbpeError
from gutenbpe.common.files import sha256_file
from gutenbpe.common.terminal import progress
from gutenbpe.provenance import record
from gutenbpe.provenance.record import Hashes, counted, local_sources, user_texts
from gutenbpe.provenance.shipped import has_placeholders
from gutenbpe.stages.provenance import named_paths
from gutenbpe.workspace.listing import entry_files, names_under
from gutenbpe.workspace.params import load_params
from gutenbpe.workspace.paths import Workspace

_LARGEST_BASE = 64 << 20

Found = dict[str, dict[str, Path]]
"""For each path in a provenance's params: its files by their names there, and where they lie."""


def check_sources(ws: Workspace, claim: Claim, found: Container[str] = ()) -> list[Link]:
    """The sources at their recorded paths, and any files that have joined their folders.

    The paths that have been `found` elsewhere are passed over.
    """
    named, recorded = _named(claim), local_sources(claim.provenance)
    for path in [path for path in named if path in found]:
        del named[path]
        recorded = {name: sha for name, sha in recorded.items() if not _is_in(name, path)}
    if outside := sorted(set(filter(_leaves_workspace, named)) - set(_own_paths(ws))):
        detail = "it lies outside this folder, so it is read only if params.yaml here names it too"
        return [Link(named[path], path, Status.UNREADABLE, detail=detail) for path in outside]
    links, folders = [], set()
    present: dict[str, str] = {}
    for path, stage in named.items():
        if (folder := record.folder_name(path)) not in recorded:
            if (ws.root / path).exists():
                present |= dict.fromkeys(_listing(ws, claim, path, path, recorded), stage)
        elif folder not in folders and (ws.root / path).is_dir():
            folders.add(folder)
            listed = _manifest(ws, claim, path, recorded)
            link = Link(stage, folder, Status.OK, recorded[folder])
            links += check_folder(ws, link, _listing(ws, claim, path, path, listed or ()), listed)
    steps = claim.provenance["stages"].items()
    readers = {file: stage for stage, step in steps for file in step["inputs"]}
    with progress("sources", len(recorded), " files") as advance:
        for file in recorded | present:
            # Only what the params lead to is opened, whatever else the provenance lists.
            if file in present:
                links.append(check_file(present[file], ws.root, file, recorded.get(file)))
            elif file not in folders:
                links.append(Link(readers[file], file, Status.MISSING, recorded[file]))
            advance(1)
    return links


def at_recorded_paths(ws: Workspace, claim: Claim, found: Container[str] = ()) -> Found:
    """The files that the build read, once `check_sources` has passed them."""
    recorded, files = local_sources(claim.provenance), {}
    for path in (path for path in _named(claim) if path not in found):
        if record.folder_name(path) in recorded:
            names = _listing(ws, claim, path, path, _manifest(ws, claim, path, recorded) or ())
        else:
            names = names_under(ws, path, recorded) if (ws.root / path).exists() else []
            names = [name for name in names if name in recorded]
        files[path] = {name: ws.root / name for name in names}
    return files


def find_sources(here: Workspace, claim: Claim, places: Sequence[Path]) -> tuple[list[Link], Found]:
    """Match the sources with these files and folders by hash, and link each to what was found.

    An export has no paths, so the sources in params.yaml here are tried for it too and, if no
    places are given, whatever lies here. Any other provenance may have its sources where it says.
    """
    recorded, is_export = local_sources(claim.provenance), has_placeholders(claim.provenance)
    named = [*places, *(here.root / path for path in (_own_paths(here) if is_export else ()))]
    nearby = sorted(here.root.glob("[!.]*")) if is_export and not places else []
    sizes = {entry["path"]: entry.get("bytes") for entry in claim.provenance["files"]}
    sha256, links, found, unused = cache(sha256_file), [], {}, dict.fromkeys(places)
    for path, stage in _named(claim).items():
        wanted = record.by_whole_paths(recorded, [path])
        name, expected = next(iter(wanted.items()), (path, None))
        at_named = _candidates(here, claim, path, named)
        for place, files in chain(at_named, _likely(here, claim, path, nearby, sizes.get(path))):
            hashes = {name: sha256(file) for name, file in files.items()}
            if wanted and record.by_whole_paths(hashes, [path]) == wanted:
                found[path] = files
                unused.pop(place, None)
                links.append(Link(stage, name, Status.OK, expected, expected, f"it is {place}"))
                break
        else:
            if is_export:
                links.append(Link(stage, name, Status.MISSING, expected, None, _about(claim, path)))
    if not is_export:
        links += check_sources(here, claim, found)
    if any(link.status.is_broken for link in links):
        detail = "it has the hash of no source; a folder must hold the same files under their names"
        strangers = [Link("files", str(p), Status.UNRECORDED, detail=detail) for p in unused]
        return links + strangers, {}
    return links, found | at_recorded_paths(here, claim, found)


def _candidates(
    here: Workspace, claim: Claim, path: str, places: Sequence[Path]
) -> Iterator[tuple[Path, dict[str, Path]]]:
    """Each place that may be this source, with its files by the names that they would have."""
    for place in places:
        top = os.path.abspath(place)
        # A rebuild cannot put a copy at an absolute path, and so reads the very file.
        if place.exists() and (not Path(path).is_absolute() or Path(path) == Path(top)):
            files = map(Path, _listing(here, claim, path, top))
            yield place, {Path(path, file.relative_to(top)).as_posix(): file for file in files}


def _likely(
    here: Workspace, claim: Claim, path: str, places: Sequence[Path], size: int | None
) -> Iterator[tuple[Path, dict[str, Path]]]:
    """Of places that nobody named, only those of the right size are read. A base has none."""
    for place in places:
        with suppress(GutenbpeError, OSError):
            for _, files in _candidates(here, claim, path, [place]):
                found = sum(file.stat().st_size for file in files.values())
                is_readable = all(f.is_file() and os.access(f, os.R_OK) for f in files.values())
                if is_readable and (found <= _LARGEST_BASE if size is None else found == size):
                    yield place, files


def _about(claim: Claim, path: str) -> str:
    """What the export says of a source, to help the receiver find it."""
    entries = zip(claim.params.files, user_texts(claim.provenance), strict=False)
    for text in (text for entry, text in entries if entry.path == path):
        size = f"{counted(text.bytes, 'byte')} in {counted(text.files, 'file')}"
        stated = text.group and f"group {text.group}", text.origin and f"from {text.origin}"
        return ", ".join(filter(None, [size, *stated]))
    return "the tokenizer that training started from"


def _listing(
    ws: Workspace, claim: Claim, source: str, path: str, recorded: Container[str] = ()
) -> list[str]:
    """The files at `path`, as the claim's release would list that source, and any `recorded`."""
    if claim.provenance["version"] < 3 or all(e.path != source for e in claim.params.files):
        return names_under(ws, path, recorded)
    read = (name for name in names_under(ws, path, recorded) if name in recorded)
    return sorted({*entry_files(ws, path), *read})


def _manifest(ws: Workspace, claim: Claim, path: str, recorded: Hashes) -> Hashes | None:
    for position, entry in enumerate(claim.params.files):
        if entry.path == path:
            return manifest_hashes(ws, position, path, recorded[record.folder_name(path)])
    return None


def _named(claim: Claim) -> dict[str, str]:
    return named_paths(claim.params, claim.stages)


def _is_in(name: str, path: str) -> bool:
    return PurePosixPath(name).is_relative_to(path)


def _leaves_workspace(path: str) -> bool:
    spelled = PureWindowsPath(path)  # which knows both kinds of slash, and drives
    return bool(spelled.anchor) or ".." in spelled.parts


def _own_paths(ws: Workspace) -> list[str]:
    """A provenance file may come from anyone; only the user's params.yaml can lead elsewhere."""
    with suppress(GutenbpeError, OSError):
        return list(named_paths(load_params(ws)))
    return []
