"""Entries in guesses.yaml for books that were pinned without one, as by release 0.1.0."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from gutenbpe.common.errors import GutenbpeError, warn
from gutenbpe.common.files import read_bytes, read_json, sha256_bytes
from gutenbpe.corpus.splits import Entry
from gutenbpe.gutenberg.guess import Guess
from gutenbpe.gutenberg.guessing import fit, with_sections
from gutenbpe.gutenberg.mirrors import Store
from gutenbpe.gutenberg.record import guess_from_record
from gutenbpe.gutenberg.replay import body_sha256, sealed
from gutenbpe.stages.provenance import book_entries
from gutenbpe.workspace.guesses import read_guesses, save_guesses
from gutenbpe.workspace.params import Book, Params
from gutenbpe.workspace.paths import Workspace
from gutenbpe.workspace.pins import all_books

_UNREADABLE = (OSError, GutenbpeError, LookupError, TypeError)


def adopt_old_guesses(ws: Workspace, params: Params, books: Sequence[Book] | None = None) -> None:
    """Write down what the last build guessed, for each book whose entry is missing or partial.

    Where the build's files don't say, a book is guessed again, and a warning names it.
    """
    known = read_guesses(ws)
    books = [book for book in books or all_books(ws, params) if is_wanting(known.get(book.ebook))]
    provenance, index = (_provenance_books(ws), _index_by_book(ws)) if books else ({}, {})
    guesses = {}
    again: dict[str, list[int]] = defaultdict(list)
    for book in books:
        built = provenance.get(book.ebook, {})
        is_auto = built.get("heading_regex", params.split.heading_of(book.ebook)) == "auto"
        old = _old_guess(ws, book, built, index.get(str(book.ebook), []) if is_auto else [])
        if entry := known.get(book.ebook):
            old = replace(entry, sections=old.sections if old and old.kept == entry.kept else None)
        if old is None:
            again["encoding, lines and sections"].append(book.ebook)
        elif old.sections is None and is_auto:
            again["sections"].append(book.ebook)
        if guess := _completed(ws, book, old):
            guesses[book.ebook] = guess
    save_guesses(ws, guesses)
    for what, ebooks in again.items():
        warn(
            f"the {what} of ebook {', '.join(map(str, ebooks))} had to be guessed again, as no "
            "earlier build's data/records and data/splits are here. If `dvc pull` can restore "
            f"them, do that, remove those books from {ws.guesses_file.name}, and run this again"
        )


def is_wanting(entry: Guess | None) -> bool:
    """Whether the stages would have to guess. A correction is left for `add --accept`."""
    return entry is None or (entry.sections is None and not entry.is_corrected)


def _provenance_books(ws: Workspace) -> dict[int, Mapping[str, Any]]:
    with suppress(*_UNREADABLE):
        return {book["gutenberg_ebook"]: book for book in read_json(ws.provenance)["books"]}
    return {}


def _index_by_book(ws: Workspace) -> dict[str, list[Entry]]:
    """Nothing, unless all the indexes can be read: a part would pass for the whole."""
    entries = defaultdict(list)
    with suppress(*_UNREADABLE):
        for _, entry in book_entries(ws):
            entries[entry.source].append(entry)
        return entries
    return {}


def _old_guess(
    ws: Workspace, book: Book, built: Mapping[str, Any], index: list[Entry]
) -> Guess | None:
    """From the book's record, or else the provenance, if that is of the body now pinned."""
    record: Mapping[str, Any] = built
    with suppress(*_UNREADABLE):
        record = dict(read_json(ws.record(book.ebook)))
    if record.get("pinned_body_sha256") != book.body_sha256:
        return None
    body = read_bytes(ws.clean(book.ebook)) if ws.clean(book.ebook).is_file() else b""
    # The index counts in the body that was split, which a later run of strip may have replaced.
    hashes = {
        sha256_bytes(body),
        *(facts.get("output_sha256") for facts in (record, built or record)),
    }
    with suppress(GutenbpeError):
        return guess_from_record(record, index if len(hashes) == 1 else [], body)
    return None


def _completed(ws: Workspace, book: Book, old: Guess | None) -> Guess | None:
    """With what only the download can give, if that is at hand and has the pinned body."""
    with suppress(OSError, GutenbpeError):
        raw = Store(ws.store_dir).get(book.source_sha256) or read_bytes(ws.raw(book.ebook))
        decoded, guess = fit(raw, old, book.body_sha256)
        found, pinned = body_sha256(decoded, guess, book.body_sha256)
        if found == pinned:
            return sealed(decoded, guess if guess.sections else with_sections(decoded, guess))
    return old
