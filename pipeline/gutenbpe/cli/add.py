"""`gutenbpe add`: download books, guess how to read them, and pin them."""

import datetime
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, zip_longest
from threading import Semaphore

import click

from gutenbpe.cli.books import encoding_option
from gutenbpe.common.errors import GutenbpeError, warn
from gutenbpe.common.files import read_bytes, read_json, sha256_bytes, sha256_file, write_bytes
from gutenbpe.common.parallel import in_processes, thread_count
from gutenbpe.gutenberg.catalog import Catalog, Selection, stated_rights
from gutenbpe.gutenberg.guess import Decoded, Guess, spell_ranges
from gutenbpe.gutenberg.guessing import fit_correction, guess_book, header_of, restore_by_pin
from gutenbpe.gutenberg.mirrors import (
    BOOKS_AT_A_TIME,
    Search,
    Sources,
    Store,
    fetch_each,
    list_failures,
)
from gutenbpe.gutenberg.replay import decode, sealed, section_starts
from gutenbpe.gutenberg.rights import Rights, name_copyrighted, rights_of
from gutenbpe.gutenberg.strip import warn_of_guesses
from gutenbpe.stages import download, strip
from gutenbpe.stages.old_guesses import adopt_old_guesses, is_wanting
from gutenbpe.workspace.guesses import read_guesses, save_guesses
from gutenbpe.workspace.params import Book, Params, load_params
from gutenbpe.workspace.paths import Workspace, workspace_lock
from gutenbpe.workspace.pins import all_books, save_pins

# `gutenbpe add --accept`: pin the body that a corrected entry of guesses.yaml gives.


def accept_corrections(ws: Workspace, ebooks: Sequence[int], say: Callable[[str], object]) -> None:
    """Nothing is guessed. With no `ebooks`, every corrected entry is taken."""
    with workspace_lock(ws):
        params, guesses = load_params(ws), read_guesses(ws)
        books = {book.ebook: book for book in all_books(ws, params) if book.ebook in guesses}
        if unknown := [str(ebook) for ebook in ebooks if ebook not in books]:
            raise GutenbpeError(
                f"{ws.guesses_file.name} has no entry of a pinned book for {', '.join(unknown)}; "
                f"`gutenbpe add {' '.join(unknown)}` writes one"
            )
        corrected = [books[n] for n in dict.fromkeys(ebooks)] or [
            book for book in books.values() if guesses[book.ebook].is_corrected
        ]
        for book in corrected:  # as after `dvc pull`, which fills data/ but not the store
            raw_file = ws.raw(book.ebook)
            if raw_file.is_file() and sha256_file(raw_file) == book.source_sha256:
                Store(ws.store_dir).put(read_bytes(raw_file))
        pins, accepted = [], {}
        for book, raw in download.fetch(ws, params, corrected):
            try:
                if sha256_bytes(raw) != book.source_sha256 and _lacks_blank_lines(ws, book.ebook):
                    raise GutenbpeError(
                        "the download has other blank lines than the file that the entry counts "
                        f"in; run `gutenbpe add --update {book.ebook}`, then correct it again"
                    )
                decoded, guess = fit_correction(raw, guesses[book.ebook], book.body_sha256)
                guess = accepted[book.ebook] = sealed(decoded, guess)
                if guess.credits is not None:
                    book = replace(book, body_sha256=decoded.sha256(guess.kept))
                strip.clean(book, raw, params.strip.credits, guess)  # the sections must fit too
            except GutenbpeError as error:
                raise GutenbpeError(f"ebook {book.ebook}: {error}") from None
            pins.append(book)
        save_pins(ws, pins)
        save_guesses(ws, accepted)
    for book in pins:
        say(f"accepted {book.ebook}: body_sha256 is now {book.body_sha256}")
    if not pins:
        say("nothing to accept: no `encoding` or `kept` has changed, and `dvc repro` does the rest")


def _lacks_blank_lines(ws: Workspace, ebook: int) -> bool:
    return ws.record(ebook).is_file() and "blank_lines" in read_json(ws.record(ebook))


