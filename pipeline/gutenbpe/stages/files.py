"""The files stage: one for each entry of `files`, which lets DVC watch the entry's path."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from gutenbpe.common.errors import GutenbpeError, check_version
from gutenbpe.common.files import read_json, write_json
from gutenbpe.common.parallel import sha256_files
from gutenbpe.corpus.document import Document
from gutenbpe.corpus.readers.reader import Reader, refuse_overlap
from gutenbpe.workspace.listing import entry_files, require_some
from gutenbpe.workspace.params import FilesEntry, Params
from gutenbpe.workspace.paths import Workspace

VERSION = 1


def run(ws: Workspace, params: Params, item: str) -> None:
    """`item` is DVC's name for the entry: file0, file1 and so on."""
    position = int(item.removeprefix("file"))
    entry = params.files[position]
    entry.refuse_removed_kind()
    names = require_some(entry_files(ws, entry.path, warns=True), entry.path)
    write_manifest(ws, position, entry, names)
    # DVC hashes the folder after this stage, so its lock would cover a file that came meanwhile.
    if entry_files(ws, entry.path) != names:
        raise _changed(entry.path)


def write_manifest(ws: Workspace, position: int, entry: FilesEntry, names: Iterable[str]) -> None:
    """Hash these files of an entry. Later stages read them and no others."""
    write_json(ws.manifest(position), _manifest(ws, entry, names))


def readers(ws: Workspace, params: Params) -> list[Reader]:
    """For each entry, the reader of the files in its manifest."""
    found = [
        Reader([(entry.path, _read_manifest(ws, position)[1])], entry.read_options, ws.root)
        for position, entry in enumerate(params.files)
    ]
    refuse_overlap(found)
    return found


def read_checked(
    ws: Workspace, entry: FilesEntry, position: int, reader: Reader
) -> Iterator[Document]:
    """An entry's documents, and then proof that its manifest still holds."""
    recorded, names = _read_manifest(ws, position)
    group = entry.group or Path(entry.path).as_posix()
    for text in reader.texts():
        yield Document(text.source, text.blocks, group, text.row, split=text.split)
    if (found := _manifest(ws, entry, names)) != recorded:
        differing = (item["path"] for item in found["contents"] if item not in recorded["contents"])
        raise _changed(next(differing, entry.path))


def _read_manifest(ws: Workspace, position: int) -> tuple[dict[str, Any], list[str]]:
    """The manifest, and the names of its files."""
    path = ws.manifest(position)
    recorded = read_json(path, trusted=True)
    check_version(
        recorded.get("version") if isinstance(recorded, dict) else None, VERSION, str(path)
    )
    try:
        return recorded, [str(item["path"]) for item in recorded["contents"]]
    except (KeyError, TypeError):
        raise GutenbpeError(f"{path} is damaged; `dvc repro` writes it again") from None


def _changed(path: str) -> GutenbpeError:
    return GutenbpeError(
        f"{path} changed after it was hashed; run again once nothing is writing to it"
    )


def _manifest(ws: Workspace, entry: FilesEntry, names: Iterable[str]) -> dict[str, Any]:
    files = {name: ws.root / name for name in names}
    for name in files:
        if name.encode(errors="ignore").decode() != name:
            raise GutenbpeError(
                f"the name of {name!a} is not UTF-8, so it can't be recorded; rename it"
            )
    hashes = sha256_files(files.values())
    contents = [
        {"path": name, "bytes": file.stat().st_size, "sha256": hashes[file]}
        for name, file in files.items()
    ]
    return {"version": VERSION, "path": entry.path, "field": entry.field, "contents": contents}
