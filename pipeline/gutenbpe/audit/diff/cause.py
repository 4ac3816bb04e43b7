"""What differs in how two tokenizers were made."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from gutenbpe.audit.diff.recipe import Recipe, flattened
from gutenbpe.provenance.listings import listing_sha256
from gutenbpe.provenance.record import Hashes

T = TypeVar("T")

_SECTIONS_FIRST = ("train", "curate", "split", "strip", "files")
"""Those that shape the tokenizer, which must not be the ones that a summary leaves out."""
_BOOK_FACTS = ("text", "download", "chapters", "group")


@dataclass(frozen=True)
class Changes(Generic[T]):
    added: list[T]
    dropped: list[T]
    changed: list[T]

    def __bool__(self) -> bool:
        return bool(self.added or self.dropped or self.changed)


@dataclass(frozen=True)
class BookChange:
    ebook: int
    title: str | None
    differs_in: list[str]


@dataclass(frozen=True)
class ValueChange:
    """A value is None where it is not set."""

    name: str
    a: Any
    b: Any


@dataclass(frozen=True)
class CodeChange:
    """The two releases, and the stages whose code differs if both sides say."""

    a: str
    b: str
    stages: list[str] | None

    def __bool__(self) -> bool:
        return self.a != self.b or bool(self.stages)


@dataclass(frozen=True)
class Cause:
    """A part is None where a side has no record of it."""

    books: Changes[BookChange]
    files: Changes[str] | None
    params: list[ValueChange]
    own_stages: list[ValueChange] | None
    code: CodeChange | None

    def __bool__(self) -> bool:
        return any(vars(self).values())


def cause(a: Recipe, b: Recipe) -> Cause:
    files = own_stages = None
    if a.files is not None and b.files is not None:
        before, after = a.files, b.files
        if a.later_files is not None and b.later_files is not None:
            before, after = before | a.later_files, after | b.later_files
        files = _files(_in_folders(before, after), _in_folders(after, before))
    if a.own_stages is not None and b.own_stages is not None:
        own_stages = _values(a.own_stages, b.own_stages)
    return Cause(_books(a.books, b.books), files, _params(a, b), own_stages, _code(a, b))


def _books(a: Mapping[int, Any], b: Mapping[int, Any]) -> Changes[BookChange]:
    changed = []
    for ebook in sorted(a.keys() & b.keys()):
        pairs = {fact: (a[ebook].get(fact), b[ebook].get(fact)) for fact in _BOOK_FACTS}
        if facts := [fact for fact, (x, y) in pairs.items() if None not in (x, y) and x != y]:
            changed.append(BookChange(ebook, b[ebook]["title"], facts))
    return Changes(
        [BookChange(ebook, b[ebook]["title"], []) for ebook in sorted(b.keys() - a.keys())],
        [BookChange(ebook, a[ebook]["title"], []) for ebook in sorted(a.keys() - b.keys())],
        changed,
    )


def _in_folders(files: Hashes, others: Hashes) -> Hashes:
    """A folder that the other side knows only as a whole is compared as a whole."""
    files = dict(files)
    for folder in (name for name in others if name.endswith("/") and name not in files):
        if inside := {name: files.pop(name) for name in list(files) if name.startswith(folder)}:
            files[folder] = listing_sha256(folder, inside)
    return files


def _files(a: Hashes, b: Hashes) -> Changes[str]:
    changed = sorted(name for name in a.keys() & b.keys() if a[name] != b[name])
    return Changes(sorted(b.keys() - a.keys()), sorted(a.keys() - b.keys()), changed)


def _params(a: Recipe, b: Recipe) -> list[ValueChange]:
    changes = []
    for section in dict.fromkeys([*_SECTIONS_FIRST, *a.params]):
        if section in a.params and section in b.params:
            compare = _entries if section == "files" else _values
            changes += compare(a.params[section], b.params[section])
    return changes


def _entries(a: Mapping[str, Any], b: Mapping[str, Any]) -> list[ValueChange]:
    """The list of `files`, and then the keys of each entry that both have."""
    paths = [[entry["path"] for entry in side.values()] for side in (a, b)]
    changes = _values({"files": paths[0]}, {"files": paths[1]})
    for name in (name for name in a if name in b):
        changes += _values(dict(flattened(name, a[name])), dict(flattened(name, b[name])))
    return changes


def _values(a: Mapping[str, Any], b: Mapping[str, Any]) -> list[ValueChange]:
    pairs = (ValueChange(name, a.get(name), b.get(name)) for name in {**a, **b})
    return [pair for pair in pairs if pair.a != pair.b]


def _code(a: Recipe, b: Recipe) -> CodeChange | None:
    if a.release is None or b.release is None:
        return None
    if a.code is None or b.code is None:
        return CodeChange(a.release, b.release, None)
    stages = [name for name in b.code if name in a.code and a.code[name] != b.code[name]]
    return CodeChange(a.release, b.release, stages)