# What `add --update` says of a book: how its pin and its guess differ from the old ones.

DESCRIPTIONS = ("title", "author", "language")


def changed_pins(
    store: Store, old: Book, guess: Guess | None, new: Book, download: Decoded, fresh: Guess
) -> Iterator[str]:
    if old.body_sha256 == new.body_sha256:
        yield "the text is the same; only the file around it changed"
    elif restore_by_pin(download, fresh, old.body_sha256):
        yield "the text is the same, but the blank lines at its edges are now this file's"
    else:
        body = download.take(fresh.kept)
        yield "the text changed" + _first_difference(store.get(old.source_sha256), guess, body)
    for key in ("path", "source_sha256", "body_sha256", *DESCRIPTIONS):
        if getattr(old, key) != getattr(new, key):
            yield f"{key}: {getattr(old, key)} -> {getattr(new, key)}"


def moved_guesses(old: Guess, new: Guess) -> Iterator[str]:
    if old.encoding != new.encoding:
        yield f"encoding: {old.encoding} -> {new.encoding}"
    if old.kept != new.kept:
        yield f"kept lines: {spell_ranges(old.kept)} -> {spell_ranges(new.kept)}"
    if old.credits != new.credits:
        before, after = (spell_ranges(guess.credits) or "none" for guess in (old, new))
        yield f"lines of credits: {before} -> {after}"
    # Sections that only moved along with the body are the same.
    if old.sections != new.sections and _starts_in_body(old) != _starts_in_body(new):
        was, now = old.sections or {}, new.sections or {}
        yield f"sections: {len(was) or 'unknown'} -> {len(now)}"
        for verb, these, others in (("gone", was, now), ("new", now, was)):
            starts = [
                f"{name} on line {line}" for name, line in these.items() if others.get(name) != line
            ]
            if starts:
                yield f"  {verb}: {', '.join(starts[:10])}{' and more' * (len(starts) > 10)}"


def _starts_in_body(guess: Guess) -> dict[str, int] | None:
    try:
        return section_starts(guess.sections or {}, guess.kept)
    except GutenbpeError:
        return None


def _first_difference(old_source: bytes | None, guess: Guess | None, body: str) -> str:
    """Nothing, unless the old file is still at hand and still strips."""
    try:
        guess = guess if guess and old_source else guess_book(old_source or b"")
        old_body = decode(old_source or b"", guess.encoding).take(guess.kept)
    except GutenbpeError:
        return ""
    pairs = zip_longest(old_body.split("\n"), body.split("\n"))
    for number, (before, after) in enumerate(pairs, 1):
        if before != after:
            sizes = f"from {len(old_body.encode()):,} to {len(body.encode()):,} bytes"
            return f" {sizes}, first on line {number} of the body: {before!r:.80} -> {after!r:.80}"
    return ""


# For `gutenbpe add`: one book from the mirrors, with the pin and the guess that it would get.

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


# `gutenbpe add`: download books, and pin them.


