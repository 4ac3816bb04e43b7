"""What was guessed about one book, and its download as the numbered lines that a guess counts.

A guess can be stored in guesses.yaml and corrected there, so each part has a form as plain text.
"""

import json
import re
from bisect import bisect_left
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import accumulate
from typing import NamedTuple

import stringzilla

from gutenbpe.common.files import sha256_bytes

Ranges = tuple[tuple[int, int], ...]
"""Lines of a download, counted from 1 and inclusive, in order."""

CREDITS_IN_KEPT = "in kept"
_LOWER_CASE = bytes(range(256)).lower()
_BLOCK = 4096  # Line endings are counted once for each block of so many bytes.


class Label(NamedTuple):
    """What some lines outside the body are."""

    first: int
    last: int
    kind: str


@dataclass(frozen=True)
class Guess:
    """How to read one download. Its line numbers count in the file that it was made on."""

    encoding: str
    kept: Ranges
    credits: Ranges | None = ()
    """The lines that `credits: keep` adds, or None if they are somewhere among those kept."""
    dropped: tuple[Label, ...] = ()
    between: str = "the header and the end of the file"
    sections: Mapping[str, int] | None = None
    """Each section's name and first line, or None if they are still to be guessed."""
    sections_with_credits: Mapping[str, int] | None = None
    """The sections under `credits: keep`, if they are not the same."""
    title: str | None = None
    author: str | None = None
    language: str | None = None
    copyrighted: bool | None = None
    """None leaves it to the download, and False is the user's word against a notice there."""
    catalog_rights: str | None = None
    """What Project Gutenberg's catalog stated, for a file that has no header."""
    header_credit: str | None = None
    anchor: tuple[int, str] | None = None
    """A line's number and how it begins, by which the body is found under other boilerplate."""
    edges: tuple[str, ...] = ()
    """The blank lines at an edge of the body, where their number alone doesn't give them."""
    stamp: str = ""
    """What `stamp_of` gave when the body was pinned."""
    digest: str = ""
    """How the SHA-256 of the body with its credits begins, if that is known."""

    @property
    def is_corrected(self) -> bool:
        """Whether someone has changed the encoding or the lines since the body was pinned."""
        return self.stamp != stamp_of(self)

    def lines(self, credits: str) -> Ranges:
        """Return the body's lines under this value of `strip.credits`."""
        return merged([*self.kept, *(self.credits or ())]) if credits == "keep" else self.kept


def stamp_of(guess: Guess) -> str:
    """Hash the parts of a guess that decide the body, so that a correction to them shows."""
    facts = f"{guess.encoding};{format_ranges(guess.kept)};{format_ranges(guess.credits)}"
    return sha256_bytes(facts.encode())[:8]


def merged(ranges: Iterable[tuple[int, int]]) -> Ranges:
    """Return the same lines, in as few ranges as can be.

    >>> merged([(7, 9), (1, 3), (4, 5)])
    ((1, 5), (7, 9))
    """
    result: list[tuple[int, int]] = []
    for first, last in sorted(ranges):
        if result and first <= result[-1][1] + 1:
            first, before = result.pop()
            last = max(before, last)
        result.append((first, last))
    return tuple(result)


def without(ranges: Iterable[tuple[int, int]], others: Ranges) -> Ranges:
    """Return the lines of `ranges` that are not among the `others`.

    >>> without([(1, 9)], ((3, 4), (9, 12)))
    ((1, 2), (5, 8))
    """
    result = []
    for first, last in ranges:
        for cut_first, cut_last in others:
            if cut_first <= last and cut_last >= first:
                result.append((first, cut_first - 1))
                first = cut_last + 1
        result.append((first, last))
    return tuple((first, last) for first, last in result if first <= last)


def line_numbers(ranges: Iterable[tuple[int, int]]) -> list[int]:
    """Return the download's number for each line of a body."""
    numbers: list[int] = []
    for first, last in ranges:
        numbers += range(first, last + 1)
    return numbers


def nth_line(ranges: Ranges, line: int) -> int:
    """Return the download's number for one line of a body, which counts from 1.

    >>> nth_line(((3, 4), (8, 9)), 3)
    8
    """
    for first, last in ranges:
        if line <= last - first + 1:
            return first + line - 1
        line -= last - first + 1
    raise IndexError("the ranges have too few lines")


def format_ranges(ranges: Ranges | None) -> str:
    return CREDITS_IN_KEPT if ranges is None else ", ".join(f"{a}-{b}" for a, b in ranges)


def parse_ranges(text: str) -> Ranges:
    """Read ranges of lines from text, or raise a ValueError that says what is wrong.

    >>> parse_ranges("3-8, 12")
    ((3, 8), (12, 12))
    """
    ranges = [(0, 0)]
    for part in text.split(",") if text else ():
        if not (found := re.fullmatch(r"\s*([0-9]{1,9})\s*(?:-\s*([0-9]{1,9})\s*)?", part)):
            raise ValueError(f"{part.strip()!r} is not a range of lines, such as 25-310")
        first, last = int(found[1]), int(found[2] or found[1])
        if not ranges[-1][1] < first <= last:
            raise ValueError(f"{part.strip()} is out of order; lines count from 1 and must rise")
        ranges.append((first, last))
    return tuple(ranges[1:])


