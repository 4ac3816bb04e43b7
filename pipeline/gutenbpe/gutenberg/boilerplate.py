"""Finds Project Gutenberg's markers, headers, licence and closing lines, and reads a header.

They may stand anywhere in a file. A block of licence or header begins only at one of their fixed
phrases, so a book may talk of Gutenberg, copyright or small print as it likes. It ends where the
paragraphs stop reading like the licence.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice, pairwise
from typing import NamedTuple

from gutenbpe.gutenberg.guess import Decoded

# No marker or notice is this long, so matching on a line's start bounds the work done on it.
_MAX_MATCHED_CHARS = 400


START, END, SMALL_PRINT_END = "START marker", "END marker", "end of the small print"

_MARKER = re.compile(
    r"\*+ ?(START|END) OF (?:THE |THIS )?(?:COPYRIGHTED )?PROJECT GUTENBERG\b"
    r"(?!(?:-tm|™)? LICEN)",
    re.IGNORECASE,
)
_GLUED_START = re.compile(r"\*+ ?START [^*]+\*{3} ?(?![^*]*\*|Produced by|E-?text )[^*]*\w")
_GLUED_END = re.compile(r"\*{3} ?END OF TH(?:E|IS) PROJECT GUTENBERG [^*]{1,200}\*{3}\s*$")
_SMALL_PRINT_END = re.compile(
    r"\*+ ?END[ *]{1,3}THE SMALL PRINT|\*+ ?SMALL PRINT!.*\*END\*|\[\"Small Print\" V",
    re.IGNORECASE,
)
# Not markers, but as much Project Gutenberg's own: a header's first line, and a book's last.
TITLE_LINE = re.compile(
    r"[ *]*(?:This is )?(?:The |A )?Project Gutenberg"
    r"(?:(?:,|['’]s)? E-?(?:book|text)\b|['’]s .*\bby\b)",
    re.IGNORECASE,
)
CLOSING_LINE = re.compile(
    r"[ *\[]*(?:(?:(?:This is )?The )?End (?:of )?(?:the |this )?|Here ends (?:the |this )"
    r"|End of the Collected Etexts of |Fin d[eu]l? |Fim d[eo] |Fine d(?:i|el) "
    r"|Einde van (?:dit |het )?"
    r"|Ende (?:dieses |des |diese[rs]? )?(?:E-?te[xs]te?s? (?:des )?(?=Proje))?)"
    r"(?:Proje[ck]t Gutenberg|(?-i:PG)(?= E-?(?:text|book))|e-?text\b|e-?book\b)"
    # In a sentence of the author's, some other small word would follow.
    r"(?! (?!e[- ]?text|e[- ]?book|edition|version|text|file|copyrighted|(?:of|by|de)\b)"
    r"(?-i:[a-z]))",
    re.IGNORECASE,
)


CLOSING = "closing line"


MUCH_TEXT = 10_000  # characters
_MAX_LICENCE_LINES = 500  # the longest real one has about 370
_MAX_PARAGRAPH_LINES = 40

# The phrases that begin a block, each with a word by which its line is found quickly.
_OPENINGS = {
    b"full licen": r"START:? FULL LICEN[SC]E",
    b"small print": r"START\W{1,3}THE SMALL PRINT|SMALL PRINT! FOR ",
    b"gutenberg": r"THE FULL PROJECT GUTENBERG\S* LICEN[SC]E\W*$"
    r"|This is a \W?COPYRIGHTED\W? Project Gutenberg|Information about Project Gutenberg \(one",
    b"should be named": r"This file should be named \S+\.(?:txt|zip|htm)",
    b"editions ": r"Updated editions will replace the previous one|Corrected EDITIONS of our e",
    b"anyone anywhere": r"This e-?book is for the use of anyone anywhere",
    b"laws are changing": r"Copyright laws are changing all over the world",
    b"<<this": r"THIS ELECTRONIC VERSION OF",
}
_OPENING = re.compile(rf"[ *<]*(?:{'|'.join(_OPENINGS.values())})", re.IGNORECASE)
# An author may begin a paragraph with some of them, but will not go on as the licence does.
_ONLY_BEGINS_ALIKE = re.compile(
    r"Copyright laws are changing all over the world(?!\W+be sure to check)"
    r"|This e-?book is for the use of anyone anywhere(?! at no cost| in the United States)"
    r"|Updated editions will replace the previous one(?!\W+the old editions)",
    re.IGNORECASE,
)
# Openings and closings that pair up: all that lies between them is the licence.
_BRACKETS = [
    (re.compile(opening, re.IGNORECASE), re.compile(closing, re.IGNORECASE), reach)
    for opening, closing, reach in (
        (r"FULL LICEN", r"^\W*END:? FULL LICEN", _MAX_LICENCE_LINES),
        (r"SMALL PRINT", r"^\W*END\W{1,3}THE SMALL PRINT|SMALL PRINT.*\*END\*", _MAX_LICENCE_LINES),
        (r"^<<", r">>$", 12),
    )
]
_LAST_WORDS = re.compile(r"to hear about new e-?books\.$|\*END\*$|>>$", re.IGNORECASE)

_CERTAIN = re.compile(
    r"project gutenberg|gutenberg\.(?:org|net)|pglaf|promo\.net|\be-?(?:book|text)s?\d*\b"
    r"|small print!|legal small print|electronic (?:work|text)|full licen[sc]e"
    r"|copyright (?:law|royalt|holder)"
    r"|updated editions will|\b1\.[A-F]\.|michael (?:s\. )?hart\b"
    r"|^(?:title|author|editor|translator|illustrator|edition|language|(?:release|posting) date"
    r"|character set encoding|credits):",
    re.IGNORECASE,
)
_LIKELY = re.compile(
    r"\b(?:donat|licen[sc]e|copyright|trademark|refund|warrant(?:y|ies)|royalt|disclaim|indemni"
    r"|public domain|this agreement|the foundation|volunteer|web ?(?:site|page)|https?:|ftp\b"
    r"|www\.|e-?mail|ascii|tax[- ]|newsletter|this (?:file|header)|produced by|prepared by"
    r"|contributions|fund[- ]raising|questions we have|50 states|our progress|three pages"
    r"|download|filename|payment|small print|prof\. hart)"
    r"|\w@\w|^\[(?:this|last|most|yes)\b|^[\W_]*$|^\d+ 19\d\d ",
    re.IGNORECASE,
)


_MAX_HEADER_CHARS = 50_000  # the longest real ones, with the small print, have about 15,000

_EBOOK = re.compile(r"\b(?:e-?book|e-?text) ?# ?([0-9]{1,9})\b", re.IGNORECASE)
_FIRST_LINE = re.compile(
    r"(?:the )?project gutenberg(?:['’]s)?,? (?:e-?(?:book|text),? )?(?:of )?"
    r"(?P<title>.+?)(?:,? by (?P<author>(?:(?! by ).)+))?",
    re.IGNORECASE,
)


class Span(NamedTuple):
    """Lines `start` up to but not including `stop`, counted from 0, and what they are."""

    start: int
    stop: int
    kind: str


class Lines:
    """A text as lines, counted from 0, with the look-ups that stripping needs."""

    def __init__(self, book: Decoded) -> None:
        self.raw = book.lines
        self._book = book

    def __len__(self) -> int:
        return len(self.raw)

    def __getitem__(self, index: int) -> str:
        """Return the start of a line, with its spacing made regular; empty outside the text."""
        if not 0 <= index < len(self.raw):
            return ""
        return " ".join(self.raw[index].lstrip("\ufeff").strip()[:_MAX_MATCHED_CHARS].split())

    def joined(self, start: int, stop: int) -> str:
        return " ".join(self[index] for index in range(start, stop)).strip()

    def containing(self, *words: bytes) -> list[int]:
        """Return the lines that hold any of these words, in any case."""
        return [number - 1 for number in self._book.lines_with(*words)]

    def next_filled(self, start: int, stop: int) -> int:
        """Return the first line from `start` that isn't blank, or `stop`."""
        return next((index for index in range(start, stop) if self.raw[index].strip()), stop)

    def after_last_filled(self, start: int, stop: int) -> int:
        """Return where the blank lines before `stop` begin."""
        while stop > start and not self.raw[stop - 1].strip():
            stop -= 1
        return stop

    def paragraph_end(self, start: int, stop: int) -> int:
        """Return the first blank line from `start`, or `stop`."""
        return next((index for index in range(start, stop) if not self.raw[index].strip()), stop)

    def paragraphs(self, start: int, stop: int) -> Iterator[tuple[int, int]]:
        while (start := self.next_filled(start, stop)) < stop:
            end = self.paragraph_end(start, stop)
            yield start, end
            start = end


