"""Choosing books from Project Gutenberg's catalog."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

from gutenbpe.common.errors import GutenbpeError
from gutenbpe.corpus.mirrors.sources import Search, Sources

CATALOG_PATH = "cache/epub/feeds/pg_catalog.csv"
MAX_CATALOG_BYTES = 256 << 20
COLUMNS = ("Text#", "Type", "Language", "Authors", "Subjects")


@dataclass(frozen=True)
class Selection:
    """A book must meet every filter that is given, by any one of that filter's values."""

    languages: tuple[str, ...] = ()
    authors: tuple[str, ...] = ()
    subjects: tuple[str, ...] = ()
    limit: int | None = None


def fetch_catalog(sources: Sources) -> bytes:
    search = Search(MAX_CATALOG_BYTES, looks_whole=lambda data: data.endswith(b"\n"))
    for mirror in sources.mirrors:
        for copy in search.copies(mirror, [CATALOG_PATH]):
            return copy.data
    raise GutenbpeError(
        f"could not get the catalog: {search.explain()}. Set GUTENBERG_MIRROR to a mirror that "
        f"has it, or save it in the workspace as mirror/{CATALOG_PATH}"
    )


def select_books(catalog: bytes, selection: Selection) -> list[int]:
    """The numbers of the texts that match, lowest first, so that a limit outlasts new books."""
    languages = {language.strip().lower() for language in selection.languages}
    authors = [_words(author) for author in selection.authors]
    subjects = [_words(subject) for subject in selection.subjects]
    ebooks = {
        int(row["Text#"])
        for row in _rows(catalog)
        if row["Type"].strip().lower() == "text"
        and (not languages or languages & set(re.findall(r"[\w-]+", row["Language"].lower())))
        and (not authors or _mentions(row["Authors"], authors))
        and (not subjects or _mentions(row["Subjects"], subjects))
    }
    return sorted(ebooks)[: selection.limit]


def _mentions(cell: str, wanted: list[set[str]]) -> bool:
    """Whether one item of the cell has all the words of one wanted value, in any order.

    So "Conan Doyle" finds "Doyle, Arthur Conan, 1859-1930", and "Poe" doesn't find "Poesche".
    """
    items = [_words(item) for item in cell.split(";")]
    return any(words and words <= item for words in wanted for item in items)


def _words(text: str) -> set[str]:
    """The words of `text`, without case or accents."""
    bare = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text).casefold())
    return set(re.findall(r"\w+", bare))


def _rows(catalog: bytes) -> Iterator[dict[str, str]]:
    text = io.TextIOWrapper(io.BytesIO(catalog), encoding="utf-8-sig", newline="")
    reader = csv.reader(text, strict=True)
    try:
        header = [name.strip() for name in next(reader, [])]
        if missing := [name for name in COLUMNS if name not in header]:
            raise ValueError(f"its comma-separated header lacks {', '.join(missing)}")
        for cells in reader:
            if not "".join(cells).strip():
                continue
            if len(cells) != len(header):
                raise ValueError(f"{len(cells)} cells, where the header has {len(header)}")
            row = dict(zip(header, cells, strict=True))
            if not re.fullmatch(r"\s*[1-9][0-9]*\s*", row["Text#"]):
                raise ValueError(f"{row['Text#'][:40]!r} is not an ebook number")
            yield row
    except (csv.Error, ValueError) as error:
        undecodable = isinstance(error, UnicodeDecodeError)
        problem = (
            "is not UTF-8" if undecodable else f"fails at line {reader.line_num or 1}: {error}"
        )
        raise GutenbpeError(
            f"the catalog ({CATALOG_PATH}) {problem}; use it as Project Gutenberg publishes it"
        ) from None
