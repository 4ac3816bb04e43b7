"""What a download says about the right to use its book, and where it says so.

The whole file is read, so the answer does not hang on which lines stripping keeps.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from gutenbpe.gutenberg.guess import Decoded, Guess, Ranges, merged, without

EXPIRED_UP_TO = 1930
"""A US copyright of this year has run its 95 years. Fixed, so that no record goes by the clock."""
RENEWED_BY_LAW_FROM = 1964
"""Earlier ones lapsed unless renewed, and Project Gutenberg has many books for that reason."""

_EDGE_LINES = 200
_WORDS_CHARS = 160

_SIGN = r"(?:©|\([Cc]\))"
_YEAR = r"(?:1[89]|20)[0-9]{2}(?![0-9])"
_ANY_YEAR = re.compile(_YEAR)
_NOT_A_NAME = r"(?i:act|laws?|office|renewals?|convention|treaty|bill|registrations?|entries)\b"
_NAME = rf"(?:(?!{_NOT_A_NAME})(?:[A-ZÀ-Þ][\w.'’-]*|by|the|and|of|&),?(?: +\n? *|\n *)){{1,7}}"
_DATED = re.compile(
    rf"(?:(?i:copyright(?:ed)?)[\s,:_]*(?:{_SIGN}[\s,]*)?(?:(?i:in) )?(?:{_NAME})?(?:{_SIGN} *)?"
    rf"|© *(?:{_NAME})?|\([Cc]\) *(?={_YEAR}(?:-[0-9]+)?,? +(?:by |[A-Z])))"
    rf"(?P<years>{_YEAR}(?:[-–, ]+{_YEAR})*)"
)
_ABOUT_THE_HEADER = re.compile(
    r"portions\s+of\s+this.{0,20}header|200[1-3],?\s+(?:by\s+)?michael\s+(?:s\.\s+)?hart",
    re.IGNORECASE | re.DOTALL,
)
_THIS_ETEXT = r"this\s+(?:e-?text|e-?book|(?:electronic|digital)\s+(?:version|edition|text|work))\b"
_ABOUT_THIS_ETEXT = re.compile(rf"{_THIS_ETEXT}[^.]*$", re.IGNORECASE)
_UNDATED_PHRASES = (
    # Project Gutenberg's own words for a work that it gives out by permission.
    r"copyrighted\W{1,5}project\s+gutenberg",
    r"small\s+print\W+for\s+copyright\s+protected",
    r"follow\s+the\s+copyright\s+guidelines",
    r"has\s+certain\s+copyright\s+implications",
    r"particular\s+work\s+is\s+one\s+of\s+the\s+few\s+(?:individual|copyright)",
    rf"{_THIS_ETEXT}[^.]{{0,80}}?\bis\s+(?:copyright(?:ed)?|protected\s+by\s+copyright)\b"
    r"(?!\s+(?:in|outside)\b)",
    # A licence is granted only by someone who holds the copyright.
    r"creative\s+commons\W+(?:attribution|licen[sc]e|by\b|non-?commercial)",
    r"creativecommons\.org/licenses/by",
    r"cc(?<!\wcc)[- ]by(?:-(?:nc|sa|nd)\b|\s[1-4]\.[05])",
    r"gnu\s+(?:free\s+documentation|general\s+public)\s+licen[sc]e",
)
_UNDATED = re.compile("|".join(_UNDATED_PHRASES), re.IGNORECASE)
# Few books have any of that. It is far quicker to rule out in lower case, a phrase at a time.
_UNDATED_IN_LOWER_CASE = [re.compile(phrase) for phrase in _UNDATED_PHRASES]
_UNDATED_IN_HEADER = re.compile(rf"^[ *]*(?i:copyright) *(?:{_SIGN}|by\b).*", re.MULTILINE)
# "For the use of anyone anywhere" is no ground: it heads the copyrighted books too.
_PUBLIC_DOMAIN = re.compile(
    r"is\s+a\s+\W?public\s+domain\W?\s+work|small\s+print\W+for\s+public\s+domain\s+e\w+"
    r"|all\s+of\s+which\s+are\s+(?:confirmed\s+as|in\s+the)\s+"
    r"(?:public\s+domain|not\s+protected\s+by\s+copyright)\s+in\s+the\s+"
    r"(?:U\.?S\.?|United\s+States),?\s+unless\s+a\s+copyright\s+notice\s+is\s+included",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Rights:
    """A finding and its ground. An unknown status may quote a notice that settles nothing."""

    status: Literal["copyrighted", "public domain", "unknown"] = "unknown"
    source: Literal["download", "catalog", "guesses.yaml"] | None = None
    line: int | None = None
    words: str | None = None

    @property
    def is_copyrighted(self) -> bool:
        return self.status == "copyrighted"

    @property
    def ground(self) -> str:
        if self.source == "download":
            return f'line {self.line} of the download says "{self.words}"'
        if self.source == "catalog":
            return f'Project Gutenberg\'s catalog says "{self.words}"'
        return "its entry in guesses.yaml says so"

    @property
    def sentence(self) -> str:
        if self.is_copyrighted:
            return f"Copyrighted: {self.ground}. Read its terms before you use it."
        if self.status == "public domain":
            return f"Public domain in the USA: {self.ground}, and no notice in force was found."
        if self.source == "guesses.yaml":
            return f"Unknown: guesses.yaml sets aside what the download says on line {self.line}."
        if self.words:
            return (
                "No copyright notice was found but a printed edition's, which may have lapsed: "
                f"{self.ground}."
            )
        return "No copyright notice was found, and no statement of the book's status."


def rights_of(book: Decoded, guess: Guess) -> Rights:
    """Judge a book's rights by its download and by its entry in guesses.yaml."""
    return weigh_rights(find_rights(book, guess.kept), guess)