def parse_credits(text: str) -> Ranges | None:
    return None if text == CREDITS_IN_KEPT else parse_ranges(text)


def format_anchor(anchor: tuple[int, str] | None) -> str:
    return f"{anchor[0]} {anchor[1]}" if anchor else ""


def format_edges(edges: tuple[str, ...]) -> str:
    return ", ".join(map(json.dumps, edges))


def parse_edges(text: str) -> tuple[str, ...]:
    """Read runs of blank lines from JSON strings, or raise a ValueError."""
    edges = tuple(json.loads(f"[{text}]"))
    if not all(isinstance(run, str) and run.isspace() and run.endswith("\n") for run in edges):
        raise ValueError("expected blank lines in double quotes")
    return edges


def parse_numbered(text: str) -> tuple[int, str]:
    """Read a line's number and its text, as of an anchor or a section, or raise a ValueError."""
    number, *words = text.split(maxsplit=1) or [""]
    if not (words and number.isdecimal() and int(number)):
        raise ValueError(f"{text!r} is not a line's number and then a name, such as 58 IV")
    return int(number), words[0].rstrip()


@dataclass(frozen=True)
class Decoded:
    """A download as UTF-8 with LF line endings, from which lines are taken by number.

    Guessing reads its `text` and `lines`. Replaying needs neither, which makes it quick.
    """

    data: bytes
    encoding: str
    line_endings: str  # as found, such as "LF" or "mixed CRLF and LF"
    added: Ranges = ()  # blank lines of the pinned body that are in `data`, but not in the file
    _hashes: dict[Ranges, str] = field(default_factory=dict, init=False, compare=False)

    @cached_property
    def text(self) -> str:
        return self.data.decode()

    @cached_property
    def lines(self) -> list[str]:
        lines = self.text.split("\n")
        del lines[self.line_count :]
        return lines

    @cached_property
    def _lowered(self) -> bytes:
        lowered: bytes = stringzilla.translate(self.data, _LOWER_CASE)
        return lowered

    def lines_with(self, *words: bytes) -> list[int]:
        """Return the numbers of the lines that hold any of these words, in any case of A to Z.

        This finds the few lines that are worth a rule's attention, at gigabytes a second.
        """
        numbers = set()
        for word in map(bytes.lower, words):
            end = 0
            while end >= 0 and (hit := stringzilla.find(self._lowered, word, end)) >= 0:
                numbers.add(self.line_at(hit))
                end = self._lowered.find(b"\n", hit + 1)
        return sorted(numbers)

    @property
    def line_count(self) -> int:
        return self._ends_before[-1] + (not self.data.endswith(b"\n"))

    def line_at(self, offset: int) -> int:
        """Return the number of the line that holds this byte."""
        block = offset // _BLOCK
        return (
            1
            + self._ends_before[block]
            + int(stringzilla.count(self.data, b"\n", block * _BLOCK, offset))
        )

    def line_in_file(self, line: int) -> int:
        """Return a line's number in the file. An added line has that of the line above it."""
        return line - sum(
            min(line, last) - first + 1 for first, last in self.added if first <= line
        )

    def ranges_in_file(self, ranges: Ranges) -> Ranges:
        real = without(ranges, self.added)
        return merged((self.line_in_file(first), self.line_in_file(last)) for first, last in real)

    def take(self, ranges: Ranges) -> str:
        return self.take_bytes(ranges).decode()

    def take_lines(self, ranges: Ranges) -> list[str]:
        """Return what splitting `take` at each LF would give."""
        lines: list[str] = []
        for first, last in ranges:
            lines += self.lines[first - 1 : last]
        lines.append("")
        return lines

    def take_bytes(self, ranges: Ranges) -> bytes:
        """Return these lines. Each range ends in LF, even one that holds no line."""
        view, parts = memoryview(self.data), []
        for first, last in ranges:
            found = range(self.line_count)[first - 1 : last]
            start, end = (self._end(found.start) + 1, self._end(found.stop)) if found else (0, 0)
            parts += [view[start:end], memoryview(b"\n")]
        return b"".join(parts)

    def sha256(self, ranges: Ranges) -> str:
        if ranges not in self._hashes:
            self._hashes[ranges] = sha256_bytes(self.take_bytes(ranges))
        return self._hashes[ranges]

    @cached_property
    def _ends_before(self) -> list[int]:
        """How many line endings come before each block of the data, and how many there are."""
        edges = range(0, len(self.data) + _BLOCK, _BLOCK)
        return [0, *accumulate(map(partial(stringzilla.count, self.data, b"\n"), edges, edges[1:]))]

    def _end(self, line: int) -> int:
        """Return where a line's LF stands or would stand. For line 0, that is -1."""
        if not 0 < line <= self._ends_before[-1]:
            return len(self.data) if line else -1
        block = bisect_left(self._ends_before, line) - 1
        start, end = block * _BLOCK, (block + 1) * _BLOCK
        data = self.data[start:end]
        return start + len(data) - len(data.split(b"\n", line - self._ends_before[block])[-1]) - 1
