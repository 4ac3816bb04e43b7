"""Finding the credits and notices at the two ends of a text.

A paragraph there is boilerplate if it names Project Gutenberg, an etext or its supplier, or holds
an e-mail address or a URL. A credit that names none of those is known by its wording, which must
be plainer below the title, where it could be the author's.
"""

import re
from collections.abc import Generator, Iterator
from functools import cached_property
from itertools import pairwise

from gutenbpe.corpus.books import credits, notices
from gutenbpe.corpus.books.lines import Lines, Span
from gutenbpe.corpus.books.markers import CLOSING_LINE, TITLE_LINE

CREDIT, NOTE, SECOND_HEADER, IMAGE_NAME = "credit", "note", "second header", "image name"

_EDGE_LINES = 80  # how far from an end of the text, or from a notice there, more are looked for
_MAX_NOTICE_LINES = 20
_MAX_SHORT_LINES = 5
_CREDITS_HEADING = re.compile(r"\W*(?:e-?text )?credits\W*", re.IGNORECASE)
_OF_ITS_MAKING = re.compile(r"proof-?read|\be-?text\b|\bscann|https?:|\w@\w", re.IGNORECASE)
_SET_APART = re.compile(r"[\[({+|*]|(?:\w+ )?notes?:", re.IGNORECASE)
_MAX_BOILERPLATE_LINES = 40
_FILLED = 50  # characters: a shorter line was not wrapped, but ended there
_SUBJECT_LINES = 20  # so many mentions between the two ends show that they are the book's subject
_MARKER = re.compile(
    r"\* ?(?:START|END) OF"
)  # one that stays, since it shares a line with the book
_SENTENCE_END = re.compile(r"[.!?][\"'”’»)\]]*$")


def find_at_edges(lines: Lines, start: int, stop: int) -> Iterator[Span]:
    """In order, and none overlapping another."""
    start = lines.next_filled(start, stop)
    stop = lines.after_last_filled(start, stop)
    walk = _Walk(lines, start, stop)
    front = yield from walk.over(start, start + _EDGE_LINES, from_top=True)
    back = max(front, stop - _EDGE_LINES)
    if back > front and lines[back - 1]:
        back = lines.paragraph_end(back, stop)
    yield from walk.over(back, stop, from_top=False)


