"""Finds the headings that have no number, and the title page and contents list above the text.

Such a heading is known from the contents list, or from how it is set on the page.
"""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from difflib import get_close_matches
from functools import lru_cache
from itertools import dropwhile, pairwise, takewhile
from operator import not_
from statistics import median

from gutenbpe.gutenberg.sections.headings import (
    MAX_HEADING_CHARS,
    Heading,
    Layout,
    Paragraph,
    number_in_words,
    numeral,
)
from gutenbpe.gutenberg.sections.languages import (
    APPARATUS,
    CONTENTS,
    ENDS,
    KEYWORDS,
    PART,
    PREFACES,
    fold,
    squeeze,
)

_MAX_CONTENTS_LINES = 3000
_MAX_COMPARISONS = 20_000  # of titles that are spelled otherwise than in the contents
_TITLE_PAGE = 100  # characters: a title with fewer above it is the book's own
_MOST_TITLE_PAGES = 5
_DECORATION = "_*=# “\"‘'«»„¿¡《【"

_CONTENTS_OF = re.compile(r"[\W_]*(?:table of |the )?contents of ", re.I)
_PICTURES = re.compile(r"[_ ]*(?:list of |full-page )*(?:illustrations|plates|maps)\W*$", re.I)
_ENDS_SPEECH = tuple(stop + quote for stop in ".,?!" for quote in '”"')
_PREFACE = re.compile(
    r"[_ ]*(?:the |author\Ws )?(?:pr[eé]face|foreword|prologue)\b\D*(?:\d{4}|$)", re.I
)
_NUMBERING = re.compile(r"^(?:(?i:chapter) )?(?:\d+|[IVXLC]+)(?:[.:)—–-]+\s*|\s{2,})")
PAGE = re.compile(r"(?:(?:\s\s|\. ?\.|\t)\s*(?:[\d–-]+|[ivxlc]+)\.?|\[\d+\])$")
_ENDS_LIKE_PAGE = re.compile(r"\]|\.?[\d–ivxlc-]+[\s.]")  # It is matched backwards, to be quick.
_LETTERS_AND_DIGITS = re.compile(r"[^\W_]+")
_WITHIN_WORDS = re.compile(r"'|’|</?\w>")
# What the table of languages cannot list, since other words go with it.
_APPARATUS = re.compile(
    r"(?:(?:authors?|editors?|translators?|publishers?|transcribers?|original) )*"
    r"(?:preface\b.*|foreword|introduction|(?:table of )?contents\b.*|notes?|appendix\b.*"
    r"|(?:list of )?illustrations?\b.*|by (?!the |an? |\w+ of ).*|(?:part|book|volume) \w+|\w+ part"
    r"|[\divx ]*)"
)
_FILLER = re.compile(r"(?:chapter|page|part|book)?[\divxlc ]*|chapter page")
_HAN_TITLE = re.compile(r"[\w\s·・]{1,20}[》】]?")


_TITLE_PAGE_BYTES = 600
_LABEL_BYTES = 80  # such as "PAGE", or the name of a part inside the list
_ENTRY_LINES = 3
_NUMBERED = re.compile(r"[\W_]*(?:[^\W\d]+\.? )?(?:\d+|[IVXLC]+)(?:[.:)—–-]|\s\s|$)|第.{1,6}\s")
_WORD = re.compile(r"[^\W\d_]+(?:['’][^\W\d_]+)?")
_DEDICATION = re.compile(r"^[\W_]*to\b|dedicat|inscribed|dédié|gewidmet", re.IGNORECASE)
_HAN_STOP = re.compile("[。，、！？]")


@lru_cache(maxsize=4096)  # Several rules read the same contents list.
def title_key(text: str) -> str:
    """Return a title without what differs between printings: case, punctuation, an article."""
    text = _NUMBERING.sub("", text.strip("_*= "))
    text = fold(PAGE.sub("", text) if _ENDS_LIKE_PAGE.match(text[::-1]) else text)
    words = _LETTERS_AND_DIGITS.findall(_WITHIN_WORDS.sub("", text))
    return " ".join(words[1:] if words[:1] == ["the"] else words)


