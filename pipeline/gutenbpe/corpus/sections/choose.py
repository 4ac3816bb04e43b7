"""Choosing, among a book's kinds of heading, the one that a reader would count."""

from bisect import bisect_left
from collections import defaultdict
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from gutenbpe.corpus.sections.front import first_text_line, is_text
from gutenbpe.corpus.sections.layout import Heading, Layout
from gutenbpe.corpus.sections.numbered import find_numbered
from gutenbpe.corpus.sections.sequence import real_headings, with_strays
from gutenbpe.corpus.sections.titles import find_contents, titles_by_setting, titles_from_contents
from gutenbpe.corpus.sections.words import CHAPTER, NUMERAL, PART, PIECE, UNIT, WORD

_ENOUGH_COVERAGE = 0.45
_FEW = 6  # headings: no more than chance, or a book's parts, would give
_STANZA = 700  # characters: numerals over less than this count stanzas or verses


class Outline(NamedTuple):
    headings: list[Heading]
    first_line: int  # where the first section begins: its heading, or the text above that


def find_outline(body: str) -> Outline:
    """The chapters or stories of a body; no headings if it has none."""
    layout = Layout(body)
    contents = find_contents(layout)
    headings = _choose(layout, contents)
    if not headings:
        return Outline([], 0)
    first_line = first_text_line(layout, contents, [heading.line for heading in headings])
    return Outline(_with_subtitles(layout, headings), first_line)


def has_text_above(body: str, line: int) -> bool:
    """Whether a first section that begins on this line, from 0, leaves out some of the text."""
    layout, first = Layout(body), find_outline(body).first_line
    return any(is_text(layout, p) for p in layout.paragraphs if first <= p.start < line)


def _choose(layout: Layout, contents: tuple[int, int] | None) -> list[Heading]:
    """Chapters; else acts and the like; else numerals or listed titles; else pieces or parts."""
    found = _counted_families(layout)
    chapters, units, numerals, parts = (
        _outermost(layout, found[kind]) for kind in (CHAPTER, UNIT, NUMERAL, PART)
    )
    series = _one_after_another(found[CHAPTER] + found[UNIT])
    if layout.coverage(series) > max(layout.coverage(chapters or units) + 0.2, 0.8):
        return series
    if chapters or units:
        return chapters or units
    stanzas = bool(numerals) and median(layout.sizes(numerals)) < _STANZA
    pieces = _outermost(layout, found[PIECE]) or _outermost(layout, found[WORD])
    if _starts(numerals) > 1 and (len(pieces) > _FEW or (stanzas and (parts or pieces))):
        numerals = []
    if len(numerals) > _FEW and (parts or _starts(numerals) == 1):
        return numerals
    if len(pieces) >= 2 * len(parts):
        parts = pieces
    titles = titles_from_contents(layout, contents) if contents else []
    if layout.coverage(titles) < _ENOUGH_COVERAGE:
        titles = []
    if not titles and stanzas and _starts(numerals) > 2:
        titles = titles_by_setting(layout, contents)
    if numerals and not _divide_stories(numerals, titles):
        return numerals
    if not titles and (len(parts) <= _FEW or parts is not pieces):
        titles = titles_by_setting(layout, contents)
    part_lines = {part.line for part in parts}
    titles = [title for title in titles if title.line not in part_lines]
    if parts and not _divide_parts(layout, titles, parts):
        return parts
    return titles or _uneven(layout, found[CHAPTER] + found[UNIT])


def _counted_families(layout: Layout) -> dict[str, list[list[Heading]]]:
    """For each kind of division, the families of headings that count up."""
    families = find_numbered(layout)
    # Where a family lacks a number, a numeral, a misspelled keyword or a chapter may have it.
    strays = sorted(
        heading
        for (kind, _), family in families.items()
        if kind in (NUMERAL, WORD, CHAPTER)
        for heading in family
    )
    found: dict[str, list[list[Heading]]] = defaultdict(list)
    for (kind, _), family in families.items():
        if len(family) >= (3 if kind == WORD else 2):
            headings = real_headings(layout, family, worded=kind not in (NUMERAL, WORD))
            found[kind].append(with_strays(layout, headings, strays))
    return found


def _one_after_another(families: list[list[Heading]]) -> list[Heading]:
    """Several families as one, where each ends before the next begins: psalms, then chapters."""
    ordered = sorted(family for family in families if len(family) > 2)
    if len(ordered) < 2 or any(one[-1].line > after[0].line for one, after in pairwise(ordered)):
        return []
    return [heading for family in ordered for heading in family]


def _outermost(layout: Layout, families: list[list[Heading]]) -> list[Heading]:
    """Of those that span the book, the one that restarts least: the others lie within it."""
    spanning = [family for family in families if layout.coverage(family) >= _ENOUGH_COVERAGE]
    return min(spanning, key=lambda family: (_starts(family), -len(family)), default=[])


def _starts(headings: list[Heading]) -> int:
    return 1 + sum(heading.number == 1 for heading in headings[1:])


def _divide_stories(numerals: list[Heading], titles: list[Heading]) -> bool:
    """Whether numerals count the parts of titled stories, rather than carry those titles."""
    if _starts(numerals) == 1 and len(titles) < 2 * len(numerals):
        return False
    beside = {heading.line + gap for heading in numerals if heading.number > 1 for gap in range(5)}
    return sum(title.line in beside for title in titles) < 0.2 * len(titles)


def _divide_parts(layout: Layout, titles: list[Heading], parts: list[Heading]) -> bool:
    """Whether titles are the chapters of these parts: there are more, and one opens each part."""
    if len(titles) < 2 * len(parts):
        return False
    lines = [title.line for title in titles] + [len(layout.lines)]
    opened = [layout.size(p.line, lines[bisect_left(lines, p.line)]) < 600 for p in parts]
    return sum(opened) > len(parts) / 2


def _uneven(layout: Layout, families: list[list[Heading]]) -> list[Heading]:
    """As a last resort, chapters that fill little of the book, if they are not a mere list."""
    full = [f for f in families if len(f) > 1 and median(layout.sizes(f)[:-1]) > 1000]
    return max(full, key=len, default=[])


def _with_subtitles(layout: Layout, headings: list[Heading]) -> list[Heading]:
    """Add the title on the line below each number, in a book that usually has one there."""
    subtitles = [_subtitle(layout, heading) for heading in headings]
    if len(set(subtitles) - {""}) <= 0.6 * len(headings):
        return headings
    return [
        heading._replace(title=f"{heading.title} {subtitle}".strip())
        for heading, subtitle in zip(headings, subtitles, strict=True)
    ]


def _subtitle(layout: Layout, heading: Heading) -> str:
    if not heading.label or heading.rest:
        return ""
    below = layout.lines[heading.line + 1 : heading.line + 8]
    at = next((at for at, line in enumerate(below) if line), None)
    if at is None or any(below[at + 1 : at + 2]):
        return ""
    line = " ".join(below[at].split())
    words = [word for word in line.strip("_“\"‘'").split() if len(word) > 4]
    titled = line.isupper() or line[-1].isalpha() or all(word[0].isupper() for word in words[1:])
    sentence = line.endswith((".", ",", ":")) and not line.isupper()
    return line if titled and not sentence and 3 < len(line) <= 80 and line[0] != "[" else ""
