"""Additions that may stand anywhere in a text. Each has a fixed form, which no author uses."""

import re
from collections.abc import Iterator

from gutenbpe.corpus.books.additions import CREDIT, IMAGE_NAME, NOTE, SECOND_HEADER
from gutenbpe.corpus.books.credits import BUILD_A_BOOK
from gutenbpe.corpus.books.lines import Lines, Span
from gutenbpe.corpus.books.notices import IMAGE_NAMES

_MAX_LINES = 10
# Each form is a whole paragraph. The words find the lines on which one may begin.
_PARAGRAPHS = [
    (words, re.compile(form, re.IGNORECASE), kind)
    for words, form, kind in (
        (
            (b".jpg", b".gif", b".png", b"k)"),
            IMAGE_NAMES.pattern,
            IMAGE_NAME,
        ),
        (
            (b"put on-line", b"women writers", b"ockerbloom]"),
            rf"{BUILD_A_BOOK}.*"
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


def find_scattered(lines: Lines, start: int, stop: int) -> Iterator[Span]:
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
    """A list goes on until a wide space, a title, or a paragraph that ends as a sentence does."""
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
