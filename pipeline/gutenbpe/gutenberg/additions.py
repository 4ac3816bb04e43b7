"""Finds the credits and notices that the makers of an electronic text add inside its markers.

Near either end of the text, a paragraph is boilerplate if it names Project Gutenberg, an etext or
its supplier, or holds an e-mail address or a URL. A credit that names none of those is known by its
wording, which must be plainer below the title, where it could be the author's. Between the ends,
only a few fixed forms are found, which no author uses.
"""

import re
from collections.abc import Generator, Iterator
from functools import cached_property
from itertools import pairwise

from gutenbpe.gutenberg.boilerplate import CLOSING_LINE, TITLE_LINE, Lines, Span

_MAX_LINES = 10

_ETEXT = r"\b(?:e-?text|e-?book|electronic (?:text|edition|version))"
_ONLY_TO_FILES = r"scanned|digiti[sz]ed|keyed(?: in)?|proofed|proof-?read|OCR'?e?d|re-?formatted"
_ALSO_TO_BOOKS = r"produced|prepared|transcribed|typed(?: in)?|entered"
_MADE = (
    rf"(?:{_ONLY_TO_FILES}|{_ALSO_TO_BOOKS}|created|converted|provided|contributed|donated"
    r"|modified|formatted|corrected|submitted)"
)
_AND_MORE = r"(?:(?:,? and |,? & |, |/| )(?:\w+ed|proof-?read)){0,3}"
_BY = rf"{_MADE}{_AND_MORE}(?: for (?:the )?Project Gutenberg)?"
_WAS = r"(?:(?:was|has been|is) (?:originally |first |kindly )?)?"
# Not "by the heat of the sun", nor "by scanning".
_SOMEBODY = (
    r"by\b(?! (?-i:(?:the|an?|its|his|her|their|this|such|these) (?!anonymous|volunteer|team)[a-z]"
    r"|[a-z]+ing ))"
)
_BUILD_A_BOOK = r"This \w+ (?:has been|is|was) put on-line as part of the BUILD-A-BOOK\b"
_SUPPLIERS = (
    r"Distributed Proofread|Proofreading Team|Gutenberg Volunteer|pgdp(?:canada)?\.net|gallica\.bnf"
    r"|\b(?:by|from|at|of) (?:the )?(?:Internet Archive|Google (?:Books|Print)|HathiTrust)"
    r"|Internet Archive[^.()]*\.?\)|Projekti Lönnrot|Project Runeberg|Progetto Manuzio"
    r"|OmniPage|Caere Corp"
)
_CONTACT = re.compile(
    r"\w@[\w-]+\.\w|https?:|\bwww[.:]|\b(?:e-?mail|surface mail|phone|fax):", re.IGNORECASE
)

