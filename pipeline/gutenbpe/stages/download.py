"""The download stage, which puts each pinned book in data/raw.

The folder persists between runs, and a mirror is asked only for a book that the workspace lacks.
A file has *drifted* if it holds the pinned body but is not the pinned file.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from gutenbpe.common.errors import GutenbpeError
from gutenbpe.common.files import read_bytes, sha256_bytes, write_bytes
from gutenbpe.common.parallel import ordered_map
from gutenbpe.gutenberg.guess import Guess
from gutenbpe.gutenberg.mirrors import (
    Mirror,
    Search,
    Sources,
    fetch_each,
    list_failures,
    source_url,
)
from gutenbpe.gutenberg.replay import body_sha256
from gutenbpe.workspace.guesses import read_guesses
from gutenbpe.workspace.params import Book, Params
from gutenbpe.workspace.paths import Workspace, hold_open, keep_only
from gutenbpe.workspace.pins import all_books
from gutenbpe.workspace.store import Store


@dataclass(frozen=True)
class Failure:
    """Why no mirror could supply a book, and whether any had some file of it."""

    book: Book
    reason: str
    saw_a_copy: bool


def run(ws: Workspace, params: Params) -> None:
    """Fill data/raw, or raise for the books that can't be had and leave the rest in the store.

    Files that miss their pins are refused here, though strip would refuse them too. Otherwise DVC
    would record this stage as done, and never ask a better mirror.
    """
    ws.unreachable.unlink(missing_ok=True)
    books, store = all_books(ws, params), Store(ws)
    keep_only(ws.raw_dir, (ws.raw(book.ebook) for book in books))
    if not books:
        hold_open(ws.raw_dir)
    found = list(_locate(ws, params, store, books))
    store.install({book.ebook: (sha256, path) for book, sha256, path in found})


def fetch(
    ws: Workspace, params: Params, books: list[Book], guesses: Mapping[int, Guess]
) -> Iterator[tuple[Book, bytes]]:
    """Yield each book that the workspace or a mirror has, and then raise for the others."""
    for book, _, path in _locate(ws, params, Store(ws), books, guesses):
        yield book, read_bytes(path)


def ask(
    mirrors: list[Mirror], guesses: Mapping[int, Guess], books: list[Book]
) -> Iterator[tuple[Book, bytes | Failure]]:
    """Yield, in any order, the pinned or a drifted file that these mirrors have of each book."""
    return fetch_each(lambda book: (book, _search(mirrors, book, guesses.get(book.ebook))), books)


def _locate(
    ws: Workspace,
    params: Params,
    store: Store,
    books: list[Book],
    guesses: Mapping[int, Guess] | None = None,
) -> Iterator[tuple[Book, str, Path]]:
    """Yield each book with the hash and the path of its file, which is fetched if need be."""
    missing = []
    paths = ordered_map(lambda book: store.find(book.ebook, book.source_sha256), books)
    for book, path in zip(books, paths, strict=True):
        if path:
            yield book, book.source_sha256, path
        else:
            missing.append(book)
    if not missing:
        return
    sources, entries = Sources(ws.local_mirror), guesses or read_guesses(ws)
    allow_drift = params.strip.on_source_drift == "warn"

    def fetch_one(book: Book) -> tuple[Book, str, Path] | Failure:
        """A drifted file is noted with the servers that were asked, and they aren't asked again."""
        note = f"instead-of-{book.source_sha256}-{book.body_sha256}"
        drifted, facts = (allow_drift and store.recall(note, book.ebook)) or (None, {})
        asked = set(facts.get("asked", ()))
        mirrors = [mirror for mirror in sources.mirrors if mirror.name not in asked]
        found = _search(mirrors, book, entries.get(book.ebook), allow_drift, drifted)
        if isinstance(found, Failure):
            return found
        sha256 = sha256_bytes(found)
        path = store.put(book.ebook, found, sha256)
        if sha256 != book.source_sha256:
            asked.update(mirror.name for mirror in mirrors if mirror.is_remote and mirror.reached)
            store.remember(note, sha256, asked=sorted(asked))
        return book, sha256, path

    failures = []
    for outcome in fetch_each(fetch_one, missing):
        if isinstance(outcome, Failure):
            failures.append(outcome)
        else:
            yield outcome
    if failures:
        unreachable = not sources.reached and not any(failure.saw_a_copy for failure in failures)
        if unreachable:
            write_bytes(ws.unreachable, b"")
        raise GutenbpeError(explain(failures, unreachable))


