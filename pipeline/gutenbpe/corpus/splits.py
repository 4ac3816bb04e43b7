"""A split's text, its index, which says where each document ends, and its groups."""

import json
import os
from base64 import b64decode, b64encode
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, repeat
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from gutenbpe.common.errors import GutenbpeError, check_version
from gutenbpe.common.files import BLOCK_BYTES, atomic_write, read_json, stable_read, write_json
from gutenbpe.common.pools import FileSpan
from gutenbpe.corpus.document import Document, SourceMap

# Which group each document of a split is in.
#
# An index keeps its bytes in every release, so the groups are in a small file beside it.

GROUPS_VERSION = 1


class Run(NamedTuple):
    """Documents of one group that follow each other in a split."""

    group: str
    documents: int
    start: int
    end: int
    """With `start`, their place in the split's text."""
    bytes: int
    """Their size, without the separators between them."""


def groups_path(index_path: Path) -> Path:
    return index_path.with_name(f"{index_path.name.partition('.')[0]}.groups.json")


def write_runs(path: Path, runs: Iterable[Run]) -> None:
    write_json(path, {"version": GROUPS_VERSION, "runs": [run._asdict() for run in runs]})


def read_runs(path: Path) -> list[Run]:
    stored = read_json(path)
    check_version(
        stored.get("version") if isinstance(stored, dict) else None, GROUPS_VERSION, str(path)
    )
    try:
        runs = [Run(**run) for run in stored["runs"]]
        if all(tuple(map(type, run)) == (str, int, int, int, int) for run in runs):
            return runs
    except (KeyError, TypeError):
        pass
    raise GutenbpeError(f"{path} is damaged; `dvc repro` writes it again")


def extend(runs: list[Run], group: str, offset: int, size: int) -> None:
    """Note one more document."""
    if runs and (last := runs[-1]).group == group:
        runs[-1] = Run(group, last.documents + 1, last.start, offset + size, last.bytes + size)
    else:
        runs.append(Run(group, 1, offset, offset + size, size))


def bytes_by_group(runs: Iterable[Run]) -> dict[str, int]:
    """In the order of the groups' names."""
    sizes: Counter[str] = Counter()
    for run in runs:
        sizes[run.group] += run.bytes
    return dict(sorted(sizes.items()))


# A split's text and its index, which alone says where each document ends.

VERSION = 2
"""Only the index of curated text needs it. Any other is version 1, as release 0.1.0 wrote it."""
SEPARATOR = b"<|endoftext|>"

_to_json = json.JSONEncoder(ensure_ascii=False).encode


@dataclass(slots=True, kw_only=True)
class Entry(Document):
    """A document as the index has it: with its place in the split's text, and no blocks."""

    offset: int
    bytes: int


class SplitWriter:
    """Appends documents to a text, a separator between each two, and their entries to an index."""

    def __init__(self, text: BinaryIO, index: BinaryIO, version: int) -> None:
        self._text, self._index = text, index
        self._size = 0
        self.documents = 0
        self.runs: list[Run] = []
        index.write(b'{"version": %d}\n' % version)

    def add(self, document: Document) -> None:
        """Write one document, unless it is empty."""
        offset = None
        for block in filter(None, document.blocks):
            if offset is None:
                self._size += self._text.write(SEPARATOR) if self.documents else 0
                offset = self._size
            self._size += self._text.write(block)
        if offset is not None:
            self.documents += 1
            extend(self.runs, _group_of(document), offset, self._size - offset)
            rest = ', "is_record": true' if document.is_record else ""
            if seams := document.source_map.seams:
                rest += f', "seams": "{b64encode(seams).decode()}"'
            self._index.write(
                f'{{"source": {_to_json(document.source)}, "name": {_to_json(document.name)}, '
                f'"line": {document.line}, "offset": {offset}, "bytes": {self._size - offset}'
                f"{rest}}}\n".encode()
            )


def _group_of(document: Document) -> str:
    """Release 0.1.0 stored no groups, so its splits have just these two."""
    return document.group or ("books" if document.is_book else "files")