# These say that they are about the electronic text, so they may follow the title.
_PLAIN = re.compile(
    r"\W{0,3}(?:"
    rf"(?:This |The )?(?:Project Gutenberg(?:'s)? )?{_ETEXT} {_WAS}{_BY} {_SOMEBODY}"
    rf"|(?:Text |Originally |(?=(?-i:[A-Z])))(?:{_ONLY_TO_FILES}){_AND_MORE}"
    rf"(?: for (?:the )?Project Gutenberg)? by:? (?-i:[A-Z])"
    rf"|(?:Transcribed|Scanned){_AND_MORE} (?:f(?:ro|or)m )?(?:the )?\S*[0-9]{{4}}\b.*\bedition\b"
    r".*\bby\b"
    rf"|(?:The )?(?:HTML|ASCII|plain text|text) (?:version|file|conversion) "
    rf"(?:{_BY} )?by (?-i:[A-Z])"
    r"|Scanning(?:,| and| by)\b.*\b(?:proof|OCR)|de-?HTML\b"
    r"|This (?:text|file) was (?:converted|prepared|produced)\b.{0,60}\bProject (?-i:[A-Z])"
    r"|This (?:text|file|book|e-?book) was produced from (?:\w+ )?(?:images|scans)\b"
    rf"|{_BUILD_A_BOOK}"
    r"|(?:Tämän )?e-kirjan (?:ovat tuottaneet|on tuottanut|tuotti)"
    r")",
    re.IGNORECASE,
)
# These could be a play's or a report's own words, so they count only above the title.
_OPENING = re.compile(
    rf"\W?(?:(?:This |The )?(?:{_ETEXT}|(?:text |HTML )?file|HTML version|text(?! by| from)) "
    rf"(?:{_WAS}{_BY} )?(?:by|from)\b|Credits?:"
    r"|Produit par|Produzido por|Producido por|Prodotto da|Geproduceerd door|Digitalizado por"
    r"|Numérisé par|Digitalisiert von"
    rf"|(?:{_ONLY_TO_FILES}|{_ALSO_TO_BOOKS}){_AND_MORE} "
    rf"(?:f(?:ro|or)m\b.*\b(?:by|edition|images|scans)\b|{_SOMEBODY}))",
    re.IGNORECASE,
)
# What is left of a credit whose first line has been moved to the header holds one of these.
_MAKERS = re.compile(
    rf"{_SUPPLIERS}|Anonymous Volunteer"
    r"|(?:generously|kindly|graciously) (?:made|provided|contributed)"
    r"|(?:produced|prepared|made) from (?:\w+ ){0,3}(?:images|scans)\b"
    r"|Proje[ck]t Gutenberg\W{1,3}DE\b|Gutenberg Proje[ck]t\W{1,3}DE\b|Ebooks libres et gratuits",
    re.IGNORECASE,
)
_SOURCE_WORDS = re.compile(
    rf"{_ETEXT}|proofread|gutenberg|https?:|www\b|\w@\w|\bOCR\b|\bHTML\b|\bimages?\b|\bscan|archive",
    re.IGNORECASE,
)
_FILE_WORDS = re.compile(rf"{_ETEXT}|Project Gutenberg|\bOCR\b|\bHTML\b", re.IGNORECASE)
_SENTENCE = re.compile(r"\W*\w+ by [^,.]+, (?!and |with |from |who |using )(?:[a-z]+ ){3}")
_THANKS = re.compile(
    r"\W?(?:We (?:would like to )?thank|Nous remercions"
    r"|(?:Special |Many |With )?thanks\b)",
    re.IGNORECASE,
)
_NAMES_SOMEONE = re.compile(
    rf"\b{_MADE}\b.{{0,70}}\bby\b|\bthanks?\b|\bcredit"
    rf"|^\W*{_ETEXT}.{{0,20}} by|\w@[\w-]+\.\w|proofreader|{_SUPPLIERS}",
    re.IGNORECASE,
)
_EQUIPMENT = re.compile(r"\bOCR\b|flatbed scanner")
_GOES_ON = re.compile(
    r"and |(?:provided|supplied|donated|obtained|made available) (?:by|from)\b"
    r"|(?:\w+ )?[Pp]roof\w* by\b"
)
_CARRIES_ON = (",", "&", "(", "-", ":", *(f" {word}" for word in (
    "and", "by", "the", "with", "at", "of", "from", "for", "email", "using"
)))  # fmt: skip


_BOILERPLATE = re.compile(
    rf"\bproje[ck]t\W{{1,2}}gutt?enberg|\bgutenberg\W(?:proje[ck]t|org\b|net\b)|{_ETEXT}(?:e?s)?\b"
    rf"|(?-i:\bPG) (?:edit|version|release|file|collection)|{_SUPPLIERS}"
    r"|\w@[\w-]+\.[a-z]{2}|\b(?:https?|ftp)://|\bwww\.[\w-]+\.",
    re.IGNORECASE,
)
"""What a printed book cannot name: Project Gutenberg, an etext, its supplier, or a net address."""
_BOILERPLATE_HINTS = (
    "proje", "proge", "gutenberg", "etext", "e-text", "ebook", "e-book", "electronic", "pg",
    "proofread", "gallica", "archive", "google", "hathi", "omnipage", "caere", "@", "://", "www.",
)  # fmt: skip
"""Whatever `_BOILERPLATE` finds holds one of these, which are far quicker to look for."""

