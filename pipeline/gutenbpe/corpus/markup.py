"""Finds what transcribers add to a book: tags for pictures, page numbers, notes and italics."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gutenbpe.corpus.edits import BLANKS, Lines, Numbers

ILLUSTRATION, NOTE, PAGE = "illustration tag", "transcriber's note", "page number"
LONGEST_BRACKET = 20_000
SHORTEST_SERIES = 5
"""Doubtful page numbers are dropped only if at least this many count up through the book."""
FIRST_BYTES, LAST_BYTES = 10_000, 40_000
"""A note this close to the start or the end of a body may run on for several paragraphs."""
BYTES_PER_TERM = 300
"""A paragraph speaks of transcribing if it has one of the trade's terms in this many bytes."""
MOST_PASSED = 3
"""A closing note may hold this many paragraphs in a row that do not speak of transcribing."""

_Span = tuple[int, int, str]


class Cut(NamedTuple):
    """A stretch of the body's bytes that is dropped, with the line on which it begins."""

    start: int
    end: int
    line: int
    reason: str


_TITLES = [
    *(
        f"{who}{whose} note"
        for who in ("transcriber", "original transcriber", "etext editor", "e-text editor")
        for whose in ("'s", "s'", "s", "")
    ),
    *("project gutenberg editor's note", "scanner's note", "preparer's note", "redactor's note"),
    *("transcriber's comment", "transcriber's change", "transcriber's amendment"),
    *("transcriber's correction", "transcription note", "note from the transcriber"),
    "typographical errors corrected by the etext transcriber",
    *("note du transcripteur", "notes du transcripteur", "note de transcription"),
    *("notes de transcription", "note sur la transcription", "notes sur la transcription"),
    *("anmerkungen zur transkription", "anmerkung zur transkription"),
    *("opmerkingen van de bewerker", "opmerking van de bewerker", "noot van de bewerker"),
    *("nota del trascrittore", "note del trascrittore", "nota del transcriptor"),
    *("notas del transcriptor", "nota de transcripción", "notas de transcripción"),
    *("nota do transcritor", "notas do transcritor", "nota de transcrição"),
    *("notas de transcrição", "oikolukijan huomautus", "transkriberarens anmärkning"),
    "paalala ng nagsalin",
]


def _title_pattern(title: str) -> str:
    """Write a title as an expression for bytes. Those ignore case only in ASCII."""
    others = {" ": r"\s+", "'": "(?:'|’|`)"}
    return "".join(others.get(c, c if c.isascii() else f"(?:{c}|{c.upper()})") for c in title)


_TITLE = f"(?i:(?:{'|'.join(map(_title_pattern, _TITLES))})(?:s|ar)?)".encode()

_FRAMES = np.isin(np.arange(256), list(b"|*(_=+"))
_HEADING = re.compile(
    rb"[|*(_=+ \t]*%b(?:(?i: (?:on|about|to) [a-z -]{1,40}))?[_=*]*[ \t]*"
    rb"(?:(?P<stop>:|--|\xe2\x80\x94|\.(?=\s))|(?=[|*]*[ \t]*(?:\n|\Z)))" % _TITLE
)
_OPENINGS = np.frombuffer(b"".join({title.encode()[:4] for title in _TITLES}), "<u4")
"""Only a line that begins with one of these four bytes, in any case, is worth a match."""
_PARAGRAPH = re.compile(rb"(?P<gap>(?:[ \t]*\n)*+)(?P<text>(?:[ \t]*+\S[^\n]*+\n?)++)")
_TERMS = re.compile(
    r"\be-?(?:text|book)|transcri|transkri|trascri|t[iy]po(?:gra|s?\b)|orth?ogra|hyphen|spelling"
    r"|p[ou]nctua|puntua|punteggia|italic|itali?que|c[ou]rsi[ve]|kursiv|underscore|small.?cap"
    r"|=bold=|bold (?:text|type|face)|gesperrt"
    r"|schreibweise|fehler|\bfouten|misprint|printer.{1,3}s error|erreur"
    r"|corrected|corrections?\b|corrig|korrigi|correg|changed (?:to|from)|changes (?:made|have)"
    r"|\b(?:the|im|het|du|del|do) (?:texte? )?origin[ae]+l|\b(?:page|pg|p|seite|blz)\.? ?[0-9]"
    r"|[=-]>|→|unicode|utf-8|ascii|cover image|public domain|footnotes? (?:ha|we|are)".encode(),
    re.IGNORECASE,
)

