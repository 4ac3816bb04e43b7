"""Chooses, among a book's families of headings, the one that a reader would count.

Within a family, the real headings are told from contents lists and strays by their numbers.
"""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from gutenbpe.gutenberg.sections.headings import Heading, Layout, find_numbered
from gutenbpe.gutenberg.sections.languages import (
    CHAPTER,
    NOTES,
    NUMERAL,
    PART,
    PIECE,
    UNIT,
    WORD,
    squeeze,
)
from gutenbpe.gutenberg.sections.titles import (
    find_contents,
    first_text_line,
    heading_keys,
    is_text,
    titles_by_setting,
    titles_from_contents,
)

_CONTINUED = re.compile(r"continued|suite|^sc[eè.]|\bpart \w+\W*$")
_MAX_CONTENTS_ENTRY = 1500  # characters, with its summary of the chapter
# Each heading in a sequence scores 1; these are taken off for each break in the counting.
_SKIP, _REPEAT, _JUMP = 0.6, 0.6, 2.2
_RESTART = {True: 0.5, False: 1.2}  # by whether a word such as "Chapter" vouches for the heading


_ENOUGH_COVERAGE = 0.45
_FEW = 6  # headings: no more than chance, or a book's parts, would give
_STANZA = 700  # characters: numerals over less than this count stanzas or verses


class _Path(NamedTuple):
    score: float
    last: int  # index of its last heading, or -1


def _real_headings(layout: Layout, family: list[Heading], *, worded: bool) -> list[Heading]:
    """Return the headings that count up through the book; none if too few do."""
    headings = _without_continuations(layout, _without_lists(layout, family))
    headings = _without_notes(layout, headings)
    scores = [1.0] * len(headings) if worded else _numeral_scores(layout, headings)
    chosen = _with_misprints(headings, _best_sequence(headings, scores, worded))
    if worded and len(chosen) < 0.6 * len(headings) and _is_selection(headings):
        return headings
    steps = _steps(chosen)
    return chosen if steps.count(1) >= (0.4 if worded else 0.6) * len(steps) else []


def _with_strays(layout: Layout, headings: list[Heading], others: list[Heading]) -> list[Heading]:
    """Fill each gap of one number with a heading of another form, if just one stands in the gap.

    That is a misprinted keyword, a "V" among "IV. Title"s, or "CHAPITRE PREMIER" before "II".
    """
    if len(headings) < 3:
        return headings
    least = median(layout.sizes(headings)) / 10
    lines = [other.line for other in others]
    filled = []
    for before, after in pairwise([Heading(0, ""), *headings]):
        missing = after.number - 1
        if missing == before.number + 1 or missing == 1 < before.number:
            inside = others[bisect_right(lines, before.line) : bisect_left(lines, after.line)]
            near = [other for other in inside if abs(other.number - missing) <= 1]
            fits = len(near) == 1 and near[0].number == missing
            if fits and layout.size(near[0].line + 1, after.line) > least:
                filled.append(near[0])
        filled.append(after)
    return filled


def _steps(headings: list[Heading]) -> list[int]:
    return [after.number - before.number for before, after in pairwise(headings)]


def _is_selection(headings: list[Heading]) -> bool:
    """Tell whether the numbers rise, though by leaps, as those of selected psalms or letters do."""
    steps = _steps(headings)
    return len(steps) >= 4 and sum(step > 0 for step in steps) >= 0.8 * len(steps)


def _without_lists(layout: Layout, headings: list[Heading]) -> list[Heading]:
    """Drop each ascending run that has next to no text under it, as a contents list has."""
    sizes = layout.sizes(headings)
    breaks = [at for at in range(1, len(headings)) if _begins_run(headings, sizes, at)]
    runs = list(pairwise([0, *breaks, len(headings)]))
    # What follows a run's last entry says nothing: after a contents list, it is the preface.
    inner = [sizes[first : max(stop - 1, first + 1)] for first, stop in runs]
    usual = _weighted_median([size for run in inner for size in run if len(run) > 1] or sizes)
    return [
        heading
        for (first, stop), run in zip(runs, inner, strict=True)
        if median(run) > min(usual / 5, _MAX_CONTENTS_ENTRY)
        for heading in headings[first:stop]
    ]