def find_markers(lines: Lines) -> list[Span]:
    """Return every marker, in order. A wrapped one covers all of its lines."""
    markers: list[Span] = []
    for index in lines.containing(
        b"start of", b"*end of", b"* end of", b"  end of", b"small print"
    ):
        if not lines[index].startswith(("*", "[")) or (markers and index < markers[-1].stop):
            continue
        if _SMALL_PRINT_END.match(lines[index]):
            markers.append(Span(index, index + 1, SMALL_PRINT_END))
        elif found := _MARKER.match(lines.joined(index, index + 2)):
            kind = START if found[1].upper() == "START" else END
            markers.append(Span(index, _marker_stop(lines, index), kind))
    return markers + _glued_end(lines, markers)


def _glued_end(lines: Lines, markers: list[Span]) -> list[Span]:
    """Find an END marker that shares a line with the book's last words, if there is no other.

    The line stays in the body, so the span is the empty one after it.
    """
    if not markers or markers[-1].kind != START:
        return []
    hits = reversed(lines.containing(b"*end of", b"* end of"))
    glued = (at for at in hits if at >= markers[-1].stop and _GLUED_END.search(lines.raw[at]))
    return [Span(at + 1, at + 1, END) for at in islice(glued, 1)]


def _marker_stop(lines: Lines, index: int) -> int:
    """Return where a marker ends: at its closing stars or, if it has none, after one line.

    If the book goes on after the stars, that line is the book's.
    """
    if _GLUED_START.match(lines[index]) and not lines[index + 1].endswith("**"):
        return index
    for last in range(index, index + 4):
        line = lines[last]
        if not line or (last > index and line.startswith("*") and line.strip("*")):
            break
        if line.endswith("*" if last == index else "**"):
            return last + 1
    return index + 1


