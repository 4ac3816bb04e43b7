"""The provenance: what a build was made from, and the hash of every file that it wrote."""

import hashlib
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from importlib import resources
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from gutenbpe.common.errors import GutenbpeError, check_version
from gutenbpe.common.files import atomic_write, read_json, sha256_bytes
from gutenbpe.gutenberg.catalog import language_code

# The provenance as data. provenance.schema.json, beside this file, describes every key.

VERSION = 3
READ_LOCAL_SOURCES = ("files", "train", "export", "baseline")
"""The stages that read files of the user's."""
_PIECES_PER_BLOCK = 4096

Provenance = dict[str, Any]
Hashes = dict[str, str]
"""SHA-256 by path, relative to the workspace and with forward slashes."""


def outputs(provenance: Provenance) -> Hashes:
    """Every file that the pipeline wrote, in the order of its stages."""
    stages = provenance["stages"].values()
    return {path: sha256 for stage in stages for path, sha256 in stage["outputs"].items()}


def local_sources(provenance: Provenance) -> Hashes:
    """The files that no stage makes and no mirror serves: text, tokenizers and a chat template."""
    stages = provenance["stages"]
    made = outputs(provenance)
    read = [stages[name]["inputs"] for name in READ_LOCAL_SOURCES if name in stages]
    return {path: sha256 for inputs in read for path, sha256 in inputs.items() if path not in made}


def write_document(path: Path, document: dict[str, Any]) -> str:
    """Write the provenance or its statement, and return the file's SHA-256."""
    digest = hashlib.sha256()
    with atomic_write(path) as file:
        for block in _blocks(document):
            digest.update(block)
            file.write(block)
    return digest.hexdigest()


def document_sha256(document: dict[str, Any]) -> str:
    """What `write_document` would return."""
    digest = hashlib.sha256()
    for block in _blocks(document):
        digest.update(block)
    return digest.hexdigest()


def _blocks(document: dict[str, Any]) -> Iterator[bytes]:
    """The bytes of `json_bytes`, which would need five times their size to make them at once."""
    pieces = json.JSONEncoder(indent=2, ensure_ascii=False, allow_nan=False).iterencode(document)
    while block := "".join(islice(pieces, _PIECES_PER_BLOCK)):
        yield block.encode()
    yield b"\n"


# Reading a provenance file, which may come from anyone.

_LONGEST_REASON = 200


def schema(params: dict[str, Any], stages: Iterable[str]) -> dict[str, Any]:
    """The published JSON Schema, given that of the params and the names of the stages."""
    whole = _frame()
    # With an id of its own, the params' schema keeps its references to itself.
    whole["properties"]["params"] = {"$id": "urn:gutenbpe:params", **params}
    whole["properties"]["stages"]["propertyNames"] = {"enum": list(stages)}
    return whole


def _frame() -> dict[str, Any]:
    file = resources.files(__package__) / "provenance.schema.json"
    return dict(json.loads(file.read_bytes()))


def read_provenance(path: Path) -> Provenance:
    """The file's content, of any version, if it follows the schema. Its params are unchecked."""
    from jsonschema import Draft202012Validator

    provenance = read_json(path)
    if not isinstance(provenance, dict) or "version" not in provenance:
        raise GutenbpeError(f"{path} is not a provenance file; give a reports/provenance.json")
    check_version(provenance.get("version"), VERSION, str(path))
    for error in Draft202012Validator(_frame()).iter_errors(provenance):
        reason = error.message
        if len(reason) > _LONGEST_REASON:  # it quotes the value, which may be most of the file
            reason = f"{reason[: _LONGEST_REASON // 2]}…{reason[-_LONGEST_REASON // 2 :]}"
        raise GutenbpeError(f"{path} breaks its schema at {error.json_path}: {reason}")
    try:
        json.dumps(provenance, ensure_ascii=False, allow_nan=False).encode()
    except ValueError as error:  # Python's parser lets NaN and lone surrogates through
        raise GutenbpeError(f"{path} is not valid JSON: {error}") from None
    return provenance


# A provenance knows a folder by one hash of its listing, so that git gets no name from inside.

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


# The sources of a provenance as short facts, for the card and for an auditor.

NOT_STATED = "not stated"


class UserText(NamedTuple):
    """An entry of `files`. Its licence and origin are the builder's own words."""

    path: str
    """In an export, a placeholder."""
    group: str | None
    files: int
    bytes: int
    sha256: str
    license: str | None
    origin: str | None


def user_texts(provenance: Provenance) -> list[UserText]:
    texts = []
    entries = provenance["params"].get("files", ())
    for recorded, entry in zip(provenance["files"], entries, strict=True):
        facts = summary(recorded)
        size = facts.get("files", 1), facts["bytes"], facts["sha256"]
        stated = entry.get("license"), entry.get("origin")
        texts.append(UserText(facts["path"], entry.get("group"), *size, *stated))
    return texts


def rights_status(book: dict[str, Any]) -> str:
    """In the USA. Version 1 recorded only whether there is ground to call a book copyrighted."""
    if book["copyrighted"]:
        return "copyrighted"
    return str(book.get("rights", {}).get("status", "unknown"))


def count_rights(provenance: Provenance) -> str:
    """As in `2 public domain, 1 unknown`."""
    counts = Counter(map(rights_status, provenance["books"]))
    return ", ".join(f"{count:,} {status}" for status, count in sorted(counts.items()))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


# A book has two descriptions: the builder's, and the one in its download's own header.

_RECORDED_AS = {
    "title": "title",
    "author": "author",
    "language": "language",
    "ebook": "gutenberg_ebook",
}


def differences(book: Mapping[str, Any]) -> dict[str, tuple[Any, Any]]:
    """For an entry of `books`, what the builder says and what the header does, where they differ.

    Case and punctuation don't count, nor does what the header leaves unsaid.

    >>> header = {"title": "Emma", "author": "Jane Austen", "language": "English"}
    >>> differences({"title": "EMMA.", "author": "Anon", "language": "en", "header": header})
    {'author': ('Anon', 'Jane Austen')}
    """
    header = book.get("header", {})
    pairs = {key: (book.get(name), header.get(key)) for key, name in _RECORDED_AS.items()}
    return {
        key: (given, own)
        for key, (given, own) in pairs.items()
        if given and own and _meaning(key, given) != _meaning(key, own)
    }


def describe(found: Mapping[str, tuple[Any, Any]]) -> str:
    return "; ".join(
        f"the {key} is given as {given!r}, but the book's header says {own!r}"
        for key, (given, own) in found.items()
    )


def _meaning(key: str, value: Any) -> Any:
    if key == "language":
        return language_code(value)
    return re.findall(r"\w+", unicodedata.normalize("NFKC", str(value)).casefold())