def _is_apparatus(key: str) -> bool:
    """Tell whether a title names front matter, back matter or a part, and so no chapter."""
    if key.replace(" ", "") in APPARATUS or f"the{key}" in APPARATUS or _APPARATUS.fullmatch(key):
        return True
    words = key.split()
    if words[0] in PREFACES:  # "Vorwort zur zweiten Auflage"
        return True
    return _names_a_part(words)


def _names_a_part(words: list[str]) -> bool:
    return len(words) == 2 and any(
        word in KEYWORDS
        and KEYWORDS[word][0][0] == PART
        and (numeral(number) or number_in_words(number))
        for word, number in (words, words[::-1])
    )


def find_contents(layout: Layout) -> tuple[int, int] | None:
    """Return the paragraphs of the contents list, from its label to where the book takes over."""
    paragraphs = layout.paragraphs
    for label, paragraph in enumerate(paragraphs):
        line = layout.lines[paragraph.start]
        if len(line) >= 45 or line[0] in "\"“‘'":
            continue
        if squeeze(line) in CONTENTS or _CONTENTS_OF.match(line):
            return label, _contents_stop(layout, label)
    return None


def _contents_stop(layout: Layout, label: int) -> int:
    """Return where a list ends: where an entry comes again over text, or at running prose."""
    paragraphs = layout.paragraphs
    listed: set[str] = set()
    prose = 0
    for at in range(label, len(paragraphs)):
        paragraph = paragraphs[at]
        if paragraph.stop - paragraphs[label].start > _MAX_CONTENTS_LINES:
            return at
        if layout.is_short(paragraph) and title_key(layout.text(paragraph)) in listed:
            following = paragraphs[at + 1 : at + 3]
            if any(title_key(layout.lines[p.start][:200]) not in listed for p in following):
                return at
        prose = prose + 1 if is_prose(layout, paragraph) else 0
        above = layout.lines[paragraphs[at - 1].start][:200]
        if prose and (_PREFACE.match(above) or squeeze(above) in PREFACES):
            return at - 1
        if prose == 3:
            return at - 2
        listed.update(key for key in _entries(layout, paragraph) if not _is_filler(key))
    return len(paragraphs)


def _is_filler(key: str) -> bool:
    return bool(_FILLER.fullmatch(key))


def _entries(layout: Layout, paragraph: Paragraph) -> list[str]:
    """Return each line, and each pair of lines in case an entry is wrapped."""
    lines = [line[:200] for line in layout.lines[paragraph.start : paragraph.stop]]
    pairs = [f"{line} {after}" for line, after in pairwise(lines)]
    keys = [title_key(text) for text in lines + pairs]
    return keys + [key.rstrip("0123456789 ") for key in keys if key[-1:].isdigit()]


def is_prose(layout: Layout, paragraph: Paragraph) -> bool:
    """Tell whether a paragraph is running prose, and not a list or a chapter's summary."""
    start, stop, _ = paragraph
    size = layout.size(start, stop)
    if layout.han:
        return size >= 60 and any("。" in line for line in layout.lines[start:stop])
    if size < 200 or size < 45 * (stop - start - 1):
        return False
    text = " ".join(layout.lines[start : min(stop, start + 8)])[:600]
    letters = len(text.split())
    capitals = sum(word[0].isupper() or word[0].isdigit() for word in text.split())
    listed = _NUMBERING.match(text) or text[:4].upper() == "CHAP"
    # German, with a capital on every noun, stays under this share; a list of titles does not.
    return not listed and capitals < 0.42 * letters and text.count("--") + text.count("—") < 5