class _Walk:
    """Goes from paragraph to paragraph, and remembers what it has just passed."""

    def __init__(self, lines: Lines, start: int, stop: int) -> None:
        self.lines = lines
        self.start = start
        self.stop = stop
        self.from_top = self.above_title = False
        self.credited = False
        self.in_notes = False  # below the heading of a transcriber's notes
        self.in_preamble = False  # Project Gutenberg's own words, which began above the title
        self.previous: Span | None = None  # the paragraph before, if it was dropped to its end

    def over(self, position: int, limit: int, *, from_top: bool) -> Generator[Span, None, int]:
        """Yields what is to be dropped, and returns the line that it has reached."""
        lines = self.lines
        self.from_top = self.above_title = from_top
        self.in_preamble = self.in_notes = False
        while (first := lines.next_filled(position, self.stop)) < min(limit, self.stop):
            position = end = lines.paragraph_end(first, self.stop)
            span = self._addition(first, end)
            self.previous = span if span and span.stop >= end else None
            if span:
                yield span
                position = max(end, span.stop)
                self.credited |= span.kind == CREDIT
                if span.kind != CREDIT and (self.above_title or self.in_preamble):
                    limit = max(limit, span.stop + _EDGE_LINES)
                    self.in_preamble |= self._opens_preamble(span)
            elif end - first > 1 or len(lines[first]) > 50:
                self.in_preamble = False
            self.above_title &= span is not None and span.start == first and span.stop >= end
        return position

    def _opens_preamble(self, span: Span) -> bool:
        return span.kind == NOTE and "Gutenberg" in self.lines.joined(span.start, span.stop)

    def _addition(self, first: int, end: int) -> Span | None:
        text = self.lines.joined(first, min(end, first + credits.MAX_LINES))
        if notices.TRANSCRIBERS_NOTE.match(text):
            self.above_title, self.in_preamble, self.in_notes = False, False, True
            return self._boilerplate(first, end)
        return (
            self._plain(first, end, text)
            or (self._opening(first, end, text) if self.above_title else None)
            or self._sequel(first, end, text)
            or self._credit_within(first, end)
            or self._boilerplate(first, end)
        )

    def _credit(self, first: int, end: int) -> Span:
        return Span(first, credits.credit_stop(self.lines, first, end), CREDIT)

    def _plain(self, first: int, end: int, text: str) -> Span | None:
        """What is an addition above the title or below it."""
        if credits.is_plain_credit(text):
            return self._credit(first, end)
        if notices.NOTICE.match(text) and end - first <= _MAX_NOTICE_LINES:
            return self._notice(first, end)
        if _CREDITS_HEADING.fullmatch(text):
            return self._credits_section(first, end)
        return None

    def _opening(self, first: int, end: int, text: str) -> Span | None:
        """What is an addition only while nothing of the book has come."""
        if credits.is_opening_credit(text, credited=self.credited):
            return self._credit(first, end)
        if (fields_end := self._fields_stop(first, end)) > first:
            return Span(first, fields_end, SECOND_HEADER)
        if end - first > _MAX_SHORT_LINES:
            return None
        if credits.names_makers(self.lines.joined(first, min(end, first + 2))):
            own_line = credits.names_makers(self.lines[first]) or len(self.lines[first]) > 55
            return self._credit(first, end) if own_line else None
        if notices.IMAGE_NAMES.fullmatch(text) or (self.previous and text == "Full Size"):
            return Span(first, end, IMAGE_NAME)
        if TITLE_LINE.match(text):
            return Span(first, end, SECOND_HEADER)
        if set(text) <= set("* ") and text.startswith("***"):
            return Span(first, end, NOTE)
        return None

    def _sequel(self, first: int, end: int, text: str) -> Span | None:
        """What is an addition because of the one before it."""
        fits = end - first <= _MAX_NOTICE_LINES
        if self.in_preamble and fits and notices.FILE_TALK.search(self.lines.joined(first, end)):
            return Span(first, end, NOTE)
        if not self.previous:
            return None
        if not self.from_top and self._is_its_list(self.previous, first, end):
            return Span(first, end, NOTE)
        if end - first > _MAX_SHORT_LINES:
            return None
        before = self.lines.joined(self.previous.start, self.previous.stop)
        if self.previous.kind == CREDIT:
            contact = credits.CONTACT.search(text) and self._credit(first, end).stop == end
            if contact or before.endswith(" to:"):
                return Span(first, end, CREDIT)
        elif self.previous.kind == NOTE and notices.EDITION_ROW.match(text):
            in_list = "view each ebook" in before or notices.EDITION_ROW.match(before)
            return Span(first, end, NOTE) if in_list and self._is_row(first, text) else None
        return None

    def _is_its_list(self, heading: Span, first: int, end: int) -> bool:
        announced = heading.kind == NOTE and self.lines[heading.stop - 1].endswith(":")
        in_column = not any(self.lines[at][:1].islower() for at in range(first, end))
        return announced and in_column and end - first > 2

    def _is_row(self, first: int, text: str) -> bool:
        """A row of a table of editions, and not a title such as "1601" or "20,000 Leagues"."""
        in_columns = re.match(r"\s*\S+\s\s", self.lines.raw[first])
        return bool(in_columns or re.search(r"(?i)edition|illustrat|file|html|[0-9] \(", text))

    def _credit_within(self, first: int, end: int) -> Span | None:
        """A credit that follows the title with no blank line."""
        for index in range(first + 1, min(end, first + _MAX_SHORT_LINES)):
            text = self.lines.joined(index, min(end, index + credits.MAX_LINES))
            if text[0].isupper() and credits.is_plain_credit(text):
                return self._credit(index, end)
        return None

    def _fields_stop(self, first: int, end: int) -> int:
        """The end of the lines such as "Title: ...", with those that carry one on."""
        raw = self.lines.raw
        for index in range(first, min(end, first + credits.MAX_LINES)):
            indented = _indent(raw[index]) > _indent(raw[first]) + 2
            if not indented and not notices.HEADER_FIELD.match(self.lines[index]):
                return index
        return end if end - first <= credits.MAX_LINES else first

    def _notice(self, first: int, end: int) -> Span:
        """One paragraph or, above the title, a whole letter down to its last signature."""
        for index in range(first + 1, end):
            before, line = self.lines[index - 1], self.lines[index]
            if line.isupper() and before.endswith(".") and not before.isupper():
                return Span(first, index, NOTE)  # the title follows with no blank line
        reach = min(self.stop, first + _EDGE_LINES) if self.above_title else end
        for start, stop in self.lines.paragraphs(end, reach):
            signed = self.lines.joined(start, min(stop, start + _MAX_SHORT_LINES))
            if notices.SIGNATURE.match(signed):
                end = stop
        return Span(first, end, NOTE)

    def _credits_section(self, first: int, end: int) -> Span | None:
        """A heading "Credits" and its paragraphs, if they are the electronic text's."""
        for start, stop in self.lines.paragraphs(end, min(self.stop, first + _EDGE_LINES)):
            if not _OF_ITS_MAKING.search(self.lines.joined(start, stop)):
                break
            end = stop
        is_the_files = notices.BOILERPLATE.search(self.lines.joined(first, end))
        return Span(first, end, CREDIT) if is_the_files else None

    def _boilerplate(self, first: int, end: int) -> Span | None:
        """The part of a paragraph that names what only an electronic text can."""
        lines, reach = self.lines, min(end, first + _EDGE_LINES)
        if not notices.BOILERPLATE.search(lines.joined(first, reach)):
            return None
        is_closed = end - first <= credits.MAX_LINES or not lines[end - 1][-1:].isalpha()
        is_one = is_closed and _SET_APART.match(lines[first])
        breaks = [at for at in range(first + 1, reach) if not is_one and self._is_break(at)]
        parts = [part for part in pairwise([first, *breaks, end]) if self._is_boilerplate(*part)]
        if not parts or self._is_the_authors(first, end):
            return None
        start, stop = parts[0][0], parts[-1][1]
        if credits.gives_credit(lines.joined(start, stop)):
            return Span(start, max(stop, self._credit(start, end).stop), CREDIT)
        return self._notice(start, stop)

    def _is_break(self, index: int) -> bool:
        """Whether something new begins here, as where boilerplate touches the book's own words."""
        before, line = self.lines[index - 1], self.lines[index]
        if not line[:1].islower() and CLOSING_LINE.match(self.lines.joined(index, index + 2)):
            return True
        is_title = line.isupper() and not before.isupper()
        return len(before) < _FILLED and (is_title or bool(_SENTENCE_END.search(before)))

    def _is_boilerplate(self, start: int, stop: int) -> bool:
        if stop - start > _MAX_BOILERPLATE_LINES:
            return False
        text = self.lines.joined(start, stop)
        is_verse_or_list = stop - start > credits.MAX_LINES and len(text) < 40 * (stop - start)
        if is_verse_or_list or CLOSING_LINE.match(text) or _MARKER.search(text):
            return False
        return bool(notices.BOILERPLATE.search(text))

    def _is_the_authors(self, first: int, end: int) -> bool:
        """Whether the paragraph stands amid running prose, or the book is about such things."""
        if self.above_title or self.in_preamble or self.in_notes or self.previous:
            return False
        lines = self.lines
        text = lines.joined(first, end)
        is_heading = end - first == 1 and text.endswith(":")
        if is_heading or _SET_APART.match(text) or credits.is_opening_credit(text, credited=False):
            return False
        above, below = lines[first - 2], lines[end + 1]
        amid = _SENTENCE_END.search(above) and _in_lower_case(above) and _in_lower_case(below)
        return bool(amid and not notices.BOILERPLATE.search(below)) or self._is_subject

    @cached_property
    def _is_subject(self) -> bool:
        hits = self.lines.containing(b"project gutenberg", b"ebook", b"e-book", b"@", b"://")
        inner = (at for at in hits if self.start + _EDGE_LINES < at < self.stop - _EDGE_LINES)
        return (
            sum(bool(notices.BOILERPLATE.search(self.lines[at])) for at in inner) > _SUBJECT_LINES
        )


def _in_lower_case(line: str) -> bool:
    words = line.split()
    return 2 * sum(word.islower() for word in words) > len(words)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip(" \t"))