# The notices that name none of those.
_NOTICES = (
    r"(?:(?:Editorial )?Note: )?Images of the original pages are available",
    r"(?:(?:Editorial )?Note: )?(?:An? |There is an? |This \S+ (?:also )?has an? )"
    r"(?:illustrated )?HTML version\b(?! of (?!this|the (?:same|book)))",
    r"There (?:is|are) [^.]{0,40}\b(?:edition|version)s? of this\b.*viewed",
    r"Executive Director['’]s Notes?\W*$",
    r"(?:Note: )?There is a short list of bookmarks, or pointers, at the end of the file",
    r"Please note: neither this list nor its contents are final",
)
_NOTICE = re.compile(rf"[\W_]*(?:{'|'.join(_NOTICES)})", re.IGNORECASE)

# Among the notices above the title, these are enough.
_FILE_TALK = re.compile(
    r"\bthis file\b|\bkeyboard|\bASCII\b|\bfacsimiles\b|^Introduction \(one page\)$",
    re.IGNORECASE,
)
_TRANSCRIBERS_NOTE = re.compile(
    r"\W*(?:\w+ ){0,2}(?:transcriber|scanner|preparer|redactor|editor)\S* (?:\w+ )?notes?\b",
    re.IGNORECASE,
)
_SIGNATURE = re.compile(r"Michael (?:S\.? )?Hart\b.{0,60}Executive Director\W*$", re.IGNORECASE)
_EDITION_ROW = re.compile(r"\W{0,3}[0-9]{1,6}\W{0,2} \S")
_HEADER_FIELD = re.compile(
    r"(?:(?:sub)?title|authors?|editor|translator|illustrator|language|edition|remark"
    r"|(?:release|posting) date|last updated|(?:character set )?encoding) ?: \S[^?!]*$",
    re.IGNORECASE,
)
# What a picture left behind when the text was made from a web page: "cover.jpg (68K)".
_IMAGE_NAMES = re.compile(
    r"(?:(?:[\w.-]+ \([0-9]+K\)|[\w-]+\.(?:jpg|gif|png))(?: Full Size)?(?: |$))+", re.IGNORECASE
)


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
_MARKER = re.compile(r"\* ?(?:START|END) OF")  # It stays if it shares a line with the book.
_SENTENCE_END = re.compile(r"[.!?][\"'”’»)\]]*$")


# Each form is a whole paragraph. The words find the lines on which one may begin.
_PARAGRAPHS = [
    (words, re.compile(form, re.IGNORECASE), kind)
    for words, form, kind in (
        (
            (b".jpg", b".gif", b".png", b"k)"),
            _IMAGE_NAMES.pattern,
            IMAGE_NAME,
        ),
        (
            (b"put on-line", b"women writers", b"ockerbloom]"),
            rf"{_BUILD_A_BOOK}.*"
            r"|\[(?:A Celebration of Women Writers|Editor: Mary Mark Ockerbloom)\]",
            CREDIT,
        ),
        (
            (b"etext",),
            r"\*+ ?(?:The )?Project Gutenberg(?:'s)? Etext .{0,120}"
            r"|(?:The )?Project Gutenberg(?:'s)? Etext of (?:(?-i:[^\sa-z]\S*|\S{1,4})(?: |$))+"
            r"|(?:Officially released )?\w+(?: [0-9]+)?, [0-9]{4} \[Etext #[0-9]+\]",
            SECOND_HEADER,
        ),
    )
]
# A heading in capitals, such as "ETEXT EDITOR'S BOOKMARKS:", over a list that may fill pages.
_LIST_HEADING = re.compile(
    r"(?:THE )?(?:E-?TEXT|PG|PROJECT GUTENBERG) EDITOR[^a-z]*BOOKMARKS.{0,80}"
)
_COURTESY = re.compile(r"\(e-text courtesy [^()]+\)", re.IGNORECASE)


def _is_plain_credit(text: str) -> bool:
    """Tell whether this is a credit wherever near the ends of a book it stands."""
    return bool(_PLAIN.match(text) and (_FILE_WORDS.search(text) or not _is_prose(text)))