def _search(
    mirrors: list[Mirror],
    book: Book,
    guess: Guess | None,
    allow_drift: bool = True,
    drifted: bytes | None = None,
) -> bytes | Failure:
    """Return the pinned file, or else a drifted one, which may be in hand already."""
    search = Search.for_book(book.source_sha256)

    def has_the_text() -> bool:
        return drifted is not None

    for mirror in mirrors:
        # With the right text in hand, a further server is worth one request and no more.
        frugal = has_the_text() and mirror.is_remote
        candidates = mirror.layout.candidates(book.ebook, book.path)[: 1 if frugal else None]
        for copy in search.copies(mirror, candidates, has_the_text):
            if sha256_bytes(copy.data) == book.source_sha256:
                return copy.data
            if drifted is None:
                if objection := _objection(book, guess, copy.data, allow_drift):
                    search.reject(copy, objection)
                else:
                    drifted = copy.data
    return Failure(book, search.explain(), search.found_any) if drifted is None else drifted


def _objection(book: Book, guess: Guess | None, data: bytes, allow_drift: bool) -> str | None:
    """Say why a file that is not the pinned one can't stand in for it, if it can't."""
    from gutenbpe.gutenberg.guessing import fit, missing_entry  # Most runs need none of its rules.

    drift = f"source_sha256 is pinned as {book.source_sha256}, found {sha256_bytes(data)}"
    accept = f"to accept the change, run `gutenbpe add --update {book.ebook}`"
    try:
        found, pinned = body_sha256(*fit(data, guess, book.body_sha256), book.body_sha256)
    except GutenbpeError as error:
        return f"not the pinned file ({drift}), and not a whole book: {error}"
    if found != pinned and guess and guess.is_corrected:
        return (
            f"not the pinned file ({drift}), and its text can't be compared while its entry in "
            f"guesses.yaml is corrected; run `gutenbpe add --accept {book.ebook}` where the pinned "
            "file is at hand, or build once without the correction and then make it"
        )
    if found != pinned:
        return (
            f"the text has changed: body_sha256 is pinned as {pinned}, "
            f"found {found} ({drift}); {accept}"
            + ("" if guess else f". Or only the rules have: {missing_entry(book.ebook)}")
        )
    if not allow_drift:
        return (
            f"the text is the same, but {drift}, and strip.on_source_drift is refuse; "
            f"{accept}, or set it to warn"
        )
    return None


def explain(failures: list[Failure], unreachable: bool) -> str:
    """Return one message for all the books that could not be downloaded."""
    count = f"{len(failures)} books" if failures[1:] else "a book"
    headline = "no source can be reached for" if unreachable else "could not download"
    reasons = list_failures((failure.book.ebook, failure.reason) for failure in failures)
    unseen = [failure.book for failure in failures if not failure.saw_a_copy]
    if not unseen:
        return f"{headline} {count}:{reasons}"
    path = min(unseen, key=lambda book: book.ebook).path
    return (
        f"{headline} {count}:{reasons}\n"
        "Try again later, or set GUTENBERG_MIRROR to the folder or URL of a Project Gutenberg "
        f"mirror, or save {source_url(path)} by hand as mirror/{path} in the workspace. "
        "`gutenbpe init DIR --sample` makes a workspace that needs no download."
    )