def add_books(
    ws: Workspace,
    ebooks: Iterable[int],
    selection: Selection | None = None,
    *,
    update: bool = False,
    encoding: str | None = None,
    say: Callable[[str], object],
) -> None:
    """Pin every book that can be had, `say` a line for each, then raise for those that can't."""
    params = load_params(ws)
    pinned = {book.ebook: book for book in all_books(ws, params)}
    guesses = read_guesses(ws)
    sources = Sources(ws.local_mirror)
    fetcher = Fetcher(sources, Catalog(sources), Store(ws.store_dir), pinned, guesses, encoding)
    named = dict.fromkeys(ebooks)
    if encoding and not update and (again := [ebook for ebook in named if ebook in pinned]):
        raise GutenbpeError(
            f"ebook {again[0]} is already pinned; to read it in another encoding, add --update"
        )
    matches = iter(_from_catalog(fetcher.catalog, selection))
    batch = list(dict.fromkeys([*named, *islice(matches, selection.limit if selection else None)]))
    refuses = params.strip.copyrighted == "refuse"

    wanted: list[int] = []
    fetched: dict[int, Fetched] = {}
    passed_over: dict[int, Fetched] = {}
    refused: dict[int, Rights] = {}
    failures: list[tuple[int, str]] = []
    try:
        while batch:
            if not update:
                _keep(ws, params, [pinned[ebook] for ebook in batch if ebook in pinned], say)
                batch = [ebook for ebook in batch if ebook not in pinned]
            wanted += batch
            for ebook, outcome in fetcher.fetch_all(batch):
                if isinstance(outcome, str):
                    failures.append((ebook, outcome))
                elif not (refuses and outcome.rights.is_copyrighted) or ebook in pinned:
                    fetched[ebook] = outcome
                elif ebook in named:
                    refused[ebook] = outcome.rights
                else:
                    passed_over[ebook] = outcome
            # Later matches take the places of those passed over.
            vacant = len(passed_over.keys() & batch)
            batch = [ebook for ebook in islice(matches, vacant) if ebook not in named]
    finally:  # after Ctrl-C too
        done = [fetched[ebook] for ebook in wanted if ebook in fetched]
        with workspace_lock(ws):
            save_pins(ws, [item.book for item in done if item.book != pinned.get(item.book.ebook)])
            save_guesses(ws, {item.book.ebook: item.guess for item in done})
        for item in done:
            fetcher.forget(item.book.ebook)
            _announce(item, item.book.ebook in pinned, say)

    _warn_of_copyright(fetched, passed_over, refuses=refuses)
    if not encoding:
        warn_of_guesses({f"ebook {item.book.ebook}": item.guess.encoding for item in done})
    if params.split.by == "name" and fetched.keys() - pinned.keys():
        _advise_on_named_splits(list(pinned), params.split.train)
    problems = []
    if refused:
        problems.append(
            f"{name_copyrighted(refused)}, and strip.copyrighted is refuse, so such books were not "
            "added. If their terms allow your use, set it to warn in params.yaml and run again."
        )
    if failures:
        problems.append(
            f"could not add {len(failures)} of {len(wanted)} books:{list_failures(failures)}\n"
            "Check the numbers and run again, or set GUTENBERG_MIRROR to the folder or URL of "
            "another Project Gutenberg mirror."
        )
    if problems:
        raise GutenbpeError("\n".join(problems))


def _keep(ws: Workspace, params: Params, books: list[Book], say: Callable[[str], object]) -> None:
    """Books that are pinned already."""
    guesses = read_guesses(ws) if books else {}
    lacking = []
    for book in books:
        if is_wanting(guesses.get(book.ebook)):
            lacking.append(book)
        else:
            say(f"kept {_name(book)}: already pinned; --update would fetch it again")
    if lacking:
        _write_entries(ws, params, lacking, say)


def _write_entries(
    ws: Workspace, params: Params, books: list[Book], say: Callable[[str], object]
) -> None:
    """For books that are pinned, but not wholly in guesses.yaml. Their pins stay as they are."""
    for book, raw in download.fetch(ws, params, [b for b in books if not ws.raw(b.ebook).exists()]):
        write_bytes(ws.raw(book.ebook), raw)
    adopt_old_guesses(ws, params, books)
    written = read_guesses(ws)
    for book in books:
        if book.ebook not in written:
            raise GutenbpeError(
                f"this release finds another body in ebook {book.ebook} than the pinned one; "
                f"to accept that, run `gutenbpe add --update {book.ebook}`"
            )
        say(f"kept {_name(book)}: already pinned; wrote its entry in {ws.guesses_file.name}")


def _from_catalog(catalog: Catalog, selection: Selection | None) -> list[int]:
    """Every match, whatever the limit."""
    if selection is None:
        return []
    if ebooks := catalog.select(replace(selection, limit=None)):
        return ebooks
    raise GutenbpeError(
        "no text in the catalog matches; --language takes a code such as en, and --author and "
        "--subject match whole words"
    )


