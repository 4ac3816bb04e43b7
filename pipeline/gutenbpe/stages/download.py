"""The download stage: each pinned book, from the store or a mirror, to data/raw/."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, partial

from gutenbpe.common.errors import GutenbpeError
from gutenbpe.common.files import sha256_bytes, write_bytes
from gutenbpe.common.parallel import ordered_map
from gutenbpe.gutenberg.guess import Guess
from gutenbpe.gutenberg.guessing import fit, missing_entry
from gutenbpe.gutenberg.mirrors import (
    Mirror,
    Search,
    Sources,
    Store,
    fetch_each,
    list_failures,
    source_url,
)
from gutenbpe.gutenberg.replay import body_sha256
from gutenbpe.workspace.guesses import read_guesses
from gutenbpe.workspace.params import Book, Params
from gutenbpe.workspace.paths import Workspace, hold_open, keep_only
from gutenbpe.workspace.pins import all_books


@dataclass(frozen=True)
class Failure:
    book: Book
    reason: str
    saw_a_copy: bool


def run(ws: Workspace, params: Params) -> None:
    """Files that miss their pins are refused here, though strip would refuse them too.

    Otherwise DVC would record this stage as done, and never ask a better mirror.
    """
    ws.unreachable.unlink(missing_ok=True)
    books = all_books(ws, params)
    keep_only(ws.raw_dir, (ws.raw(book.ebook) for book in books))
    if not books:
        hold_open(ws.raw_dir)
    store = Store(ws.store_dir)
    for book, sha256 in _stock(ws, params, store, books):
        store.link(sha256, ws.raw(book.ebook))


def fetch(ws: Workspace, params: Params, books: Iterable[Book]) -> Iterator[tuple[Book, bytes]]:
    """Each book that the store or a mirror has. Then it raises for the others."""
    store = Store(ws.store_dir)
    for book, sha256 in _stock(ws, params, store, list(books)):
        if (raw := store.get(sha256)) is None:
            raise GutenbpeError(f"ebook {book.ebook} vanished from {ws.store_dir}; run again")
        yield book, raw


def ask(
    mirrors: list[Mirror], store: Store, guesses: dict[int, Guess], books: list[Book]
) -> Iterator[tuple[Book, str | Failure]]:
    """What these mirrors have of each book: a file with its text, by its hash in the store."""
    return fetch_each(partial(_fetch, mirrors, store, lambda: guesses, True), books)


def _stock(
    ws: Workspace, params: Params, store: Store, books: list[Book]
) -> Iterator[tuple[Book, str]]:
    """Like `fetch`, but it gives the hash under which the store then has each book."""
    missing = []
    stored = ordered_map(store.has, (book.source_sha256 for book in books))
    for book, is_stored in zip(books, stored, strict=True):
        if is_stored:
            yield book, book.source_sha256
        else:
            missing.append(book)
    if not missing:
        return
    sources = Sources(ws.local_mirror)
    allow_drift = params.strip.on_source_drift == "warn"
    fetch_one = partial(
        _fetch, sources.mirrors, store, cache(partial(read_guesses, ws)), allow_drift
    )
    failures = []
    for book, outcome in fetch_each(fetch_one, missing):
        if isinstance(outcome, Failure):
            failures.append(outcome)
        else:
            yield book, outcome
    if failures:
        unreachable = not sources.reached and not any(failure.saw_a_copy for failure in failures)
        if unreachable:
            write_bytes(ws.unreachable, b"")
        raise GutenbpeError(explain(failures, unreachable))


def _fetch(
    mirrors: list[Mirror],
    store: Store,
    guesses: Callable[[], dict[int, Guess]],
    allow_drift: bool,
    book: Book,
) -> tuple[Book, str | Failure]:
    """Store the pinned file, or else one with the pinned body, and give its hash.

    The store notes which servers lacked the pinned file, and they aren't asked again.
    """
    note = f"instead-of-{book.source_sha256}-{book.body_sha256}"
    drifted, facts = (allow_drift and store.recall(note)) or (None, {})
    asked = set(facts.get("asked", ()))
    search = Search.for_book(book.source_sha256)

    def has_the_text() -> bool:
        return drifted is not None

    for mirror in (mirror for mirror in mirrors if mirror.name not in asked):
        # With the right text in hand, a further server is worth one request and no more.
        frugal = drifted is not None and mirror.is_remote
        candidates = mirror.layout.candidates(book.ebook, book.path)[: 1 if frugal else None]
        for copy in search.copies(mirror, candidates, has_the_text):
            if sha256_bytes(copy.data) == book.source_sha256:
                return book, store.put(copy.data, book.source_sha256)
            if drifted is None:
                guess = guesses().get(book.ebook)
                if objection := _objection(book, guess, copy.data, allow_drift):
                    search.reject(copy, objection)
                else:
                    drifted = copy.data
        if mirror.is_remote and mirror.reached:
            asked.add(mirror.name)
    if drifted is None:
        return book, Failure(book, search.explain(), search.found_any)
    return book, store.remember(note, drifted, asked=sorted(asked))


def _objection(book: Book, guess: Guess | None, data: bytes, allow_drift: bool) -> str | None:
    """Why a file that is not the pinned one can't stand in for it."""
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