_PICTURES = (
    "Illustrations?|Illustratie|Illustrazione|Illustrasjon|Illusztráció|Ilustraci(?:ó|o)n"
    "|Ill?ustração|Ilustracja|Ilustrace|Ilustraĵo|Abbildung|Afbeelding|Kuva|Kuvitus|Larawan"
    "|Picture|Image|Decoration|Иллюстрация|Εικόνα|插圖|插图|挿絵"
).encode()
_NUMBER = rb"\.?\s?(?P<number>[0-9]{1,4}|[ivxlc]{1,8}|[IVXLC]{1,8})"
_PAGES = "p|pp|page|pag|pág|s|seite|bl|blz|sivu|sid|str".encode()
_BRACKET = re.compile(
    rb"\[(?:(?P<picture>(?=[^a-z])(?i:%b)(?:\.?\]|[ \t]*(?::|\xef\xbc\x9a)[ \t]*))"
    rb"|(?P<note>[\s_*]*%b(?![A-Za-z]))"
    rb"|(?:(?P<plain>(?i:pg)|Page|PAGE)|(?i:%b))%b\]"
    rb"|(?P<blank>(?i:blank page)\]))" % (_PICTURES, _TITLE, _PAGES, _NUMBER)
)
_BRACE = re.compile(rb"\{(?:(?P<plain>(?i:pg|page))|(?P<named>p))?%b\}" % _NUMBER)
_BRACES_EXPLAINED = re.compile(rb"(?i)page\s+numbers[^.]{0,120}(?:\{[0-9]+\}|curly)")
_EITHER_BRACKET = re.compile(rb"[][]")
_BLANK_LINES = re.compile(rb"(?:[ \t]*\n)*")

# In UTF-8, the letters of spaced scripts. Quotes, dashes and Han start with other bytes.
_LETTER = rb"(?:[A-Za-z]|[\xc3-\xdf][\x80-\xbf]|\xe1..)"
_STARTS_WORD = rb"(?<![A-Za-z0-9]_)(?<![\xc3-\xdf]._)(?<!\xe1.._)"
_ENDS_WORD = rb"(?![A-Za-z0-9_{\xc3-\xdf\xe1])"
_ITALICS = re.compile(
    rb"""
    _ (?<!__) (?![\s_]) (?:
        %(starts)b (?:
            [A-Za-z0-9]++ (?:_[A-Za-z0-9]++)++ _ %(ends)b        # _snake_case_
          | (?=[^\w\x80-\xff]*+[^_])                             # but not a drawing, as |_|_|
            (?:[^_\n]++ | \n(?![ \t]*\n) | __++)++               # _words in one paragraph_
            (?<![\s_]) _ %(ends)b
          | %(letter)b++ _ (?![A-Za-z0-9]*+_)                    # _un_reasonable
        )
      | %(letter)b++ [.,;:!?]? _ %(ends)b                        # sure_ly_
    )
    """
    % {b"letter": _LETTER, b"starts": _STARTS_WORD, b"ends": _ENDS_WORD},
    re.VERBOSE,
)


def find_markup(lines: Lines, sections: Sequence[int]) -> list[Cut]:
    """Find the tags, page numbers and notes in a body, as cuts that are in order and don't overlap.

    `sections` has the offset at which each section begins. No cut runs into another section.
    """
    body = lines.text
    spans = [(start, end, NOTE) for start, end in _find_notes(lines, sections)]
    spans += [*_in_brackets(body, sections), *_in_braces(body)]
    cuts: list[Cut] = []
    for start, end, reason in sorted(spans, key=lambda span: (span[0], -span[1])):
        done = cuts[-1].end if cuts else 0
        if end > done:
            start, end = _with_blanks(body, start, end)
            start = max(start, done)
            cuts.append(Cut(start, end, int(np.searchsorted(lines.start, start, "right")), reason))
    return cuts


def find_underscores(body: bytes, cuts: Sequence[Cut] = ()) -> Numbers:
    """Find the offsets of the underscores round italics, except for pairs that the cuts hold.

    >>> find_underscores(b"_so_, said Mr. ____ of snake_case_names").tolist()
    [0, 3]
    """
    spans = np.array([match.span() for match in _ITALICS.finditer(body)], np.int64)
    pairs = spans.reshape(-1, 2) - (0, 1)
    edges = [edge for cut in cuts for edge in cut[:2]]
    are_cut = (np.searchsorted(edges, pairs, "right") % 2).all(axis=1)
    return pairs[~are_cut].ravel()


def _find_notes(lines: Lines, sections: Sequence[int]) -> Iterator[tuple[int, int]]:
    """Yield the spans of the transcribers' notes that have a heading and no brackets."""
    body, has_text = lines.text, lines.first < lines.end
    heads = lines.windows(lines.first, 4)
    is_framed = _FRAMES[heads[:, 0]]
    opens = has_text & ~np.append(False, has_text[:-1])
    likely = opens.copy()
    likely[opens] = ((heads[opens] | 0x20).view("<u4") == _OPENINGS).any(axis=1)
    for line in np.flatnonzero(likely | is_framed).tolist():
        if heading := _HEADING.match(body, lines.first[line]):
            while not opens[line] and is_framed[line - 1]:
                line -= 1
            if opens[line]:
                start = int(lines.start[line])
                limit = next((at for at in sections if at > heading.start()), len(body))
                if end := _end_of_note(body, start, heading, limit):
                    yield start, len(body[start:end].rstrip()) + start


