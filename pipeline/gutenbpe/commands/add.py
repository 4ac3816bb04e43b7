"""`gutenbpe add`: download books, and pin them."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import islice

from gutenbpe.commands.fetching import Fetched, Fetcher
from gutenbpe.commands.old_guesses import adopt_old_guesses, is_wanting
from gutenbpe.commands.pinning import save_pins
from gutenbpe.common.errors import GutenbpeError, warn
from gutenbpe.common.files import write_bytes
from gutenbpe.corpus.books.decoding import warn_of_guesses
from gutenbpe.corpus.books.rights import Rights, name_copyrighted
from gutenbpe.corpus.mirrors.catalog import Catalog, Selection
from gutenbpe.corpus.mirrors.sources import Sources, list_failures
from gutenbpe.corpus.mirrors.store import Store
from gutenbpe.stages import download
from gutenbpe.workspace.guesses import read_guesses, save_guesses
from gutenbpe.workspace.lock import workspace_lock
from gutenbpe.workspace.params import Book, Params, load_params
from gutenbpe.workspace.paths import Workspace
from gutenbpe.workspace.pins import all_books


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
