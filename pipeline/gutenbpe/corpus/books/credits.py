"""What Project Gutenberg adds inside its markers: credits, notes and the closing line."""

import re
from collections.abc import Iterator

from gutenbpe.corpus.books.lines import Lines, Span
from gutenbpe.corpus.books.markers import CLOSING_LINE, TITLE_LINE

CREDIT, NOTE, CLOSING = "credit", "note", "closing line"

_EDGE_LINES = 80  # how far from either end of the text credits and notes are looked for
_MAX_LINES = 10

_MADE = (
    r"(?:produced|prepared|transcribed|scanned|digiti[sz]ed|typed|keyed|entered|proofed"
    r"|proof-?read|created|converted|provided|contributed)"
)
_BY = rf"{_MADE}(?:,? (?:and )?\w+ed){{0,2}}(?: for Project Gutenberg)?"
_ETEXT = r"(?:e-?text|e-?book|electronic (?:text|edition|version))"
# These say that they are about the electronic text, so they may follow the title.
_PLAIN_CREDIT = re.compile(
    rf"\W?(?:(?:This |The )?(?:Project Gutenberg )?{_ETEXT} (?:was |has been )?{_BY} by\b"
    r"(?! (?-i:[a-z]+ing) )"
    rf"|{_BY} (?:by|from)\b.*(?:Distributed Proofread|Project Gutenberg|pgdp\.net|pglaf\.org))",
    re.IGNORECASE,
)
# These could be a play's or a report's own words, so they count only above the title.
_OPENING_CREDIT = re.compile(
    rf"\W?(?:(?:This |The )?(?:{_ETEXT}|(?:text |HTML )?file|HTML version|text(?! by| from)) "
    rf"(?:(?:was |has been )?{_BY} )?(?:by|from)\b|Credits?:|Produit par|Produzido por"
    r"|(?:Produced|Prepared|Transcribed|Scanned|Digiti[sz]ed|Typed|Proofed|Proof-?read)"
    r"(?:,? (?:and )?\w+ed){0,2} (?:f(?:ro|or)m\b.*\b(?:by|edition|images|scans)\b"
    r"|by\b(?! (?-i:(?:the|an?|its|his|her|their|this) (?!anonymous|volunteer|team)[a-z]))))",
    re.IGNORECASE,
)
_CREDIT_WORDS = re.compile(
    r"Distributed Proofread|Proofreading Team|Anonymous Volunteer|Gutenberg Volunteer|pgdp\.net",
    re.IGNORECASE,
)
_SOURCE_WORDS = re.compile(
    rf"{_ETEXT}|proofread|gutenberg|https?:|www\b|\w@\w|\bOCR\b|\bHTML\b|\bimages?\b|\bscan|archive",
    re.IGNORECASE,
)
_THANKS = re.compile(r"We thank|(?:Special |Many |With )?thanks to|Nous remercions", re.IGNORECASE)
_NOTE = re.compile(
    r"\W?(?:(?:Editorial )?Note: (?:Project Gutenberg (?:also )?has\b|An? HTML version\b)"
    r"|Project Gutenberg (?:also )?has\b[^.]{0,40}\b(?:version|volume|edition|translation)"
    r"|(?:(?:Editorial )?Note: )?(?:Images of the original pages are available"
    r"|(?:An? |There is an? |This \S+ (?:also )?has an? )(?:illustrated )?HTML version\b"
    r"(?! of (?!this|the (?:same|book|e-?book|e-?text)))))",
    re.IGNORECASE,
)


def find_closing_lines(lines: Lines, start: int, stop: int) -> list[Span]:
    """Each "End of the Project Gutenberg EBook of ...": a collection has one for every volume."""
    hits = lines.containing(b"gutenberg", b" etext", b" e-text", b" ebook")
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


def find_credits(lines: Lines, start: int, stop: int) -> Iterator[Span]:
    """The credits and notes at the two ends of a text."""
    start = lines.next_filled(start, stop)
    stop = lines.after_last_filled(start, stop)
    front = min(stop, start + _EDGE_LINES)
    above_title, credited = True, False
    for first, end in lines.paragraphs(start, stop):
        if first >= front:
            break
        span = _plain_addition(lines, first, end)
        if span is None and above_title:
            span = _opening_addition(lines, first, end, credited)
        above_title = above_title and span is not None and span.stop == end
        if span:
            credited = credited or span.kind == CREDIT
            yield span
    for first, end in lines.paragraphs(max(front, stop - _EDGE_LINES), stop):
        if not lines[first - 1] and (span := _plain_addition(lines, first, end)):
            yield span


def _plain_addition(lines: Lines, first: int, end: int) -> Span | None:
    text = lines.joined(first, min(end, first + _MAX_LINES))
    if _PLAIN_CREDIT.match(text):
        return Span(first, _credit_stop(lines, first, end), CREDIT)
    if _NOTE.match(text) and end - first <= 2 * _MAX_LINES:
        return Span(first, end, NOTE)
    return None


def _opening_addition(lines: Lines, first: int, end: int, credited: bool) -> Span | None:
    text = lines.joined(first, min(end, first + _MAX_LINES))
    about_source = bool(_SOURCE_WORDS.search(text))
    if _OPENING_CREDIT.match(text) and (about_source or not credited):
        return Span(first, _credit_stop(lines, first, end), CREDIT)
    if end - first > 4:
        return None
    if _CREDIT_WORDS.search(lines[first]) or (credited and about_source and _THANKS.match(text)):
        return Span(first, _credit_stop(lines, first, end), CREDIT)
    if TITLE_LINE.match(text):
        return Span(first, end, "second header")
    if set(text) <= set("* ") and text.startswith("***"):
        return Span(first, end, NOTE)
    return None


def _credit_stop(lines: Lines, first: int, end: int) -> int:
    """Where a credit ends, which is early if the book follows it with no blank line."""
    for index in range(first + 1, min(end, first + _MAX_LINES)):
        before, line = lines[index - 1], lines[index]
        joined = before.endswith((",", " and", " by", " the", "&")) or line.startswith("and ")
        if joined or _SOURCE_WORDS.search(line):
            continue
        wrapped = len(before) + len(line.partition(" ")[0]) >= 55
        if not wrapped or line.isupper() or (before.endswith((".", ")")) and end - index > 2):
            return index
    return end if end - first <= _MAX_LINES else first + 1
