"""Reading and writing the pinned books of a workspace.

A few books are pinned in params.yaml, and large selections in books.jsonl. Writing a pin to
params.yaml keeps the user's comments and layout, and touches nothing outside `books`.
"""

import io
import json
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from gutenbpe.common.errors import GutenbpeError, check_version
from gutenbpe.common.files import read_bytes, write_bytes
from gutenbpe.workspace.params import Book, Params, load_params
from gutenbpe.workspace.paths import Workspace, workspace_lock
from gutenbpe.workspace.validation import validate

PINS_VERSION = 1
MOST_BOOKS_IN_PARAMS = 100

Entry = Mapping[str, Any]


def all_books(ws: Workspace, params: Params) -> list[Book]:
    """The books of params.yaml, and then those of books.jsonl."""
    books = {book.ebook: book for book in params.books}
    for book in read_pins_file(ws):
        if books.setdefault(book.ebook, book) is not book:
            raise GutenbpeError(
                f"ebook {book.ebook} is pinned twice in {ws.pins_file.name} and "
                f"{ws.params_file.name}; remove one entry"
            )
    return list(books.values())


def read_pins_file(ws: Workspace) -> list[Book]:
    """Read books.jsonl: a line with the format's version, then an entry of `books` on each line."""
    try:
        lines = read_bytes(ws.pins_file).splitlines()
    except FileNotFoundError:
        return []
    places = [(f"{ws.pins_file.name}, line {n}", line) for n, line in enumerate(lines, 1)]
    entries = [(_parse_line(line, place), place) for place, line in places if line.strip()]
    if entries:
        check_version(entries[0][0].get("version"), PINS_VERSION, ws.pins_file.name)
    return [validate(Book, entry, place) for entry, place in entries[1:]]


def _parse_line(line: bytes, place: str) -> dict[str, Any]:
    try:
        entry = json.loads(line)
    except (ValueError, RecursionError):
        entry = None
    if not isinstance(entry, dict):
        raise GutenbpeError(f"{place}: not a JSON object in UTF-8; repair or remove the line")
    return entry


def write_pins_file(ws: Workspace, books: Iterable[Book]) -> None:
    """Write books.jsonl in order of ebook, so that two people's additions merge in git."""
    ordered = sorted(books, key=lambda book: book.ebook)
    entries = [{"version": PINS_VERSION}, *map(entry_of, ordered)]
    text = "".join(json.dumps(entry, ensure_ascii=False) + "\n" for entry in entries)
    write_bytes(ws.pins_file, text.encode())


def entry_of(book: Book) -> dict[str, Any]:
    """A book as an entry of `books`, without the keys that it leaves unset."""
    return {key: value for key, value in asdict(book).items() if value is not None}


def save_pins(ws: Workspace, books: Sequence[Book]) -> None:
    """Update each book where it is pinned. New ones go to params.yaml while it stays readable."""
    with workspace_lock(ws):
        in_params = {book.ebook for book in load_params(ws).books}
        in_file = {book.ebook: book for book in read_pins_file(ws)}
        new = {book.ebook for book in books} - in_params - in_file.keys()
        if len(in_params) + len(new) <= MOST_BOOKS_IN_PARAMS:
            in_params |= new
        if entries := [entry_of(book) for book in books if book.ebook in in_params]:
            text = with_books(read_bytes(ws.params_file).decode(), entries)
            write_bytes(ws.params_file, text.encode())
        if others := {book.ebook: book for book in books if book.ebook not in in_params}:
            write_pins_file(ws, (in_file | others).values())


def with_books(text: str, entries: Sequence[Entry]) -> str:
    """The YAML `text` with these entries of `books` updated or appended."""
    plain = YAML(typ="safe", pure=True)
    expected = plain.load(text)
    books = {entry["ebook"]: entry for entry in expected.get("books", ())}
    books |= {entry["ebook"]: {**books.get(entry["ebook"], {}), **entry} for entry in entries}
    start, end = _place_of_books(text, plain.compose(text))
    with suppress(YAMLError):
        part = _round_trip(text[start:end].replace("\r\n", "\n") or "books:", entries)
        edited = text[:start] + part.replace("\n", "\r\n" if "\r\n" in text else "\n") + text[end:]
        if plain.load(edited) == expected | {"books": list(books.values())}:
            return edited
    raise GutenbpeError(
        "`books` in params.yaml can't be edited safely; write it as a plain list, without "
        "anchors or aliases, and run again: the downloads are kept"
    )


def _place_of_books(text: str, root: Any) -> tuple[int, int]:
    """Where `books` starts and ends, without the comments that introduce the next key.

    ruamel would put new entries below those comments, and reformat the user's other values.
    """
    if root.flow_style or root.start_mark.column:
        return int(text.startswith("\ufeff")), len(text)
    starts = {key.value: key.start_mark.index for key, _ in root.value}
    if "books" not in starts:
        return root.start_mark.index, root.start_mark.index
    start = starts["books"]
    following = min((other for other in starts.values() if other > start), default=len(text))
    lines = text[start:following].splitlines(keepends=True)
    while lines[-1].startswith("#") or lines[-1].isspace():
        lines.pop()
    return start, start + sum(map(len, lines))


def _round_trip(text: str, entries: Sequence[Entry]) -> str:
    """Apply the entries with ruamel's round trip, which keeps comments, quotes and indentation."""
    yaml = YAML()
    yaml.preserve_quotes = True
    yaml.width = sys.maxsize
    document = yaml.load(re.sub(r"\Abooks: *\[\]", "books:", text))  # or a comment would move
    if document.get("books") is None:
        document["books"] = yaml.seq()
    books = document["books"]
    if books and not books.fa.flow_style():
        yaml.indent(sequence=books[0].lc.col, offset=books.lc.col)
    else:
        yaml.indent(sequence=4, offset=2)
    if not books:
        books.fa.set_block_style()
    pinned = {book["ebook"]: book for book in books}
    for entry in entries:
        if entry["ebook"] not in pinned:
            books.append(pinned.setdefault(entry["ebook"], yaml.map()))
        book = pinned[entry["ebook"]]
        for key, value in entry.items():
            if book.get(key) != value:
                # Other readers of YAML take a bare date, hash or title for something but text.
                book[key] = value if key in ("ebook", "path") else DoubleQuotedScalarString(value)
    written = io.StringIO()
    yaml.dump(document, written)
    return written.getvalue()
