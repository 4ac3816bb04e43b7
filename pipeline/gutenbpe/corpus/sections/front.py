"""Telling a title page and a contents list, which no section holds, from the text below them.

The rules go by the shape of the lines, and so serve any language. Whatever they don't recognise
is text, and so is everything after it.
"""

import re
from collections.abc import Iterator
from itertools import dropwhile
from operator import not_

from gutenbpe.corpus.sections.layout import MAX_HEADING_CHARS, Layout, Paragraph
from gutenbpe.corpus.sections.titles import PAGE, title_key

_TITLE_PAGE_BYTES = 600
_LABEL_BYTES = 80  # such as "PAGE", or the name of a part inside the list
_ENTRY_LINES = 3
_NUMBERED = re.compile(r"[\W_]*(?:[^\W\d]+\.? )?(?:\d+|[IVXLC]+)(?:[.:)—–-]|\s\s|$)|第.{1,6}\s")
_WORD = re.compile(r"[^\W\d_]+(?:['’][^\W\d_]+)?")
_DEDICATION = re.compile(r"^[\W_]*to\b|dedicat|inscribed|dédié|gewidmet", re.IGNORECASE)
_HAN_STOP = re.compile("[。，、！？]")


def first_text_line(layout: Layout, contents: tuple[int, int] | None, headings: list[int]) -> int:
    """The line where the first section begins, given the lines of the headings."""
    start, title_page, listed = headings[0], 0, False
    passed: list[Paragraph] = []  # since the top, or since the last entry of the list
    for paragraph, is_entry in _front(layout, contents, headings):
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
    return passed[0].start if listed and passed else start


def _own_heading(paragraphs: list[Paragraph]) -> Paragraph:
    """Where the last of these paragraphs begins as a piece: below the nearest wide space."""
    return next(p for p in reversed(paragraphs[:-1] or paragraphs) if p.above > 2)


def _front(
    layout: Layout, contents: tuple[int, int] | None, headings: list[int]
) -> Iterator[tuple[Paragraph, bool]]:
    """Each paragraph above the first heading, and whether it belongs to a contents list."""
    titles = {title_key(line) for line in _title_lines(layout, headings)} - {""}
    label, stop = contents or (-1, -1)
    is_entry = after_label = False
    for at, paragraph in enumerate(layout.paragraphs):
        if paragraph.start >= headings[0]:
            return
        paragraph = paragraph._replace(stop=min(paragraph.stop, headings[0]))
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


def _title_lines(layout: Layout, headings: list[int]) -> Iterator[str]:
    """Each heading, and any line that stands alone below it, which may be the chapter's title."""
    for line in headings:
        yield layout.lines[line][:MAX_HEADING_CHARS]
        below = list(dropwhile(not_, layout.lines[line + 1 : line + 6]))
        if below and not any(below[1:2]):
            yield below[0][:MAX_HEADING_CHARS]


def is_text(layout: Layout, paragraph: Paragraph) -> bool:
    """Whether a paragraph is prose, verse or a dedication, rather than a title or a name."""
    text = layout.text(paragraph)[:1000]
    return not _is_title(text) or bool(_DEDICATION.search(text))


def _is_title(text: str) -> bool:
    """A title has few words, and few of them in lower case or in a script that has no case."""
    words = _WORD.findall(text)
    lower = sum(not word[0].isupper() for word in words)
    return (
        len(words) <= 25 and (lower < 5 or 2 * lower <= len(words)) and not _HAN_STOP.search(text)
    )
