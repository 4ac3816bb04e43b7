"""The curate stage: notes each book's group and sections, and marks what is to change in it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from gutenbpe.common.errors import GutenbpeError
from gutenbpe.common.files import read_json, sha256_bytes, write_json
from gutenbpe.common.parallel import ordered_map
from gutenbpe.common.pools import FileSpan
from gutenbpe.common.terminal import progress
from gutenbpe.corpus.edits import Outline, summarise, write_outlines
from gutenbpe.gutenberg.catalog import language_code
from gutenbpe.gutenberg.record import recorded_starts
from gutenbpe.gutenberg.sections.find import find_sections
from gutenbpe.workspace.params import CurateParams, Params, SplitParams
from gutenbpe.workspace.paths import Workspace
from gutenbpe.workspace.pins import all_books
from gutenbpe.workspace.results import Results, results_of

_BYTES_AS_ONE = 8
"""Marking is quick, so a task takes this many times the usual bytes."""


class _Book(NamedTuple):
    body: FileSpan
    outline: Outline
    """It has no sections if they are still to be found."""
    sha256: str | None
    """Of the body, as its record gives it."""


def run(ws: Workspace, params: Params) -> None:
    groups = {book.ebook: book.group for book in all_books(ws, params)}
    books = [_as_recorded(ws, n, groups.get(n), params.split) for n in ws.clean_ebooks()]
    with results_of(ws, "curate") as results:
        lines = _outlines(books, params, results)
    write_outlines(ws.outlines, lines)
    write_json(ws.curation, summarise(map(Outline.from_line, lines)))


def _as_recorded(ws: Workspace, ebook: int, group: str | None, split: SplitParams) -> _Book:
    record: dict[str, Any] = read_json(ws.record(ebook)) if ws.record(ebook).exists() else {}
    body = FileSpan.of(ws.clean(ebook))
    starts = recorded_starts(record, len(body)) if split.heading_of(ebook) == "auto" else {}
    group = group or language_code(record.get("language"))
    sections, copyrighted = list(starts.items()), bool(record.get("copyrighted"))
    outline = Outline(ebook, group, len(body), sections, copyrighted=copyrighted)
    return _Book(body, outline, record.get("output_sha256"))


def _outlines(books: Sequence[_Book], params: Params, results: Results) -> list[str]:
    """One line for each. A body is read only if its record and the last run tell too little."""
    curate = params.curate

    def key(book: _Book, sha256: str | None) -> str:
        heading = params.split.heading_of(book.outline.ebook)
        return results.key(sha256, book.outline, heading, curate.unwrap, curate.markup)

    def recall(book: _Book) -> Any:
        if book.outline.sections and not curate.edits_books:
            return book.outline.as_line()
        return results.recall(key(book, book.sha256))

    known = [recall(book) for book in books]
    new = [place for place, line in enumerate(known) if line is None]
    examined = ordered_map(
        partial(_examine, params.split, curate),
        (books[place] for place in new),
        size=lambda book: len(book.body) // _BYTES_AS_ONE,
        holds_gil=True,
        may_use_cluster=curate.edits_books and bool(new),
    )
    with progress("curate", len(new), " books") as advance:
        for place, (sha256, line) in zip(new, examined, strict=True):
            results.remember(key(books[place], sha256), line)
            known[place] = line
            advance(1)
    return known


def _examine(split: SplitParams, curate: CurateParams, book: _Book) -> tuple[str, str]:
    """The body's hash, and its outline as a line, which takes least room."""
    body, outline = book.body.read(), book.outline
    try:
        text = body.decode()
    except UnicodeDecodeError:
        raise GutenbpeError(f"{book.body.path} is damaged; `dvc repro` writes it again") from None
    if not outline.sections:
        outline = replace(outline, sections=_find_sections(outline.ebook, text, split))
    if curate.edits_books:
        from gutenbpe.corpus.markup import marked  # numpy takes longer than a small run

        outline = marked(outline, body, unwrap=curate.unwrap, drop_markup=curate.markup == "drop")
    return sha256_bytes(body), outline.as_line()


def _find_sections(ebook: int, body: str, split: SplitParams) -> list[tuple[str, int]]:
    key = split.heading_key(ebook)
    try:
        sections = find_sections(body, split.heading_of(ebook))
    except GutenbpeError as error:
        raise GutenbpeError(f"{key}, in ebook {ebook}: {error}") from None
    if not sections:
        raise GutenbpeError(
            f"{key} matches no line of ebook {ebook}; correct it, or set "
            f'split.headings to {{"{ebook}": auto}}'
        )
    for section in sections:
        if not section.name:
            raise GutenbpeError(
                f"{key} gives no name to the heading on line {section.line} of ebook {ebook}'s "
                "body; its first group must match the section's name"
            )
    return [(section.name, section.line) for section in sections]
