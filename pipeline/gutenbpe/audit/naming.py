"""Holds the title and author that the builder gave each book to those in its own header."""

from collections.abc import Callable, Mapping
from typing import Any

from gutenbpe.audit.links import Link, Status
from gutenbpe.provenance import record
from gutenbpe.provenance.record import Provenance

STAGE = "header"

Header = Mapping[str, Any]


def check_names(
    provenance: Provenance,
    header_of: Callable[[dict[str, Any]], Header | None] = lambda book: None,
    *,
    needs_header: bool = False,
) -> list[Link]:
    """A link for each book where they differ. Either may be right, so none is broken.

    `header_of` reads a book's header afresh. Where it gives None, the recorded one is believed.
    With `needs_header`, a title or an author that no header bears out gets a link too.
    """
    links = []
    for book in provenance["books"]:
        header = header_of(book) or book.get("header", {})
        found = record.differences(book | {"header": header})
        details = dict.fromkeys(found, record.describe(found))
        for key in ("title", "author") if needs_header else ():
            if book[key] and not header.get(key):
                details[key] = f"the {key} is given as {book[key]!r}, and no header states one"
        if details:
            what = f"the {' and '.join(details)} of ebook {book['gutenberg_ebook']}"
            detail = "; ".join(dict.fromkeys(details.values()))
            links.append(Link(STAGE, what, Status.UNCHECKED, detail=detail))
    return links