def _is_prose(text: str) -> bool:
    """Tell a sentence, as "Scanned by Holmes, the letter gave up its secret", from names."""
    return bool(_SENTENCE.match(text)) and not _CONTACT.search(text)


def _is_opening_credit(text: str, *, credited: bool) -> bool:
    """Tell whether a paragraph above the title, perhaps below a credit, is a credit."""
    about_source = bool(_SOURCE_WORDS.search(text))
    if _OPENING.match(text):
        return about_source or not credited
    if _THANKS.match(text):
        return about_source if credited else bool(_FILE_WORDS.search(text) or "scanning" in text)
    return False


def _gives_credit(text: str) -> bool:
    """Tell whether this piece of boilerplate says who made the electronic text."""
    return bool(_NAMES_SOMEONE.search(text))


def _names_makers(text: str) -> bool:
    """Tell whether this names a team or library that makes electronic texts."""
    return bool(_MAKERS.search(text))


def _credit_stop(lines: Lines, first: int, end: int) -> int:
    """Return where a credit ends, which is early if the book follows it with no blank line."""
    for index in range(first + 1, min(end, first + _MAX_LINES)):
        before, line, so_far = lines[index - 1], lines[index], lines.joined(first, index)
        if before.endswith(_CARRIES_ON) or _GOES_ON.match(line) or _SOURCE_WORDS.search(line):
            continue
        ahead = lines.joined(index, min(end, index + 3))
        if so_far.count("(") > so_far.count(")") and ")" in ahead:
            continue
        if _names_makers(line) or line.lower().startswith("for project") or _PLAIN.match(line):
            continue
        if not line.isupper() and (_CONTACT.search(ahead) or _EQUIPMENT.search(ahead)):
            continue
        wrapped = len(before) + len(line.partition(" ")[0]) >= 55
        if not wrapped or line.isupper() or (before.endswith((".", ")")) and end - index > 2):
            return index
    return end if end - first <= _MAX_LINES else first + 1