def _begins_run(headings: list[Heading], sizes: list[int], at: int) -> bool:
    before, number = headings[at - 1].number, headings[at].number
    return number < before or (number == before == 1 and sizes[at - 1] < _MAX_CONTENTS_ENTRY)


def _without_notes(layout: Layout, headings: list[Heading]) -> list[Heading]:
    """Drop a run that begins again straight under "NOTES" or the like: it annotates the others."""
    kept = headings[:1]
    in_notes = False
    for before, heading in pairwise(headings):
        if heading.number <= before.number:
            above = "".join(layout.lines[max(heading.line - 6, 0) : heading.line])
            in_notes = squeeze(above[:50]) in NOTES
        if not in_notes:
            kept.append(heading)
    return kept


def _weighted_median(sizes: list[int]) -> int:
    """Return the size of the piece that an average character lies in."""
    remaining = sum(sizes) / 2
    for size in sorted(sizes):
        if (remaining := remaining - size) <= 0:
            return size
    return 0


def _without_continuations(layout: Layout, headings: list[Heading]) -> list[Heading]:
    """Drop "Chapter V (continued)", "ACT I. SCENE 2" and a heading printed twice."""
    kept = headings[:1]
    for heading in headings[1:]:
        before = kept[-1]
        rest = heading.rest.casefold()
        continues = heading.label == before.label and (
            _CONTINUED.search(rest)
            or (rest != "" and rest[:15] == before.rest.casefold()[:15])
            or layout.size(before.line + 1, heading.line) < 100
        )
        if not continues:
            kept.append(heading)
    return kept


def _numeral_scores(layout: Layout, headings: list[Heading]) -> list[float]:
    """Score numerals by the text under them, so that the items of a list count for little."""
    sizes = layout.sizes(headings)
    least = _weighted_median(sizes) / 30
    return [
        0.01 if size < least else 0.5 if before < least else 1.0
        for before, size in pairwise([least, *sizes])
    ]


def _best_sequence(headings: list[Heading], scores: list[float], worded: bool) -> list[int]:
    """Return the indexes of the best-scoring sequence, by dynamic programming in one pass."""
    best = empty = _Path(0.0, -1)
    ending_on: dict[int, _Path] = {}
    previous = []
    for at, heading in enumerate(headings):
        number = heading.number
        restart = _RESTART[worded] if number <= 1 else _JUMP
        options = [
            _Path(0.0 if number <= 1 else -_SKIP, -1),
            _Path(best.score - restart, best.last),
        ]
        for step, cost in ((1, 0.0), (2, _SKIP), (3, 2 * _SKIP), (0, _REPEAT)):
            path = ending_on.get(number - step)
            if path and (step or worded or headings[path.last].label != heading.label):
                options.append(_Path(path.score - cost, path.last))
        origin = max(options)
        previous.append(origin.last)
        path = _Path(origin.score + scores[at], at)
        if path.score > ending_on.get(number, empty).score:
            ending_on[number] = path
        if path.score > best.score:
            best = path
    sequence = []
    at = best.last
    while at >= 0:
        sequence.append(at)
        at = previous[at]
    return sequence[::-1]


def _with_misprints(headings: list[Heading], sequence: list[int]) -> list[Heading]:
    """Return where one number is missing and one stray heading stands in its place, take that."""
    chosen = [headings[at] for at in sequence[:1]]
    for before, at in pairwise(sequence):
        if at - before == 2 == headings[at].number - headings[before].number:
            chosen.append(headings[at - 1]._replace(number=headings[at].number - 1))
        chosen.append(headings[at])
    return chosen


