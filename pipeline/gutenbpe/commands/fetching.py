"""For `gutenbpe add`: one book from the mirrors, with the pin and the guess that it would get."""

import datetime
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from threading import Semaphore

from gutenbpe.commands.changes import DESCRIPTIONS, changed_pins, moved_guesses
from gutenbpe.common.errors import GutenbpeError
from gutenbpe.common.files import sha256_bytes
from gutenbpe.corpus.books.guess import Guess
from gutenbpe.corpus.books.guessing import guess_book, header_of
from gutenbpe.corpus.books.replay import decode
from gutenbpe.corpus.books.rights import Rights, rights_of
from gutenbpe.corpus.mirrors.catalog import Catalog, stated_rights
from gutenbpe.corpus.mirrors.sources import BOOKS_AT_A_TIME, Search, Sources, fetch_each
from gutenbpe.corpus.mirrors.store import Store
from gutenbpe.parallel.ordered import in_processes, thread_count
from gutenbpe.workspace.params import Book

_BOOKS_WORTH_A_PROCESS = 8


@dataclass(frozen=True)
class Fetched:
    book: Book
    guess: Guess
    rights: Rights
    ebook_in_header: int | None
    changes: list[str]
    """How it differs from its old pin and guess, if it has them."""


@dataclass(frozen=True)
class Fetcher:
    sources: Sources
    catalog: Catalog
    store: Store
    pinned: Mapping[int, Book]
    guesses: Mapping[int, Guess]
    encoding: str | None

    def fetch_all(self, ebooks: Sequence[int]) -> Iterator[tuple[int, Fetched | str]]:
        """In any order. A few books download at a time, while every core guesses at others."""
        workers = min(thread_count(None), len(ebooks) // _BOOKS_WORTH_A_PROCESS)
        turns = Semaphore(BOOKS_AT_A_TIME)
        with in_processes(partial(guess_book, encoding=self.encoding), workers) as guess_there:

            def guess_meanwhile(data: bytes) -> Guess:
                turns.release()
                try:
                    return guess_there(data)
                finally:
                    turns.acquire()

            def fetch(ebook: int) -> tuple[int, Fetched | str]:
                with turns:
                    return self._fetch(ebook, guess_meanwhile)

            yield from fetch_each(fetch, ebooks, BOOKS_AT_A_TIME + workers)

    def _fetch(self, ebook: int, guess_at: Callable[[bytes], Guess]) -> tuple[int, Fetched | str]:
        """The first copy that is a whole book, or why there is none."""
        old = self.pinned.get(ebook)
        if old is None and (kept := self.store.recall(_note(ebook))):
            data, facts = kept
            with suppress(GutenbpeError):
                guess = replace(guess_at(data), catalog_rights=facts.get("rights"))
                return ebook, self._examine(ebook, facts["path"], data, guess)
        search = Search.for_book(old.source_sha256 if old else None)
        for mirror in self.sources.mirrors:
            for copy in search.copies(
                mirror, mirror.layout.candidates(ebook, old.path if old else None)
            ):
                try:
                    guess = guess_at(copy.data)
                except GutenbpeError as error:
                    search.reject(copy, error)
                    continue
                if guess.title is None:
                    guess = replace(guess, catalog_rights=stated_rights(mirror, ebook))
                self.store.remember(
                    _note(ebook), copy.data, path=copy.path, rights=guess.catalog_rights
                )
                return ebook, self._examine(ebook, copy.path, copy.data, guess)
        return ebook, search.explain()

    def forget(self, ebook: int) -> None:
        """Once it is pinned, its hash finds it in the store."""
        self.store.forget(_note(ebook))

    def _examine(self, ebook: int, path: str, data: bytes, guess: Guess) -> Fetched:
        old, old_guess = self.pinned.get(ebook), self.guesses.get(ebook)
        decoded = decode(data, guess.encoding)
        has_header = guess.title is not None
        if old_guess and not has_header:  # a notice does not lapse with the header that held it
            guess = replace(guess, copyrighted=old_guess.copyrighted or None)
        is_same_file = old is not None and old.source_sha256 == sha256_bytes(data)
        if old_guess and is_same_file:  # a person's word on this file's rights still holds
            guess = replace(guess, copyrighted=old_guess.copyrighted)
        rights = rights_of(decoded, guess)
        if guess.copyrighted is not False:
            guess = replace(guess, copyrighted=rights.is_copyrighted or None)
        in_header = header_of(decoded, guess).ebook
        book = Book(
            ebook=ebook,
            path=path,
            source_sha256=sha256_bytes(data),
            body_sha256=decoded.sha256(guess.kept),
            retrieved=datetime.datetime.now(datetime.UTC).date().isoformat(),
            group=old.group if old else None,
            **self._descriptions(ebook, guess),
        )
        if old is None:
            return Fetched(book, guess, rights, in_header, [])
        changes = list(moved_guesses(old_guess, guess)) if old_guess else []
        if (book.source_sha256, book.body_sha256) == (old.source_sha256, old.body_sha256):
            return Fetched(old, guess, rights, in_header, changes)
        changes[:0] = changed_pins(self.store, old, old_guess, book, decoded, guess)
        return Fetched(book, guess, rights, in_header, changes)

    def _descriptions(self, ebook: int, guess: Guess) -> dict[str, str | None]:
        """The pin's title, author and language. With no header, only the pin can hold them."""
        old = self.pinned.get(ebook)
        if guess.title is None:
            facts = _described(guess) | _described(self.guesses.get(ebook)) | _described(old)
            if "title" not in facts:
                facts = self.catalog.describe(ebook) | facts
        elif old:  # a pin keeps its keys: each is refreshed, but none is added or removed
            facts = {key: _described(guess).get(key, was) for key, was in _described(old).items()}
        else:
            facts = _described(guess)
        return {key: facts.get(key, "").replace("\0", "") or None for key in DESCRIPTIONS}


def _described(thing: Book | Guess | None) -> dict[str, str]:
    return {key: value for key in DESCRIPTIONS if (value := getattr(thing, key, None))}


def _note(ebook: int) -> str:
    """Names a download that isn't pinned yet, so that it outlasts a run that is killed."""
    return f"unpinned-{ebook}"