def _warn_of_copyright(
    fetched: dict[int, Fetched], passed_over: dict[int, Fetched], *, refuses: bool
) -> None:
    found = {n: item.rights for n, item in fetched.items() if item.rights.is_copyrighted}
    parts = []
    if passed_over:
        passed = name_copyrighted({n: item.rights for n, item in passed_over.items()})
        parts.append(f"passed over, as strip.copyrighted is refuse: {passed}")
    if found and refuses:
        parts.append(f"{name_copyrighted(found)}; strip.copyrighted: refuse will stop the build")
    elif found:
        parts.append(f"{name_copyrighted(found)}; read the terms before you share what you build")
    if parts:
        warn(". And ".join(parts))


def _announce(fetched: Fetched, was_pinned: bool, say: Callable[[str], object]) -> None:
    book, in_header = fetched.book, fetched.ebook_in_header
    verb = "updated" if fetched.changes else "unchanged" if was_pinned else "added"
    say("\n  ".join([f"{verb} {_name(book)}", *fetched.changes]))
    if in_header not in (None, book.ebook):
        warn(f"the header of {book.path} calls it ebook {in_header}, not {book.ebook}")


def _name(book: Book) -> str:
    parts = [f"{book.ebook}", book.title, book.author and f"by {book.author}"]
    parts.append(book.language and f"({book.language})")
    return "".join(filter(str.isprintable, " ".join(filter(None, parts))))


def _advise_on_named_splits(earlier: list[int], train: object) -> None:
    first = str(train[0]) if isinstance(train, list) else ""
    example = first if "/" in first or not earlier else f"{earlier[0]}/{first}"
    warn(
        "split.by is name in params.yaml, so the new books are in no split yet. Either set "
        "split.by to section and make train, val and test fractions such as 0.9, 0.05 and 0.05, "
        f'or name every section with its book, as in "{example}"'
    )


# `gutenbpe add`.


@click.command("add")
@click.argument("ebooks", nargs=-1, type=click.IntRange(0, 999_999_999), metavar="[EBOOK]...")
@click.option("--update", is_flag=True, help="Fetch and guess again, and accept any change.")
@click.option("--accept", is_flag=True, help="Pin what your corrections to guesses.yaml give.")
@click.option("--catalog", is_flag=True, help="Select texts from Project Gutenberg's catalog.")
@click.option("--language", multiple=True, metavar="CODE", help="Such as en. May be repeated.")
@click.option("--author", multiple=True, metavar="WORDS", help="Of a name. May be repeated.")
@click.option("--subject", multiple=True, metavar="WORDS", help="Of a subject. May be repeated.")
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Only the first N matches.")
@encoding_option
def add_command(
    ebooks: tuple[int, ...],
    update: bool,
    accept: bool,
    catalog: bool,
    language: tuple[str, ...],
    author: tuple[str, ...],
    subject: tuple[str, ...],
    limit: int | None,
    encoding: str | None,
) -> None:
    """Download books by ebook number, pin them, and write their entries in guesses.yaml.

    GUTENBERG_MIRROR, a folder or a URL, replaces the default sources.
    """
    selection = Selection(language, author, subject, limit)
    if not catalog and selection != Selection():
        raise click.UsageError("--language, --author, --subject and --limit need --catalog")
    if encoding and (accept or catalog):
        raise click.UsageError(
            "--encoding is for books that you name, without --accept or --catalog"
        )
    if accept:
        if update or catalog:
            raise click.UsageError("--accept guesses nothing, so it takes no --update or --catalog")
        accept_corrections(Workspace.find(), ebooks, click.echo)
        return
    if not catalog and not ebooks:
        raise click.UsageError("give ebook numbers, as in `gutenbpe add 11 43`, or --catalog")
    ws = Workspace.find()
    add_books(
        ws, ebooks, selection if catalog else None, update=update, encoding=encoding, say=click.echo
    )