class Outline(NamedTuple):
    """The chapters or stories of a body. Lines count from 0."""

    headings: list[Heading]
    first_line: int
    """Where the first section begins: at its heading, or at the text above that."""
    han: bool = False
    titles: frozenset[str] = frozenset()

    @property
    def names(self) -> list[str]:
        """The sections' names: the printed numerals where those are unique, or else positions."""
        names = [heading.label for heading in self.headings]
        numerals = all(re.fullmatch(r"(?:\d+|[IVXLCDM]+)[a-c]?", name) for name in names)
        if numerals and len(set(names)) == len(names):
            return names or ["1"]
        return [str(place + 1) for place in range(len(names))]

    def first_line_in(self, front: list[str], heading: int) -> int:
        """Return `first_line` for the start of the same book with other lines above its heading."""
        layout = Layout(front, self.han)
        return first_text_line(layout, find_contents(layout), heading, self.titles)


def find_outline(lines: list[str]) -> Outline:
    """Find the chapters or stories among a body's lines. There may be none."""
    layout = Layout(lines)
    contents = find_contents(layout)
    headings = _choose(layout, contents)
    if not headings:
        return Outline([], 0)
    titles = heading_keys(layout, [heading.line for heading in headings])
    first_line = first_text_line(layout, contents, headings[0].line, titles)
    return Outline(_with_subtitles(layout, headings), first_line, layout.han, titles)


def has_text_above(lines: list[str], line: int) -> bool:
    """Tell whether a first section that begins on this line, from 0, leaves out some text."""
    layout, first = Layout(lines), find_outline(lines).first_line
    return any(is_text(layout, p) for p in layout.paragraphs if first <= p.start < line)


def _choose(layout: Layout, contents: tuple[int, int] | None) -> list[Heading]:
    """Prefer chapters, then acts and cantos, numerals or listed titles, and pieces or parts."""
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
    """Return, for each kind of division, the families of headings that count up."""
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
            headings = _real_headings(layout, family, worded=kind not in (NUMERAL, WORD))
            found[kind].append(_with_strays(layout, headings, strays))
    return found


def _one_after_another(families: list[list[Heading]]) -> list[Heading]:
    """Join families of which each ends before the next begins, as psalms and then chapters."""
    ordered = sorted(family for family in families if len(family) > 2)
    if len(ordered) < 2 or any(one[-1].line > after[0].line for one, after in pairwise(ordered)):
        return []
    return [heading for family in ordered for heading in family]


def _outermost(layout: Layout, families: list[list[Heading]]) -> list[Heading]:
    """Pick the family that spans the book and restarts least, as the others lie within it."""
    spanning = [family for family in families if layout.coverage(family) >= _ENOUGH_COVERAGE]
    return min(spanning, key=lambda family: (_starts(family), -len(family)), default=[])


def _starts(headings: list[Heading]) -> int:
    return 1 + sum(heading.number == 1 for heading in headings[1:])


def _divide_stories(numerals: list[Heading], titles: list[Heading]) -> bool:
    """Tell whether numerals count the parts of titled stories, rather than carry those titles."""
    if _starts(numerals) == 1 and len(titles) < 2 * len(numerals):
        return False
    beside = {heading.line + gap for heading in numerals if heading.number > 1 for gap in range(5)}
    return sum(title.line in beside for title in titles) < 0.2 * len(titles)


def _divide_parts(layout: Layout, titles: list[Heading], parts: list[Heading]) -> bool:
    """Tell whether titles are the parts' chapters: there are more, and one opens each part."""
    if len(titles) < 2 * len(parts):
        return False
    lines = [title.line for title in titles] + [len(layout.lines)]
    opened = [layout.size(p.line, lines[bisect_left(lines, p.line)]) < 600 for p in parts]
    return sum(opened) > len(parts) / 2


def _uneven(layout: Layout, families: list[list[Heading]]) -> list[Heading]:
    """Take, as a last resort, chapters that fill little of the book but are no mere list."""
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