def titles_from_contents(layout: Layout, contents: tuple[int, int]) -> list[Heading]:
    """Return short paragraphs that repeat an entry of the contents list."""
    label, stop = contents
    listed = takewhile(
        lambda p: not _PICTURES.match(layout.lines[p.start]), layout.paragraphs[label:stop]
    )
    entries = {key for paragraph in listed for key in _entries(layout, paragraph)}
    entries = {key for key in entries if not _is_apparatus(key)}
    at_the_back = layout.size(0, layout.paragraphs[label].start) > 0.8 * layout.chars
    text = layout.paragraphs[:label] if at_the_back else layout.paragraphs[stop:]
    found: dict[str, Paragraph] = {}
    others = []
    for paragraph in _spaced_as_parts(layout, text):
        if not layout.is_short(paragraph) or layout.lines[paragraph.start].startswith("["):
            continue
        if paragraph.above == 1 and layout.lines[paragraph.stop - 1].endswith(_ENDS_SPEECH):
            continue
        key = title_key(layout.text(paragraph))
        if key not in entries and paragraph.above > 1:
            first_line = title_key(layout.lines[paragraph.start])
            key = first_line if first_line in entries else key
        if key not in entries:
            others.append((key, paragraph))
        elif key not in found or paragraph.above > found[key].above:
            found[key] = paragraph
    if not found:
        return []
    # Real headings share their spacing. Subheadings and chance repeats have less.
    above = Counter(p.above for p in found.values()).most_common(1)[0][0]
    opening = min(found.values()).stop + 5  # under the book's own title, the spacing is free
    titles = [p for p in found.values() if p.above >= min(above, 3) or p.start < opening]
    if above > 1:
        spaced = [(key, p) for key, p in others if p.above >= above]
        titles += _near_matches(spaced, sorted(entries - found.keys()))
    headings = _over_text(layout, sorted(titles))
    # A list at the back runs on into advertisements, which name the author as the title page does.
    return _without_title_pages(layout, headings) if at_the_back else headings


