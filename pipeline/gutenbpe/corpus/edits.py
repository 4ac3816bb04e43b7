"""Edits a text as an array of bytes, and keeps track of the line that each byte came from."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gutenbpe.corpus.document import LINE_BREAK, SEAM_GOES_ON, Document, SourceMap

Numbers = Any
"""An array of whole numbers."""
Flags = Any
"""An array of booleans."""

NEWLINE, SPACE, TAB = b"\n \t"
WINDOW = 32
BLANKS = re.compile(rb"[ \t]*")
_DELETED = 0xFF
"""This byte marks what is to be deleted, since UTF-8 never has it."""


def as_array(text: bytes) -> NDArray[np.uint8]:
    return np.frombuffer(text, np.uint8)


def line_starts(text: bytes) -> Numbers:
    """Find the offset of each line, and of what follows the last line break."""
    return np.concatenate(([0], np.flatnonzero(as_array(text) == NEWLINE) + 1))


class Lines:
    """The offsets of all the lines of a text, as arrays.

    A line runs from `start` to `end`, or from `first` to `stop` without its outer blanks.
    """

    def __init__(self, text: bytes) -> None:
        self.text = text
        self.bytes = as_array(text + b"\n" * (WINDOW + 1))
        self.start = line_starts(text)
        self.end = np.append(self.start[1:] - 1, len(text))
        self.first, self.stop = self.start.copy(), self.end.copy()

        indented = np.flatnonzero(_is_blank(self.bytes[self.start]))
        blank = _is_blank(self.windows(self.start[indented]))
        self.first[indented] += blank.argmin(axis=1)
        for line in indented[blank.all(axis=1)].tolist():
            self.first[line] = BLANKS.match(text, self.start[line]).end()  # type: ignore[union-attr]

        padded = np.flatnonzero(_is_blank(self.bytes[self.end - 1]) & (self.first < self.end))
        self.stop[padded] -= 1
        for line in padded[_is_blank(self.bytes[self.stop[padded] - 1])].tolist():
            start = self.start[line]
            self.stop[line] = start + len(text[start : self.end[line]].rstrip(b" \t"))

    def windows(self, offsets: Numbers, size: int = WINDOW) -> Numbers:
        """Return a matrix whose rows are the `size` bytes that follow each offset."""
        rows = np.ndarray(len(self.text) + 1, f"V{size}", self.bytes, strides=(1,))
        return rows[offsets].view(np.uint8).reshape(-1, size)

    def characters_at(self, offsets: Numbers) -> Numbers:
        """Decode the code point that starts at each offset."""
        found = self.bytes[offsets].astype(np.int64)
        long = np.flatnonzero(found >= 0xC0)
        lead = found[long]
        a, b, c = (self.bytes[offsets[long] + n].astype(np.int64) & 0x3F for n in (1, 2, 3))
        found[long] = np.select(
            [lead < 0xE0, lead < 0xF0],
            [(lead & 0x1F) << 6 | a, (lead & 0x0F) << 12 | a << 6 | b],
            (lead & 0x07) << 18 | a << 12 | b << 6 | c,
        )
        return found

    def characters_before(self, offsets: Numbers) -> Numbers:
        """Decode the code point that ends at each offset."""
        offsets = offsets - 1
        for _ in range(3):
            offsets -= self.bytes[offsets] & 0xC0 == 0x80
        return self.characters_at(offsets)


def _is_blank(values: Numbers) -> Flags:
    blank: Flags = (values == SPACE) | (values == TAB)
    return blank


class Edited(NamedTuple):
    """A text, with the offset in it at which each line of its source now begins."""

    text: bytes
    starts: Numbers

    def without(self, spans: Numbers) -> "Edited":
        """Delete the bytes in these rows of (start, end), which may overlap and be in any order."""
        starts, ends = spans.T
        sizes = ends - starts
        if not sizes.any():
            return self
        marked = as_array(self.text).copy()
        gone = np.repeat(ends - np.cumsum(sizes), sizes) + np.arange(sizes.sum())
        marked[gone] = _DELETED
        gone.sort(kind="stable")
        gone = gone[np.diff(gone, prepend=-1) > 0]
        text = marked.tobytes().replace(bytes([_DELETED]), b"")
        before = np.bincount(
            np.searchsorted(self.starts, gone, "right"), minlength=len(self.starts)
        )
        return Edited(text, self.starts - np.cumsum(before[: len(self.starts)]))

    def parts(self, first_lines: Sequence[int]) -> Iterator[tuple[bytes, SourceMap]]:
        """Cut the text where each of these lines of the source, counted from 1, begins."""
        bounds = np.append(self.starts, len(self.text))
        sizes = np.diff(bounds)
        has_break = sizes > 0
        has_break[has_break] = as_array(self.text)[bounds[1:][has_break] - 1] == NEWLINE
        whole, rest = np.divmod(np.where(has_break, 0, sizes), SEAM_GOES_ON - 1)
        places = np.concatenate(([0], np.cumsum(whole + 1)))
        seams = np.full(places[-1], SEAM_GOES_ON, np.uint8)
        seams[places[1:] - 1] = np.where(has_break, 0, rest + 1)
        for first, following in pairwise([*first_lines, len(sizes) + 1]):
            start, end = bounds[first - 1], bounds[following - 1]
            # Nothing follows the line that holds the last byte, so it needs no seam.
            last = max(first - 1, int(bounds.searchsorted(end)) - 1)
            own = seams[places[first - 1] : places[last]].tobytes().rstrip(LINE_BREAK)
            yield self.text[start:end], SourceMap(first, own)


def without(document: Document, spans: Sequence[tuple[int, int]]) -> Document:
    """Copy a document without these spans of its bytes, each of which holds whole characters.

    >>> cut = without(Document("a.txt", [b"one\\ntwo\\nthree\\n"]), [(2, 10)])
    >>> from gutenbpe.corpus.document import Position
    >>> cut.blocks, [cut.source_map.line_at(Position(1, column)) for column in (1, 2)]
    ([b'onree\\n'], [1, 3])
    """
    text = b"".join(document.blocks)
    own = line_starts(text)
    codes = as_array(LINE_BREAK + document.source_map.seams).astype(np.int64)
    lines, passed = np.cumsum(codes == 0), np.cumsum(np.maximum(codes - 1, 0))
    columns = passed - passed[codes == 0][lines - 1]
    starts = np.append((own[lines - 1] + columns)[codes != SEAM_GOES_ON], own[lines[-1] :])
    edited = Edited(text, starts).without(np.array(spans, np.int64).reshape(-1, 2))
    ((text, source_map),) = edited.parts([1])
    source_map = source_map._replace(first_line=document.source_map.first_line)
    return replace(document, blocks=[text], source_map=source_map)
