"""What differs in how two tokenizers were made."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Any, Generic, TypeVar

from gutenbpe.common.files import read_json, sha256_file
from gutenbpe.common.parallel import sha256_files
from gutenbpe.provenance import record as listings
from gutenbpe.provenance import shipped
from gutenbpe.provenance.record import Hashes, Provenance, listing_sha256, local_sources, outputs
from gutenbpe.stages.provenance import named_paths, recorded_params, with_all_books
from gutenbpe.workspace.listing import entry_files, names_under
from gutenbpe.workspace.params import Book, Params, load_params, parse_params
from gutenbpe.workspace.paths import Workspace

# What a tokenizer was made from, in one form for every release.


@dataclass(frozen=True)
class Recipe:
    """None stands for what is not known, and so is not compared."""

    books: dict[int, dict[str, Any]]
    params: dict[str, dict[str, Any]]
    """By section, each value under its dotted key."""
    files: Hashes | None = None
    """The user's text and base. A name that ends in / is a whole folder's."""
    later_files: Hashes | None = None
    """The baselines and the chat template, which an exported folder has no record of."""
    release: str | None = None
    code: Mapping[str, str] | None = None
    own_stages: dict[str, Any] | None = None
    """Each one's command, params and inputs."""
    paths: Sequence[str] = ()
    """The files and folders that the params name."""

    def with_whole_folders(self) -> "Recipe":
        """With no name from inside a folder."""
        files, later_files = (
            hashes and listings.by_whole_paths(hashes, self.paths)
            for hashes in (self.files, self.later_files)
        )
        return replace(self, files=files, later_files=later_files)


def as_built(provenance: Provenance, ws: Workspace | None) -> Recipe:
    """From the record of a build. `ws` may have the manifests, which list a folder's files."""
    params = parse_params(provenance["params"], "the params in its provenance")
    recipe, is_shipped = _of_params(params), "shipped" in provenance
    for record in provenance["books"]:
        book = recipe.books.setdefault(record["gutenberg_ebook"], {})
        book["title"] = record.get("title") or book.get("title")
        book |= {"text": record["output_sha256"], "chapters": record.get("sections")}
    files, later_files = _parted(local_sources(provenance), params)
    for position, entry in enumerate(provenance["files"]):
        if "contents" not in entry and ws and (listed := _manifest(ws, position, provenance)):
            files.pop(listings.folder_name(entry["path"]), None)
            files |= listed
    sections = shipped.PARAMS if is_shipped else recipe.params
    return replace(
        recipe,
        params={name: values for name, values in recipe.params.items() if name in sections},
        files=files,
        later_files=None if is_shipped else later_files,
        release=provenance["software"]["gutenbpe"],
        code=provenance.get("code"),
        own_stages=None if is_shipped else dict(_own_stages(provenance)),
    )


def as_declared(ws: Workspace, *, with_files: bool) -> Recipe:
    """From params.yaml and the pins, which say what the next build will be made from."""
    params = with_all_books(ws, load_params(ws))
    paths = named_paths(params)
    if not with_files or not all((ws.root / path).exists() for path in paths):
        return _of_params(params)
    listed = ((entry_files if by == "files" else names_under)(ws, p) for p, by in paths.items())
    names = {name: ws.root / name for files in listed for name in files}
    hashes = sha256_files(names.values())
    files, later_files = _parted({name: hashes[path] for name, path in names.items()}, params)
    return replace(_of_params(params), files=files, later_files=later_files)


def _parted(files: Hashes, params: Params) -> tuple[Hashes, Hashes]:
    """Those that training depends on, and the others."""
    paths = [path for path, stage in named_paths(params).items() if stage in ("export", "baseline")]
    later = {name for name in files if any(map(PurePosixPath(name).is_relative_to, paths))}
    return {n: files[n] for n in files if n not in later}, {n: files[n] for n in later}


def _own_stages(provenance: Provenance) -> Iterator[tuple[str, Any]]:
    """The user's stages that made an input. What they wrote is among the files."""
    for stage in provenance.get("upstream", ()):
        name = stage["name"].removeprefix(f"{Workspace.dvc_file}:")
        yield f"{name}'s cmd", stage["cmd"]
        for file, values in stage["params"].items():
            place = "" if file == Workspace.params_file else f"{file}:"
            for key, value in values.items():
                yield from flattened(f"{name}'s {place}{key}", value)
        for path, hashes in stage["inputs"].items():
            yield f"{name}'s {path}", hashes.get("md5", hashes)


def _manifest(ws: Workspace, position: int, provenance: Provenance) -> Hashes | None:
    path = ws.manifest(position)
    if path.is_file() and sha256_file(path) == outputs(provenance).get(ws.relative(path)):
        return listings.hashes_of(read_json(path, trusted=True))
    return None


def _of_params(params: Params) -> Recipe:
    values = recorded_params(params)
    del values["books"]
    entries = values.pop("files")
    sections = {"files": _recorded_entries(entries)} | {
        name: dict(flattened(name, section)) for name, section in values.items()
    }
    books = {book.ebook: _pinned(book) for book in params.books}
    return Recipe(books, sections, paths=list(named_paths(params)))


def _pinned(book: Book) -> dict[str, Any]:
    return {
        "title": book.title,
        "text": book.body_sha256,
        "download": book.source_sha256,
        "group": book.group or "",
        "chapters": None,
    }


def _recorded_entries(entries: list[dict[str, Any]]) -> dict[str, Any]:
    """Each entry of `files` whole, under its path, so that one put in front moves no other."""
    uses = Counter(entry["path"] for entry in entries)
    return {
        f"files[{e['path']}{', ' + e['field'] if uses[e['path']] > 1 else ''}]": e for e in entries
    }


def flattened(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    """
    >>> dict(flattened("train", {"mix": {"en": 0.5}, "roles": {}, "special_tokens": ["<s>"]}))
    {'train.mix.en': 0.5, 'train.special_tokens': ['<s>']}
    """
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from flattened(f"{key}.{name}", inner)
    else:
        yield key, value


# What differs in how two tokenizers were made.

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
