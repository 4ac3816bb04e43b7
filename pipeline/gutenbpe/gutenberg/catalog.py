"""Project Gutenberg's catalog: choosing books from it, and what it says of one."""

import csv
import io
import re
import threading
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from html import unescape

from gutenbpe.common.errors import GutenbpeError, warn
from gutenbpe.gutenberg.mirrors import Candidate, Mirror, MirrorError, Search, Sources

CATALOG_PATH = "cache/epub/feeds/pg_catalog.csv"
MAX_CATALOG_BYTES = 256 << 20
MAX_RDF_BYTES = 4 << 20
COLUMNS = ("Text#", "Type", "Language", "Authors", "Subjects")


UNDETERMINED = "und"

# Headers give a language's name, and the catalog its code. A group's name can decide what is
# trained on, so this table must never change, which no library promises.
_TABLE = """
    afrikaans af, albanian sq, aleut ale, ancient greek grc, arabic ar, arapaho arp,
    armenian hy, basque eu, bengali bn, bodo brx, breton br, bulgarian bg, calo rmq, caló rmq,
    catalan ca, cebuano ceb, chinese zh, cornish kw, croatian hr, czech cs, danish da, dutch nl,
    english en, esperanto eo, estonian et, farsi fa, finnish fi, flemish nl, french fr,
    frisian fy, friulian fur, gaelic scottish gla, galician gl, gamilaraay kld, german de,
    greek el, greek ancient grc, hebrew he, hindi hi, hungarian hu, icelandic is, iloko ilo,
    indonesian id, interlingua ia, inuktitut iu, irish ga, italian it, japanese ja,
    kashubian csb, khasi kha, korean ko, latin la, latvian lv, lithuanian lt, maori mi,
    mayan languages myn, middle english enm, nahuatl nah, napoletano calabrese nap, navajo nav,
    north american indian nai, norwegian no, occitan oc, ojibwa oji, old english ang,
    persian fa, polish pl, portuguese pt, romanian ro, russian ru, sanskrit sa, scots sco,
    scottish gaelic gla, serbian sr, slovak sk, slovene sl, slovenian sl, spanish es,
    swahili sw, swedish sv, tagalog tl, tamil ta, telugu te, tibetan bo, turkish tr,
    ukrainian uk, urdu ur, vietnamese vi, welsh cy, yiddish yi
"""
_CODES = dict(pair.strip().rsplit(" ", 1) for pair in _TABLE.split(","))
_LONGEST_NAME = max(name.count(" ") + 1 for name in _CODES)


@dataclass(frozen=True)
class Selection:
    """A book must meet every filter that is given, by any one of that filter's values."""

    languages: tuple[str, ...] = ()
    authors: tuple[str, ...] = ()
    subjects: tuple[str, ...] = ()
    limit: int | None = None


class Catalog:
    """The first catalog that the sources have. It is fetched when first needed, and only once."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._data: bytes | None = None
        self._descriptions: dict[int, dict[str, str]] | None = None
        self._lock = threading.Lock()

    def select(self, selection: Selection) -> list[int]:
        return select_books(self._fetch(), selection)

    def describe(self, ebook: int) -> dict[str, str]:
        """Return a book's title, author and language, as far as any catalog gives them."""
        with self._lock:
            if self._descriptions is None:
                self._descriptions = {}
                try:
                    self._descriptions = describe_books(self._fetch())
                except GutenbpeError as error:
                    if self._data is not None:
                        warn(f"books with no header get no title, as {error}")
        return self._descriptions.get(ebook, {})

    def _fetch(self) -> bytes:
        if self._data is not None:
            return self._data
        search = Search(MAX_CATALOG_BYTES, looks_whole=lambda data: data.endswith(b"\n"))
        for mirror in self._sources.mirrors:
            paths = mirror.layout.in_generated_root("feeds/pg_catalog.csv")
            for copy in search.copies(mirror, [Candidate(path, path) for path in paths]):
                self._data = copy.data
                return copy.data
        raise GutenbpeError(
            f"could not get the catalog: {search.explain()}. Set GUTENBERG_MIRROR to a mirror "
            f"that has it, or save it in the workspace as mirror/{CATALOG_PATH}"
        )


def stated_rights(mirror: Mirror, ebook: int) -> str | None:
    """Return the rights in a book's own catalog record. The CSV has no such column."""
    for candidate in mirror.layout.for_name(ebook, f"pg{ebook}.rdf"):
        if mirror.layout.doubts(candidate):
            continue
        try:
            data = mirror.fetch(candidate.path, MAX_RDF_BYTES, lambda data: b"</rdf:RDF>" in data)
        except MirrorError:
            return None
        if found := re.search(rb"<dcterms:rights>([^<]{1,200})<", data or b""):
            return " ".join(unescape(found[1].decode(errors="ignore")).split())
    return None