def find_at_edges(lines: Lines, start: int, stop: int) -> Iterator[Span]:
    """Yield the additions near both ends of these lines, in order and without overlap."""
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
        """Yield what is to be dropped, and return the line that it has reached."""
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
        text = self.lines.joined(first, min(end, first + _MAX_LINES))
        if _TRANSCRIBERS_NOTE.match(text):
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
        return Span(first, _credit_stop(self.lines, first, end), CREDIT)

    def _plain(self, first: int, end: int, text: str) -> Span | None:
        """Match the additions that may stand above the title or below it."""
        if _is_plain_credit(text):
            return self._credit(first, end)
        if _NOTICE.match(text) and end - first <= _MAX_NOTICE_LINES:
            return self._notice(first, end)
        if _CREDITS_HEADING.fullmatch(text):
            return self._credits_section(first, end)
        return None

    def _opening(self, first: int, end: int, text: str) -> Span | None:
        """Match the additions that count only above the book's first words."""
        if _is_opening_credit(text, credited=self.credited):
            return self._credit(first, end)
        if (fields_end := self._fields_stop(first, end)) > first:
            return Span(first, fields_end, SECOND_HEADER)
        if end - first > _MAX_SHORT_LINES:
            return None
        if _names_makers(self.lines.joined(first, min(end, first + 2))):
            own_line = _names_makers(self.lines[first]) or len(self.lines[first]) > 55
            return self._credit(first, end) if own_line else None
        if _IMAGE_NAMES.fullmatch(text) or (self.previous and text == "Full Size"):
            return Span(first, end, IMAGE_NAME)
        if TITLE_LINE.match(text):
            return Span(first, end, SECOND_HEADER)
        if set(text) <= set("* ") and text.startswith("***"):
            return Span(first, end, NOTE)
        return None

    def _sequel(self, first: int, end: int, text: str) -> Span | None:
        """Match the additions that count only because they follow another."""
        fits = end - first <= _MAX_NOTICE_LINES
        if self.in_preamble and fits and _FILE_TALK.search(self.lines.joined(first, end)):
            return Span(first, end, NOTE)
        if not self.previous:
            return None
        if not self.from_top and self._is_its_list(self.previous, first, end):
            return Span(first, end, NOTE)
        if end - first > _MAX_SHORT_LINES:
            return None
        before = self.lines.joined(self.previous.start, self.previous.stop)
        if self.previous.kind == CREDIT:
            contact = _CONTACT.search(text) and self._credit(first, end).stop == end
            if contact or before.endswith(" to:"):
                return Span(first, end, CREDIT)
        elif self.previous.kind == NOTE and _EDITION_ROW.match(text):
            in_list = "view each ebook" in before or _EDITION_ROW.match(before)
            return Span(first, end, NOTE) if in_list and self._is_row(first, text) else None
        return None

    def _is_its_list(self, heading: Span, first: int, end: int) -> bool:
        announced = heading.kind == NOTE and self.lines[heading.stop - 1].endswith(":")
        in_column = not any(self.lines[at][:1].islower() for at in range(first, end))
        return announced and in_column and end - first > 2

    def _is_row(self, first: int, text: str) -> bool:
        """Tell a row of a table of editions from a title such as "1601" or "20,000 Leagues"."""
        in_columns = re.match(r"\s*\S+\s\s", self.lines.raw[first])
        return bool(in_columns or re.search(r"(?i)edition|illustrat|file|html|[0-9] \(", text))

    def _credit_within(self, first: int, end: int) -> Span | None:
        """Return a credit that follows the title with no blank line."""
        for index in range(first + 1, min(end, first + _MAX_SHORT_LINES)):
            text = self.lines.joined(index, min(end, index + _MAX_LINES))
            if text[0].isupper() and _is_plain_credit(text):
                return self._credit(index, end)
        return None

    def _fields_stop(self, first: int, end: int) -> int:
        """Return the end of the lines such as "Title: ...", with those that carry one on."""
        raw = self.lines.raw
        for index in range(first, min(end, first + _MAX_LINES)):
            indented = _indent(raw[index]) > _indent(raw[first]) + 2
            if not indented and not _HEADER_FIELD.match(self.lines[index]):
                return index
        return end if end - first <= _MAX_LINES else first

    def _notice(self, first: int, end: int) -> Span:
        """Return one paragraph or, above the title, a whole letter down to its last signature."""
        for index in range(first + 1, end):
            before, line = self.lines[index - 1], self.lines[index]
            if line.isupper() and before.endswith(".") and not before.isupper():
                return Span(first, index, NOTE)  # the title follows with no blank line
        reach = min(self.stop, first + _EDGE_LINES) if self.above_title else end
        for start, stop in self.lines.paragraphs(end, reach):
            signed = self.lines.joined(start, min(stop, start + _MAX_SHORT_LINES))
            if _SIGNATURE.match(signed):
                end = stop
        return Span(first, end, NOTE)

    def _credits_section(self, first: int, end: int) -> Span | None:
        """Return a heading "Credits" and its paragraphs, if they are the electronic text's."""
        for start, stop in self.lines.paragraphs(end, min(self.stop, first + _EDGE_LINES)):
            if not _OF_ITS_MAKING.search(self.lines.joined(start, stop)):
                break
            end = stop
        is_the_files = _BOILERPLATE.search(self.lines.joined(first, end))
        return Span(first, end, CREDIT) if is_the_files else None

    def _boilerplate(self, first: int, end: int) -> Span | None:
        """Return the part of a paragraph that names what only an electronic text can."""
        lines, reach = self.lines, min(end, first + _EDGE_LINES)
        if not _names_boilerplate(lines.joined(first, reach)):
            return None
        is_closed = end - first <= _MAX_LINES or not lines[end - 1][-1:].isalpha()
        is_one = is_closed and _SET_APART.match(lines[first])
        breaks = [at for at in range(first + 1, reach) if not is_one and self._is_break(at)]
        parts = [part for part in pairwise([first, *breaks, end]) if self._is_boilerplate(*part)]
        if not parts or self._is_the_authors(first, end):
            return None
        start, stop = parts[0][0], parts[-1][1]
        if _gives_credit(lines.joined(start, stop)):
            return Span(start, max(stop, self._credit(start, end).stop), CREDIT)
        return self._notice(start, stop)

    def _is_break(self, index: int) -> bool:
        """Tell whether something new begins here, as where boilerplate touches the book."""
        before, line = self.lines[index - 1], self.lines[index]
        if not line[:1].islower() and CLOSING_LINE.match(self.lines.joined(index, index + 2)):
            return True
        is_title = line.isupper() and not before.isupper()
        return len(before) < _FILLED and (is_title or bool(_SENTENCE_END.search(before)))

    def _is_boilerplate(self, start: int, stop: int) -> bool:
        if stop - start > _MAX_BOILERPLATE_LINES:
            return False
        text = self.lines.joined(start, stop)
        is_verse_or_list = stop - start > _MAX_LINES and len(text) < 40 * (stop - start)
        if is_verse_or_list or CLOSING_LINE.match(text) or _MARKER.search(text):
            return False
        return bool(_BOILERPLATE.search(text))

    def _is_the_authors(self, first: int, end: int) -> bool:
        """Tell whether the paragraph is amid running prose, or the book is about such things."""
        if self.above_title or self.in_preamble or self.in_notes or self.previous:
            return False
        lines = self.lines
        text = lines.joined(first, end)
        is_heading = end - first == 1 and text.endswith(":")
        if is_heading or _SET_APART.match(text) or _is_opening_credit(text, credited=False):
            return False
        above, below = lines[first - 2], lines[end + 1]
        amid = _SENTENCE_END.search(above) and _in_lower_case(above) and _in_lower_case(below)
        return bool(amid and not _BOILERPLATE.search(below)) or self._is_subject

    @cached_property
    def _is_subject(self) -> bool:
        hits = self.lines.containing(b"project gutenberg", b"ebook", b"e-book", b"@", b"://")
        inner = (at for at in hits if self.start + _EDGE_LINES < at < self.stop - _EDGE_LINES)
        return sum(bool(_BOILERPLATE.search(self.lines[at])) for at in inner) > _SUBJECT_LINES


