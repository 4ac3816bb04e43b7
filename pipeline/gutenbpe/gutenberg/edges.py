"""Puts back the blank lines that a pinned body had at its edges.

Project Gutenberg regenerates files with more or fewer of them. The pinned ones are inserted into
the decoded text, so the body keeps its bytes. Only a hash decides that they are right.
"""

import hashlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from gutenbpe.gutenberg.guess import Decoded, Guess, Label, Ranges, merged, stamp_of
from gutenbpe.gutenberg.replay import anchor_shifts, shifted, with_added

_MOST_BLANK_LINES = 40
_INDENTS = (4, 8, 12)  # of the line of spaces that a template leaves above an indented END marker
_PARAGRAPHS_OF_CREDITS = 5
_START_MARKER = re.compile(r"\W*start of .{0,20}project gutenberg", re.IGNORECASE)
_PART_OF_A_MARKER = re.compile(r"gutenberg|\*\*\*|\*END\b", re.IGNORECASE)


class _Edges(NamedTuple):
    """The file's first and last line of text, and the blank lines that belong around them."""

    start: int
    before: str
    end: int
    after: str


def restore_by_entry(
    book: Decoded, guess: Guess, lines: Ranges, sha256: str
) -> tuple[Decoded, Guess] | None:
    """Restore the blank lines with which the guess's `lines` hash to the prefix `sha256`."""
    first, last = lines[0][0], lines[-1][1]
    # Text that the file has gained at an edge is a change, except where the entry had credits.
    whole = guess.lines("keep")
    for shift, start in _beginnings(book, guess, first):
        if first == whole[0][0] and not _is_marker_next(reversed(book.lines[: start - 1])):
            continue
        moved = tuple((a + shift, b + shift) for a, b in lines)
        lowest = max(start, moved[-1][0], last + shift - _MOST_BLANK_LINES)
        endings = [
            (end, after)
            for end in _filled(book, lowest, last + shift)
            if last != whole[-1][1] or _is_marker_next(book.lines[end:])
            for after in _blank_runs(last + shift - end, guess.edges, indented=True)
        ]
        befores = _blank_runs(start - first - shift, guess.edges)
        if edges := _search(book, moved, start, befores, endings, sha256):
            book, body_start = _insert(book, edges)
            return book, shifted(guess, body_start - first, book)
    return None


def restore_by_pin(book: Decoded, guess: Guess, pin: str) -> tuple[Decoded, Guess] | None:
    """Restore the blank lines of a body that is known only by its pin, given a fresh guess.

    The sections are left to be found, as they must be those of the restored body.
    """
    (first, _), (_, last) = guess.kept[0], guess.kept[-1]
    filled = _filled(book, first, last)
    start, end = filled[0], filled[-1]
    counts = range(_MOST_BLANK_LINES)
    endings = [(end, after) for n in counts for after in _blank_runs(n, (), indented=True)]
    edges = _search(book, guess.kept, start, ("\n" * n for n in counts), endings, pin)
    if edges is None:
        return None
    book, body_start = _insert(book, edges)
    body_end = with_added(end, book.added) + edges.after.count("\n")

    def moved(low: int, high: int) -> tuple[int, int]:
        """Move a range of lines, so that what bordered on the body still does."""
        return (
            body_end + 1 if low == last + 1 else with_added(low, book.added),
            body_start - 1 if high == first - 1 else with_added(high, book.added),
        )

    kept = _between([moved(*lines) for lines in guess.kept], body_start, body_end)
    guess = replace(
        guess,
        kept=kept,
        credits=merged(moved(*lines) for lines in guess.credits or ()),
        dropped=tuple(Label(*moved(low, high), kind) for low, high, kind in guess.dropped),
        sections=None,
        sections_with_credits=None,
    )
    return book, replace(guess, stamp=stamp_of(guess))


def _beginnings(book: Decoded, guess: Guess, first: int) -> Iterator[tuple[int, int]]:
    """Yield each shift that the guess may need, with the line on which its text then starts."""
    if guess.anchor:
        for shift in anchor_shifts(book, guess):
            highest = min(guess.anchor[0], first + _MOST_BLANK_LINES)
            yield from ((shift, start) for start in _filled(book, first + shift, highest + shift))
        return
    marker = next((n for n, line in enumerate(book.lines, 1) if _START_MARKER.match(line)), None)
    below = _filled(book, marker + 1, marker + 100) if marker else []
    starts = (n for n in below if n - 1 not in below)
    for start in islice(starts, _PARAGRAPHS_OF_CREDITS):
        yield from ((start - blanks - first, start) for blanks in range(_MOST_BLANK_LINES))


def _is_marker_next(lines: Iterable[str]) -> bool:
    nearest = next((line for line in lines if line.strip()), None)
    return nearest is None or _PART_OF_A_MARKER.search(nearest) is not None


def _filled(book: Decoded, first: int, last: int) -> list[int]:
    numbers = range(max(first, 1), min(last, book.line_count) + 1)
    return [number for number in numbers if book.lines[number - 1].strip()]


def _blank_runs(count: int, known: Iterable[str], *, indented: bool = False) -> list[str]:
    """Return what `count` blank lines may have held. `known` are the runs in the entry."""
    runs = ["\n" * count, *(run for run in known if run.count("\n") == count)]
    if indented and count:
        runs += ["\n" * (count - 1) + " " * indent + "\n" for indent in _INDENTS]
    return runs


def _between(ranges: Iterable[tuple[int, int]], first: int, last: int) -> Ranges:
    """Return the ranges, cut or stretched to begin and end at these lines."""
    inside = [[low, high] for low, high in ranges if high >= first and low <= last]
    if inside:
        inside[0][0], inside[-1][1] = first, last
    return tuple((low, high) for low, high in inside)


def _search(
    book: Decoded,
    lines: Ranges,
    start: int,
    befores: Iterable[str],
    endings: list[tuple[int, str]],
    sha256: str,
) -> _Edges | None:
    """Find the edges that give the hash. The text is hashed only once for each beginning."""
    if not endings:
        return None
    common = endings[0][0]
    text = book.take(_between(lines, start, common)).encode()
    for before in befores:
        hashed = hashlib.sha256(before.encode() + text)
        for end, after in endings:
            whole = hashed.copy()
            whole.update("".join(f"{line}\n" for line in book.lines[common:end]).encode())
            whole.update(after.encode())
            if whole.hexdigest().startswith(sha256):
                return _Edges(start, before, end, after)
    return None


def _insert(book: Decoded, edges: _Edges) -> tuple[Decoded, int]:
    """Insert the blank lines that the text lacks, and give the body's new first line too."""
    start, end = edges.start, edges.end
    above, text, below = book.lines[: start - 1], book.lines[start - 1 : end], book.lines[end:]
    before, after = edges.before.split("\n")[:-1], edges.after.split("\n")[:-1]
    if above[len(above) - len(before) :] == before:
        start, before = start - len(before), []
    if below[: len(after)] == after:
        after = []
    end += len(before)
    added = ((start, start + len(before) - 1), (end + 1, end + len(after)))
    lines = [*above, *before, *text, *after, *below]
    data = "".join(f"{line}\n" for line in lines).encode()
    return replace(book, data=data, added=tuple((a, b) for a, b in added if a <= b)), start