def select_books(catalog: bytes, selection: Selection) -> list[int]:
    """Return the matching ebooks, lowest first, so that new books don't change a selection."""
    languages = {language.strip().lower() for language in selection.languages}
    authors = [_words(author) for author in selection.authors]
    rows = [row for row in _rows(catalog) if row["Type"].strip().lower() == "text"]
    headings = {heading for row in rows for heading in row["Subjects"].split(";")}
    subjects = {each for wanted in selection.subjects for each in _subjects(wanted, headings)}
    ebooks = {
        int(row["Text#"])
        for row in rows
        if (not languages or languages & set(re.findall(r"[\w-]+", row["Language"].lower())))
        and (not authors or _has_author(row["Authors"], authors))
        and (not selection.subjects or not subjects.isdisjoint(row["Subjects"].split(";")))
    }
    return sorted(ebooks)[: selection.limit]


def describe_books(catalog: bytes) -> dict[int, dict[str, str]]:
    books = {}
    for row in _rows(catalog):
        title = map(_plain, row.get("Title", "").splitlines())
        facts = {
            "title": ": ".join(line.rstrip(" :") for line in title if line),
            "author": "; ".join(map(_as_on_a_title_page, _authors(_plain(row["Authors"])))),
            "language": ", ".join(re.findall(r"[\w-]+", row["Language"])),
        }
        books[int(row["Text#"])] = {key: value for key, value in facts.items() if value}
    return books


def _plain(text: str) -> str:
    return " ".join(text.split())


def _authors(cell: str) -> list[str]:
    """Return the authors in a cell, without those who have another role in brackets."""
    names = []
    for person in cell.split(";"):
        role = re.search(r"\[([^\[\]]*)\]\s*$", person)
        if role is None or role[1].lower().endswith("author"):
            names.append(person[: role.start() if role else None].strip())
    return list(filter(None, names))


def _as_on_a_title_page(name: str) -> str:
    """Drop a name's dates and glosses, and put it in order unless it has a title or epithet.

    >>> _as_on_a_title_page("Wells, H. G. (Herbert George), 1866-1946")
    'H. G. Wells'
    """
    parts = re.sub(r" \([^()]*\)", "", name).split(", ")
    parts = parts[:1] + [part for part in parts[1:] if not re.search(r"[0-9]", part)]
    is_inverted = len(parts) == 2 and parts[1][:1].isupper() and " of " not in parts[1]
    return " ".join(reversed(parts)) if is_inverted else ", ".join(parts)


def _has_author(cell: str, wanted: list[set[str]]) -> bool:
    """Match whole words in any order: "Conan Doyle" finds "Doyle, Arthur Conan, 1859-1930"."""
    return any(words and words <= name for name in map(_words, _authors(cell)) for words in wanted)


def _subjects(wanted: str, headings: set[str]) -> list[str]:
    """Return the headings that `wanted` means. Each has parts, as "Christian Science -- Fiction".

    The words must stand in one part, unless `wanted` has parts itself. Only where that finds
    nothing may they be whole parts together, as "France history" is.
    """
    asked = [words for words in map(_words, wanted.split("--")) if words]
    if not asked:
        return []
    words = set.union(*asked)
    likely = (heading for heading in headings if words <= _words(heading))
    chains = {heading: [_words(part) for part in heading.split("--")] for heading in likely}
    return [
        heading
        for heading, parts in chains.items()
        if all(any(some <= part for part in parts) for some in asked)
    ] or [
        heading
        for heading, parts in chains.items()
        if words == {word for part in parts if part <= words for word in part}
    ]


def _words(text: str) -> set[str]:
    """Return the words of `text`, without case or accents."""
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


def language_code(language: str | None) -> str:
    """Return the code of the first language named, or its name if the table lacks it.

    >>> [language_code(name) for name in ("French", "de, en", "Latin and English", "en-GB", None)]
    ['fr', 'de', 'la', 'en', 'und']
    >>> language_code("Greek, Ancient (to 1453)"), language_code("Quechua")
    ('grc', 'quechua')
    """
    words = re.findall(r"[^\W\d_]+", (language or "").lower())
    for count in range(_LONGEST_NAME, 0, -1):
        if code := _CODES.get(" ".join(words[:count])):
            return code
    return words[0] if words else UNDETERMINED