def _names_boilerplate(text: str) -> bool:
    lowered = text.lower()
    return any(map(lowered.__contains__, _BOILERPLATE_HINTS)) and bool(_BOILERPLATE.search(text))


def _in_lower_case(line: str) -> bool:
    words = line.split()
    return 2 * sum(word.islower() for word in words) > len(words)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip(" \t"))


def find_scattered(lines: Lines, start: int, stop: int) -> Iterator[Span]:
    """Yield the additions of fixed form, which may stand anywhere in a text."""
    for words, form, kind in _PARAGRAPHS:
        for index in lines.containing(*words):
            if start <= index < stop and (index == start or not lines[index - 1]):
                end = lines.paragraph_end(index, min(stop, index + _MAX_LINES + 1))
                if end - index <= _MAX_LINES and form.fullmatch(lines.joined(index, end)):
                    yield Span(index, _with_link(lines, end, stop), kind)
    for index in lines.containing(b"(e-text courtesy"):
        if start <= index < stop and _COURTESY.fullmatch(lines[index]):
            yield Span(index, index + 1, CREDIT)
    for index in lines.containing(b"bookmarks"):
        if start <= index < stop and not lines[index - 1] and _LIST_HEADING.fullmatch(lines[index]):
            yield Span(index, _list_stop(lines, index, stop), NOTE)


def _list_stop(lines: Lines, heading: int, stop: int) -> int:
    """Return where a list ends: at a wide space, a title, or the end of a sentence."""
    reached = lines.paragraph_end(heading, stop)
    for first, end in lines.paragraphs(reached, stop):
        is_first = reached - heading < 3
        is_sentence = lines[end - 1].endswith((".", '."', ".”"))
        is_column = end - first > 2 and not any(lines[at][0].islower() for at in range(first, end))
        if lines[first].isupper() or first - reached > 3:
            break
        if not (is_column or not is_sentence if is_first else is_column and not is_sentence):
            break
        reached = end
    return reached


def _with_link(lines: Lines, end: int, stop: int) -> int:
    """Take in the words of the link that stood under a picture."""
    below = lines.next_filled(end, stop)
    return below + 1 if below < stop and lines[below] == "Full Size" else end