@contextmanager
def write_split(
    text_path: Path, index_path: Path, *, edited: bool = False
) -> Iterator[SplitWriter]:
    with atomic_write(index_path) as index, atomic_write(text_path) as text:
        yield (writer := SplitWriter(text, index, VERSION if edited else 1))
        write_runs(groups_path(index_path), writer.runs)


def read_groups(index_path: Path) -> list[Run]:
    """The runs of documents that share a group, in the split's order."""
    if (path := groups_path(index_path)).exists():
        return read_runs(path)
    runs: list[Run] = []
    for entry in _entries(index_path):
        extend(runs, _group_of(entry), entry.offset, entry.bytes)
    return runs


def group_bytes(index_path: Path) -> dict[str, int]:
    """How much text each group has in a split."""
    return bytes_by_group(read_groups(index_path))


def read_index(path: Path) -> Iterator[Entry]:
    """Each document's entry, with its group."""
    names = chain.from_iterable(repeat(run.group, run.documents) for run in read_groups(path))
    for entry in _entries(path):
        entry.group = next(names, "")
        if not entry.group:
            raise GutenbpeError(
                f"{groups_path(path)} does not match {path}; `dvc repro` writes both again"
            )
        yield entry


def _entries(path: Path) -> Iterator[Entry]:
    with stable_read(path) as file:
        try:
            check_version(json.loads(file.readline())["version"], VERSION, str(path))
            # One parse for many lines: an index may have millions.
            while lines := file.readlines(1 << 16):
                for row in json.loads(b"[%b]" % b",".join(lines)):
                    yield _entry(**row)
        except GutenbpeError:
            raise
        except (ValueError, TypeError, KeyError):
            raise GutenbpeError(f"{path} is damaged; `dvc repro` writes it again") from None


def _entry(
    source: Any,
    name: Any,
    line: Any,
    offset: Any,
    bytes: Any,
    is_record: Any = False,
    seams: Any = "",
) -> Entry:
    kinds = type(source), type(name), type(line), type(offset), type(bytes), type(is_record)
    if kinds != (str, str, int, int, int, bool) or bytes < 0:
        raise ValueError(source)
    source_map = SourceMap(1 if is_record else line, b64decode(seams, validate=True))
    row = line if is_record else None
    return Entry(source, (), "", row, source_map, name, offset=offset, bytes=bytes)


def read_documents(
    text_path: Path, index_path: Path, group: str | None = None
) -> Iterator[bytes | Iterator[bytes]]:
    """The bytes of each document, or of each in one group.

    A long one comes as blocks, which may break inside a character.
    """
    with stable_read(text_path) as file:
        for entry in _checked_entries(file, text_path, index_path, group):
            if entry.bytes <= 8 * BLOCK_BYTES:
                yield file.read(entry.bytes)
            else:
                yield read_span(text_path, entry.offset, entry.offset + entry.bytes)


def document_spans(text_path: Path, index_path: Path) -> Iterator[FileSpan]:
    """Where each document lies, for counting and encoding, whose workers read the text."""
    with stable_read(text_path) as file:
        text = FileSpan.of(text_path)
        for entry in _checked_entries(file, text_path, index_path, None):
            yield text.part(entry.offset, entry.offset + entry.bytes)


def _checked_entries(
    file: BinaryIO, text_path: Path, index_path: Path, group: str | None
) -> Iterator[Entry]:
    """With the open text placed at the start of each."""
    mismatch = GutenbpeError(
        f"{text_path} does not match {index_path}: one of them was changed or cut off; "
        "`dvc repro` writes both again"
    )
    size, end = os.fstat(file.fileno()).st_size, 0
    for number, entry in enumerate(read_index(index_path) if group else _entries(index_path)):
        gap = SEPARATOR if number else b""
        file.seek(end)
        if entry.offset != end + len(gap) or file.read(len(gap)) != gap:
            raise mismatch
        end = entry.offset + entry.bytes
        if end > size:
            raise mismatch
        if not group or entry.group == group:
            yield entry
    if end != size:
        raise mismatch


def read_span(path: Path, start: int, end: int) -> Iterator[bytes]:
    """Through a handle of its own, so that the reader may take the blocks at any time."""
    with stable_read(path) as file:
        file.seek(start)
        while block := file.read(min(BLOCK_BYTES, end - file.tell())):
            yield block