def weigh_rights(found: Rights, guess: Guess) -> Rights:
    """Weigh what the download says against the catalog's statement and the user's own word."""
    if found.is_copyrighted:
        overruled = guess.copyrighted is False
        return Rights("unknown", "guesses.yaml", found.line, found.words) if overruled else found
    stated = (guess.catalog_rights or "").lower()
    if stated.startswith("copyrighted"):
        return Rights("copyrighted", "catalog", words=guess.catalog_rights)
    if guess.copyrighted:
        return Rights("copyrighted", "guesses.yaml")
    if stated.startswith("public domain in the usa"):
        return Rights("public domain", "catalog", words=guess.catalog_rights)
    return found


def find_rights(book: Decoded, kept: Ranges) -> Rights:
    """Read a download's rights. A notice in force outweighs any claim of the public domain."""
    first, last, size = kept[0][0], kept[-1][1], book.line_count
    boilerplate = without([(1, size)], kept)
    ends = [(first, min(first + _EDGE_LINES, last)), (max(last - _EDGE_LINES, first), last)]
    outer = merged([*boilerplate, *ends])
    header = without([(1, first)], kept)

    def finding(status: Literal["copyrighted", "public domain", "unknown"], at: _Match) -> Rights:
        return Rights(status, "download", book.line_in_file(at.line), at.words)

    likely = tuple(lines for lines in outer if _may_have_undated(book.take((lines,))))
    in_force = list(_matches(book, likely, _UNDATED))
    in_force += (
        at for at in _matches(book, header, _UNDATED_IN_HEADER) if not _ANY_YEAR.search(at.words)
    )
    printed = []
    notices = _near(book, b"copyright", "©".encode(), b"(c)")
    dated = tuple(lines for lines in notices if _ANY_YEAR.search(book.take((lines,))))
    for at in _matches(book, dated, _DATED):
        if _ABOUT_THE_HEADER.search(at.before + at.found[0] + at.after):
            continue
        # Inside the text, an author or an editor may be telling of some other work's notice.
        opens_line = not re.search(r"\w", at.before.rpartition("\n")[2])
        if not (opens_line or _holds(outer, at.line) or _ABOUT_THIS_ETEXT.search(at.before)):
            continue
        year = max(map(int, _ANY_YEAR.findall(at.found["years"])))
        is_gutenbergs = opens_line and at.line < first  # and not a printed page's
        if year >= RENEWED_BY_LAW_FROM or (year > EXPIRED_UP_TO and is_gutenbergs):
            in_force.append(at)
        elif _holds(outer, at.line):
            printed.append(at)
    if in_force:
        return finding("copyrighted", min(in_force, key=lambda at: at.line))
    statements = without(_near(book, b"domain", b"protected"), kept)
    for at in _matches(book, statements, _PUBLIC_DOMAIN):
        return Rights("public domain", "download", book.line_in_file(at.line), _tidy(at.found[0]))
    return finding("unknown", printed[0]) if printed else Rights()


@dataclass(frozen=True)
class _Match:
    line: int
    found: re.Match[str]

    @property
    def before(self) -> str:
        """What leads up to the match in its paragraph."""
        start = self.found.start()
        return self.found.string[max(start - 200, 0) : start].rpartition("\n\n")[2]

    @property
    def after(self) -> str:
        """Enough of what follows to hold a name."""
        return self.found.string[self.found.end() : self.found.end() + 30]

    @property
    def words(self) -> str:
        """The match, with the rest of the lines that it stands on."""
        text, (start, end) = self.found.string, self.found.span()
        start = max(text.rfind("\n", 0, start) + 1, start - _WORDS_CHARS // 2)
        return _tidy(text[start : text.find("\n", end)])


def _tidy(words: str) -> str:
    return "".join(filter(str.isprintable, " ".join(words.split()))).strip("*_ ")[:_WORDS_CHARS]


def _matches(book: Decoded, ranges: Ranges, pattern: re.Pattern[str]) -> Iterator[_Match]:
    for first, last in ranges:
        text, line, counted = book.take(((first, last),)), first, 0
        for found in pattern.finditer(text):
            line, counted = line + text.count("\n", counted, found.start()), found.start()
            yield _Match(line, found)


def _may_have_undated(text: str) -> bool:
    lowered = text.casefold()
    return any(phrase.search(lowered) for phrase in _UNDATED_IN_LOWER_CASE)


def _near(book: Decoded, *words: bytes) -> Ranges:
    """Return the few lines around these words, which spares an expression the rest of the text."""
    numbers = book.lines_with(*words)
    return merged((max(number - 4, 1), min(number + 4, book.line_count)) for number in numbers)


def _holds(ranges: Ranges, line: int) -> bool:
    return any(first <= line <= last for first, last in ranges)


def name_copyrighted(found: dict[int, Rights]) -> str:
    """Return one sentence for all the copyrighted books of a run, with the ground for the first."""
    (ebook, rights), *others = sorted(found.items())
    if not others:
        return f"ebook {ebook} says that it is copyrighted ({rights.ground})"
    numbers = ", ".join(map(str, sorted(found)))
    return f"ebooks {numbers} say that they are copyrighted (for {ebook}, {rights.ground})"