def find_closing_lines(lines: Lines, start: int, stop: int) -> list[Span]:
    """Find each "End of the Project Gutenberg EBook of ...". A collection has several."""
    hits = lines.containing(b"gutenberg", b" etext", b" e-text", b" ebook", b"end of pg")
    found: list[Span] = []
    for index in sorted({line for hit in hits for line in (hit - 1, hit) if start <= line < stop}):
        line = lines[index]
        if line[:1].islower() and lines[index - 1]:  # the middle of somebody's sentence
            continue
        if line and CLOSING_LINE.match(lines.joined(index, index + 2)):
            found.append(Span(index, _closing_stop(lines, index, stop), CLOSING))
    return found


def _closing_stop(lines: Lines, index: int, stop: int) -> int:
    end = lines.paragraph_end(index, min(stop, index + 6))
    if end - index > 5:  # too long for a wrapped title: the text goes on without a blank line
        return index + 1
    after = lines.next_filled(end, stop)
    author_apart = lines[after].startswith("by ") and lines.next_filled(after + 1, stop) == stop
    return after + 1 if after < stop and author_apart else end


def find_last_title_line(lines: Lines, start: int, stop: int) -> list[Span]:
    """Find a last line such as "The Project Gutenberg Etext of ...", which has no "End of"."""
    end = lines.after_last_filled(start, stop)
    for index in range(end - 1, max(start, end - 4), -1):
        if not lines[index - 1]:
            is_title = TITLE_LINE.match(lines.joined(index, end))
            return [Span(index, end, CLOSING)] if is_title else []
    return []


def find_licences(lines: Lines, markers: list[Span], start: int, stop: int) -> list[Span]:
    """Return the blocks of licence or header text, and any further markers, among these lines."""
    inner = {
        m.start: m for m in markers if m.kind in (START, END) and start <= m.start < m.stop <= stop
    }
    openings = {
        index
        for index in lines.containing(*_OPENINGS)
        if start <= index < stop and _OPENING.match(lines[index])
    }
    fences = [*sorted(inner), stop]
    closings = _closings(lines) if openings else []
    blocks: list[Span] = []
    for index in sorted(openings | inner.keys()):
        floor = blocks[-1].stop if blocks else start
        if index < floor:
            continue
        if index in inner:
            blocks.append(inner[index])
            continue
        fence = fences[bisect_left(fences, index)]
        end = _block_stop(lines, index, fence, closings)
        first = _block_start(lines, index, floor)
        alone = first == index and end <= lines.paragraph_end(index, fence)
        if not (alone and _ONLY_BEGINS_ALIKE.match(lines.joined(index, end))):
            blocks.append(Span(first, end, "licence"))
    return blocks


def header_stop(lines: Lines, stop: int) -> int:
    """Return where a header that no marker closes ends; 0 if the file doesn't begin with one."""
    first = lines.next_filled(0, stop)
    return _block_stop(lines, first, stop, [[]] * 3) if TITLE_LINE.match(lines[first]) else 0


def foreign_chars(lines: Lines, start: int, stop: int, enough: int = MUCH_TEXT) -> int:
    """Return how much of these lines reads like no header or licence, and so may be the author's.

    Counting stops once there are more than `enough`, rather than go through a whole book.
    """
    total = 0
    for first, end in lines.paragraphs(start, stop):
        for piece in range(first, end, _MAX_PARAGRAPH_LINES):
            text = " ".join(lines.raw[piece : min(piece + _MAX_PARAGRAPH_LINES, end)]).strip()
            if len(text) > 4000 or not _reads_like_licence(text):
                total += len(text)
            if total > enough:
                return total
    return total


@lru_cache(maxsize=2048)  # Most books share the paragraphs of their licence.
def _reads_like_licence(text: str) -> bool:
    return bool(_CERTAIN.search(text) or _LIKELY.search(text))