def _near_matches(candidates: list[tuple[str, Paragraph]], entries: list[str]) -> list[Paragraph]:
    """Return headings that differ from their entry by a letter or two, or by words at one end."""
    matched = []
    for key, paragraph in candidates[: _MAX_COMPARISONS // (len(entries) + 1)]:
        if _is_apparatus(key):
            continue
        close = get_close_matches(key[:80], entries, n=1, cutoff=0.88) or [
            entry for entry in entries if _extends(key, entry) or _extends(entry, key)
        ]
        if close:
            entries.remove(close[0])
            matched.append(paragraph)
    return matched


def _extends(longer: str, shorter: str) -> bool:
    return len(shorter) >= 8 and (
        longer.startswith(f"{shorter} ") or longer.endswith(f" {shorter}")
    )


def titles_by_setting(layout: Layout, contents: tuple[int, int] | None) -> list[Heading]:
    """Find short lines under a wide space, in capitals or else in title or sentence case."""
    set_off = [
        (paragraph, text)
        for paragraph in _spaced_as_parts(layout, _within_the_text(layout, contents))
        if paragraph.above > 1 and layout.is_short(paragraph)
        if _reads_as_title(text := layout.text(paragraph).lstrip(_DECORATION).rstrip("_*=# "))
    ]
    repeats = Counter(text for _, text in set_off)  # a speaker's name comes again and again
    styles = [(3, _in_capitals), (4, _in_sentence_case), (3, _in_title_case)]
    styles += [(3, _in_sentence_case), (2, _in_capitals)]
    for above, styled in [(2, _in_han)] if layout.han else styles:
        titles = [
            p
            for p, text in set_off
            if p.above >= above and (p.above > 2 or repeats[text] < 4) and styled(text)
        ]
        headings = _without_title_pages(layout, _over_enough_text(layout, titles))
        if len(headings) >= 3 and layout.coverage(headings) >= 0.7:
            return headings
    return []


def _spaced_as_parts(layout: Layout, paragraphs: list[Paragraph]) -> Iterator[Paragraph]:
    """Yield the paragraphs, giving a part's first title the space above the part's name."""
    space = 0
    for paragraph in paragraphs:
        yield paragraph._replace(above=space) if space > paragraph.above else paragraph
        line = layout.lines[paragraph.start]
        wide = paragraph.above > 2 and len(line) < 30
        space = paragraph.above if wide and _names_a_part(title_key(line).split()) else 0


def _within_the_text(layout: Layout, contents: tuple[int, int] | None) -> list[Paragraph]:
    """List the paragraphs from a contents list at the front to "THE END" or one at the back."""
    paragraphs = layout.paragraphs
    label = contents[0] if contents else 0
    first = label if layout.size(0, paragraphs[label].start) < 0.1 * layout.chars else 0
    stop = len(paragraphs)
    for at in reversed(range(first, stop)):
        start = paragraphs[at].start
        if layout.size(0, start) < 0.85 * layout.chars:
            break
        line = layout.lines[start]
        if at == label or (len(line) < 20 and squeeze(line) in ENDS):
            return paragraphs[first:at]
    return paragraphs[first:]


def _over_enough_text(layout: Layout, titles: list[Paragraph]) -> list[Heading]:
    """Return titles over a page or so, or over a poem that is not short among its fellows."""
    headings = _over_text(layout, titles)
    sizes = layout.sizes(headings)
    page, least = (200 if layout.han else 600), median(sizes or [0]) / 4
    return [
        heading
        for heading, size, under in zip(headings, sizes, _under(layout, headings), strict=True)
        if size >= page or (size >= least and any(p.stop - p.start >= 4 for p in under))
    ]


def _under(layout: Layout, headings: list[Heading]) -> list[list[Paragraph]]:
    """Return the paragraphs from each heading to the next."""
    places = [bisect_left(layout.paragraphs, (heading.line,)) for heading in headings]
    return [layout.paragraphs[a:b] for a, b in pairwise([*places, len(layout.paragraphs)])]


def _without_title_pages(layout: Layout, headings: list[Heading]) -> list[Heading]:
    """Drop the first titles while they stand over a title page, a dedication or a cast list."""
    if len(headings) < 3:
        return headings
    texts = _under(layout, headings)
    usual = median(layout.sizes(headings))
    in_prose = sum(any(is_prose(layout, p) for p in text) for text in texts) > len(texts) / 2
    for at, text in enumerate(texts[:_MOST_TITLE_PAGES]):
        # A preface under the book's title is not that title's text.
        own = [*takewhile(lambda p: not _opens_apparatus(layout, p), text[1:])]
        size = sum(layout.size(p.start, p.stop) for p in own)
        filled = any(is_prose(layout, p) if in_prose else p.stop - p.start >= 4 for p in own)
        signs = filled + (size > usual / 4) + (size > usual)
        if signs >= (2 if layout.size(0, text[0].start) < _TITLE_PAGE else 1):
            return headings[at:]
    return headings


def _opens_apparatus(layout: Layout, paragraph: Paragraph) -> bool:
    line = layout.lines[paragraph.start]
    return paragraph.above > 1 and len(line) < 45 and _is_apparatus(title_key(line))


def _reads_as_title(text: str) -> bool:
    if not text[:1].isalpha() or len(text) > 120 or text.endswith((",", ":", ";", "-", "—")):
        return False
    return not _is_apparatus(title_key(text))


def _in_capitals(text: str) -> bool:
    return sum(map(str.isupper, text)) > 6 * sum(map(str.islower, text))


def _in_title_case(text: str) -> bool:
    capitalised = all(word[0].isupper() or len(word) < 5 for word in text.split())
    return capitalised and text[0].isupper() and len(text) <= 80 and text[-1] != "."


def _in_sentence_case(text: str) -> bool:
    return _in_title_case(text) or (text[0].isupper() and len(text) <= 50)


def _in_han(text: str) -> bool:
    return not text.isascii() and bool(_HAN_TITLE.fullmatch(text))


def _over_text(layout: Layout, titles: list[Paragraph]) -> list[Heading]:
    """Keep the titles that have text under them. The others name the book or a part."""
    stops = [paragraph.start for paragraph in titles[1:]] + [len(layout.lines)]
    return [
        Heading(paragraph.start, layout.text(paragraph))
        for paragraph, stop in zip(titles, stops, strict=False)
        if layout.size(paragraph.stop, stop) > 0
    ]


def first_text_line(
    layout: Layout, contents: tuple[int, int] | None, heading: int, titles: frozenset[str]
) -> int:
    """Return the line on which the first section begins, given the line of its heading.

    That is the first line that belongs to no title page or contents list. `titles` are the keys
    that `heading_keys` gives. The rules go by the shape of the lines, and so serve any language.
    Whatever they don't recognise is text, and so is everything after it.
    """
    title_page, listed = 0, False
    passed: list[Paragraph] = []  # since the top, or since the last entry of the list
    for paragraph, is_entry in _front(layout, contents, heading, titles):
        if is_entry:
            passed, listed = [], True
            continue
        passed.append(paragraph)
        size = len(layout.text(paragraph).encode())
        title_page += size
        if is_text(layout, paragraph) or title_page > _TITLE_PAGE_BYTES:
            return (passed[0] if listed else _own_heading(passed)).start
        if listed and size > _LABEL_BYTES:
            break
    return passed[0].start if listed and passed else heading


def _own_heading(paragraphs: list[Paragraph]) -> Paragraph:
    """Return where the last of these paragraphs begins as a piece: below the nearest wide space."""
    return next(p for p in reversed(paragraphs[:-1] or paragraphs) if p.above > 2)


def _front(
    layout: Layout, contents: tuple[int, int] | None, heading: int, titles: frozenset[str]
) -> Iterator[tuple[Paragraph, bool]]:
    """Yield each paragraph above the first heading, and whether it belongs to a contents list."""
    label, stop = contents or (-1, -1)
    is_entry = after_label = False
    for at, paragraph in enumerate(layout.paragraphs):
        if paragraph.start >= heading:
            return
        paragraph = paragraph._replace(stop=min(paragraph.stop, heading))
        lines = layout.lines[paragraph.start + (at == label) : paragraph.stop]
        short = [line for line in lines if len(line) <= MAX_HEADING_CHARS]
        named = [title_key(line) in titles for line in short]
        if after_label and len(lines) > 2 and all(map(_is_title, lines)):
            is_entry = True
        elif label <= at < stop:
            numbered = (_NUMBERED.match(line) or PAGE.search(line) for line in short)
            is_entry = sum(map(any, zip(named, numbered, strict=True))) * _ENTRY_LINES >= len(lines)
        else:  # with no label above them, most of the lines must be headings of the book
            is_entry = 2 * sum(named) > len(lines) and (is_entry or len(lines) > 1)
        after_label = not lines
        yield paragraph, is_entry


def heading_keys(layout: Layout, headings: list[int]) -> frozenset[str]:
    """Return the keys by which a contents list may name the headings on these lines."""
    return frozenset(map(title_key, _title_lines(layout, headings))) - {""}


def _title_lines(layout: Layout, headings: list[int]) -> Iterator[str]:
    """Yield each heading, and any lone line below it, which may be the chapter's title."""
    for line in headings:
        yield layout.lines[line][:MAX_HEADING_CHARS]
        below = list(dropwhile(not_, layout.lines[line + 1 : line + 6]))
        if below and not any(below[1:2]):
            yield below[0][:MAX_HEADING_CHARS]


def is_text(layout: Layout, paragraph: Paragraph) -> bool:
    """Tell whether a paragraph is prose, verse or a dedication, rather than a title or a name."""
    text = layout.text(paragraph)[:1000]
    return not _is_title(text) or bool(_DEDICATION.search(text))


def _is_title(text: str) -> bool:
    """Tell whether text has few words, and few in lower case or in a script without case."""
    words = _WORD.findall(text)
    lower = sum(not word[0].isupper() for word in words)
    return (
        len(words) <= 25 and (lower < 5 or 2 * lower <= len(words)) and not _HAN_STOP.search(text)
    )