def _end_of_note(body: bytes, start: int, heading: re.Match[bytes], limit: int) -> int | None:
    """Find where a note ends. A further paragraph belongs to it if it speaks of transcribing."""
    own = _PARAGRAPH.match(body, start, limit)
    assert own
    is_bare = not re.search(rb"[A-Za-z0-9\x80-\xff]", body[heading.end() : own.end()])
    end = None if is_bare else own.end()
    is_set_off = not body[max(start - 3, 0) : start].strip(b"\n")
    is_closing = limit == len(body) and limit - start < min(LAST_BYTES, start)
    runs_on = (is_bare or is_set_off) and (is_closing or start < FIRST_BYTES)
    at, passed, has_passed = own.end(), 0, False
    while (runs_on or end is None) and (paragraph := _PARAGRAPH.match(body, at, limit)):
        if end and paragraph["gap"].count(b"\n") > 2:
            break
        text, at = paragraph["text"], paragraph.end()
        passed = 0 if len(_TERMS.findall(text)) * BYTES_PER_TERM >= len(text) else passed + 1
        has_passed |= passed > 0
        if passed > (MOST_PASSED if is_closing else 0):
            break
        # A list of corrections quotes the book, so it may hold other paragraphs if it ends it.
        if not has_passed or (not passed and not body[at:].strip()):
            end = at
    return end


def _in_brackets(body: bytes, sections: Sequence[int]) -> Iterator[_Span]:
    """Yield the tags for pictures, the notes and the page numbers that are in square brackets."""
    doubtful = []
    for match in _matches(_BRACKET, body, b"["):
        start, end = match.span()
        if match["picture"]:
            # A caption is the book's own, so only the tag round it goes.
            yield start, end, ILLUSTRATION
            if not match[0].endswith(b"]") and (close := _closing(body, end, sections)):
                yield close - 1, close, ILLUSTRATION
        elif match["note"]:
            if close := _closing(body, end, sections):
                yield start, close, NOTE
        elif match["plain"] or match["blank"]:
            yield start, end, PAGE
        else:
            doubtful.append(match)
    if _count_pages(doubtful):
        yield from ((*match.span(), PAGE) for match in doubtful)


def _in_braces(body: bytes) -> Iterator[_Span]:
    """Yield page numbers in braces. Bare ones may be footnotes, unless the book says otherwise."""
    matches = list(_matches(_BRACE, body, b"{"))
    yield from ((*match.span(), PAGE) for match in matches if match["plain"])
    named = [match for match in matches if match["named"]]
    bare = [match for match in matches if not (match["plain"] or match["named"])]
    for series in (named, bare):
        if _count_pages(series) and (series is named or _BRACES_EXPLAINED.search(body)):
            yield from ((*match.span(), PAGE) for match in series)


def _matches(pattern: re.Pattern[bytes], body: bytes, opening: bytes) -> Iterator[re.Match[bytes]]:
    """Try a pattern at each `opening`. That is rare, so this is far quicker than `finditer`."""
    at = -1
    while (at := body.find(opening, at + 1)) >= 0:
        if match := pattern.match(body, at):
            yield match


def _count_pages(matches: Sequence[re.Match[bytes]]) -> bool:
    """Whether marks such as `[p. 12]` number the book's own pages.

    References do not count up through the book. Footnotes do, but each number comes twice.
    """
    numbers = [int(match["number"]) for match in matches if match["number"].isdigit()]
    steps = sum(0 < later - earlier <= 2 for earlier, later in pairwise(numbers))
    counts_up = steps + 1 >= SHORTEST_SERIES and 3 * steps >= 2 * len(numbers)
    return counts_up and 4 * len(set(numbers)) >= 3 * len(numbers)


def _closing(body: bytes, start: int, sections: Sequence[int]) -> int | None:
    """Find the end of the bracket that is open at `start`, or None unless it is surely closed."""
    limit = min(start + LONGEST_BRACKET, next((at for at in sections if at > start), len(body)))
    depth = 1
    for bracket in _EITHER_BRACKET.finditer(body, start, limit):
        depth += 1 if bracket[0] == b"[" else -1
        if not depth:
            inside = body[start : bracket.start()]
            ends_line = body[bracket.end() : bracket.end() + 80].lstrip(b" \t._*")[:1] in (
                b"\n",
                b"",
            )
            is_sure = b"\n\n" not in inside or (ends_line and b"\n" * 5 not in inside)
            return bracket.end() if is_sure else None
    return None


def _with_blanks(body: bytes, start: int, end: int) -> tuple[int, int]:
    """Widen a cut so that it leaves no double space, no empty line and no wider gap."""
    line = body.rfind(b"\n", 0, start) + 1
    before = line + len(body[line:start].rstrip(b" \t"))
    after = _end_of(BLANKS, body, end)
    ends_line = body[after : after + 1] in (b"\n", b"")
    if not ends_line:
        return (start, after) if before < start or before == line else (start, end)
    if before > line:
        return before, after
    end = min(after + 1, len(body))
    gap = body[max(0, line - 80) : line]
    above = gap[len(gap.rstrip()) :].count(b"\n") - 1 if line else len(body)
    below = body[end : _end_of(_BLANK_LINES, body, end)].splitlines(keepends=True)
    return line, end + sum(map(len, below[:above]))


def _end_of(pattern: re.Pattern[bytes], body: bytes, start: int) -> int:
    found = pattern.match(body, start)
    return found.end() if found else start