def _closings(lines: Lines) -> list[list[int]]:
    """List, for each kind of bracket, the lines that close it."""
    candidates = lines.containing(b"full licen", b"small print", b">>")
    return [[i for i in candidates if closing.search(lines[i])] for _, closing, _ in _BRACKETS]


def _block_start(lines: Lines, index: int, floor: int) -> int:
    """Take in the "Project Gutenberg Etext of" lines that stand just above a header."""
    end = lines.after_last_filled(floor, index)
    for above in range(end - 1, max(floor, end - 4) - 1, -1):
        if not lines[above]:
            break
        if TITLE_LINE.match(lines[above]):
            return above
    return index


def _block_stop(lines: Lines, index: int, stop: int, closings: list[list[int]]) -> int:
    """Return the end of the last paragraph that is certainly the licence's, in an unbroken run.

    A few short paragraphs of no known wording are bridged where the same licence goes on after
    them. Where another notice begins instead, they are the author's.
    """
    certain = position = index
    doubtful = unknown_chars = 0
    while (position := lines.next_filled(position, stop)) < stop:
        bracket = _bracket_stop(lines, position, stop, closings)
        end = bracket or _piece_stop(lines, position, stop)
        text = lines.joined(position, end)
        if doubtful and CLOSING_LINE.match(text):
            break
        if bracket or position == index or _CERTAIN.search(text):
            if unknown_chars and (_OPENING.match(text) or TITLE_LINE.match(text)):
                break
            certain, doubtful, unknown_chars = end, 0, 0
        else:
            doubtful += 1
            unknown_chars += 0 if _LIKELY.search(text) else len(text)
            if doubtful > 20 or unknown_chars > 200 or _LAST_WORDS.search(lines[certain - 1]):
                break
        position = end
    return certain


def _piece_stop(lines: Lines, index: int, stop: int) -> int:
    """Return where a paragraph ends, or the licence within it if the book follows at once."""
    end = lines.paragraph_end(index, min(stop, index + _MAX_PARAGRAPH_LINES))
    return next((at + 1 for at in range(index, end) if _LAST_WORDS.search(lines[at])), end)


def _bracket_stop(lines: Lines, index: int, stop: int, closings: list[list[int]]) -> int | None:
    if _OPENING.match(lines[index]):
        for (opening, _, reach), closers in zip(_BRACKETS, closings, strict=True):
            at = bisect_left(closers, index)
            near = at < len(closers) and closers[at] < min(stop, index + reach)
            if near and opening.search(lines[index]):
                return closers[at] + 1
    return None


@dataclass(frozen=True)
class Header:
    title: str | None
    author: str | None
    language: str | None
    ebook: int | None
    credits: str | None = None  # newer files name their transcribers here, not in the body


def parse_header(text: str) -> Header:
    """Read the text above a book's body. What it doesn't state is None."""
    text = text[:_MAX_HEADER_CHARS]
    title, author = _from_first_lines(text)
    ebook = _EBOOK.search(text)
    return Header(
        title=_join_title(_field(text, "Title")) or title,
        author="; ".join(_field(text, "Authors?")) or author,
        language=", ".join(_field(text, "Languages?")) or None,
        ebook=int(ebook[1]) if ebook else None,
        credits=" ".join(_field(text, "Credits")) or None,
    )


def _field(text: str, name: str) -> list[str]:
    """Return a field's lines. Its name may be run on to the address of the line above."""
    found = re.search(
        rf"(?:^[ \t]*|\.org|\.net|/license){name}:(.*(?:\n[ \t]++(?![A-Z][a-z ]{{2,25}}: ).+)*)",
        text,
        re.MULTILINE | re.IGNORECASE,
    )
    lines = found[1].split("\n") if found else []
    return [" ".join(line.split()) for line in lines if line.strip()]


def _join_title(lines: list[str]) -> str:
    """Join a title's lines. Each is a subtitle, unless it plainly carries on the one before."""
    parts = lines[:1]
    for before, line in pairwise(lines):
        carries_on = not before[-1].isalnum() or not line[0].isalnum() or line[0].islower()
        parts += [" " if carries_on or len(before) > 55 else ": ", line]
    return "".join(parts)


def _from_first_lines(text: str) -> tuple[str | None, str | None]:
    """Read "The Project Gutenberg Etext of TITLE, by AUTHOR", as the oldest files have it."""
    paragraph = re.split(r"\n[ \t]*\n", text.lstrip()[:400])[0]
    paragraph = re.split(r"\(?#\d|\**This file should", paragraph)[0]
    found = _FIRST_LINE.fullmatch(" ".join(paragraph.replace("*", " ").split()))
    return (found["title"], found["author"]) if found else (None, None)
