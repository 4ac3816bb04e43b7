"""Applies marks to a text, and keeps track of the line that each byte came from."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gutenbpe.corpus.curate.lines import (
    NEWLINE,
    SPACE,
    Lines,
    Numbers,
    as_array,
    is_unspaced,
    line_starts,
)
from gutenbpe.corpus.curate.outline import Outline
from gutenbpe.corpus.document import LINE_BREAK, SEAM_GOES_ON, Document, SourceMap

_GONE = 0xFF
"""UTF-8 has no such byte."""
_ENDS_A_DASH = np.isin(np.arange(256), [dash.encode()[-1] for dash in "-—"])
# A suspended hyphen waits for the end of a later word, as in "Ein- und Ausgang". These words join
# the two, and never end a compound themselves.
_CONJUNCTIONS = (
    "and|or|nor|&|and/or|versus|vs\\.|than|und|oder|bis|bzw\\.|sowie|als|wie|noch|en|tot|och|og|eller"
    "|till|til|samt|eða|ja|tai|sekä|että|eikä|või|ning|és|vagy|et|ou|lub|oraz|albo|nebo|ili|ali"
    "|и|или|либо|та|або|чи|і|και|ή"
)
# These can end one, as in "lean-to" and "vas-y", so they count only before a hyphenated word.
_DOUBTFUL = "to|through|into|but|as|rather|of|y|e|o|u|a|à|i|ni"
_SUSPENDED = (
    rf"\s*(?:(?:{_CONJUNCTIONS})\s"
    rf"|(?:{_DOUBTFUL})\s+(?:(?:an?|the|not|than|well\s+as)\s+)?[^\s.,;:-]+-[^-])"
)
# A hyphen or dash that touches the word before it touches the next too, unless it is suspended.
_CLOSES_UP = re.compile(
    rb"(?:(?<=[^\s-]--)|(?<=\S\xe2\x80\x94)|(?<=[A-Za-z0-9\x80-\xff]-)(?!%b))"
    % _SUSPENDED.encode(),
    re.IGNORECASE,
)


class Edited(NamedTuple):
    text: bytes
    starts: Numbers
    """Where each line of the source now begins."""

    def without_spans(self, spans: Sequence[tuple[int, int]]) -> "Edited":
        return self.without(*np.array(spans, np.int64).reshape(-1, 2).T)

    def without(self, starts: Numbers, ends: Numbers) -> "Edited":
        """Delete these spans of bytes, which may overlap and come in any order."""
        sizes = ends - starts
        if not sizes.any():
            return self
        marked = bytearray(self.text)
        gone = np.repeat(ends - np.cumsum(sizes), sizes) + np.arange(sizes.sum())
        np.frombuffer(marked, np.uint8)[gone] = _GONE
        gone.sort(kind="stable")
        gone = gone[np.diff(gone, prepend=-1) > 0]
        text = bytes(marked.replace(bytes([_GONE]), b""))
        before = np.bincount(
            np.searchsorted(self.starts, gone, "right"), minlength=len(self.starts)
        )
        return Edited(text, self.starts - np.cumsum(before[: len(self.starts)]))

    def joined(self, joins: Numbers) -> "Edited":
        """Join each of these lines of the text, counted from 0, to the next."""
        lines = Lines(self.text)
        stop, first = lines.stop[joins], lines.first[joins + 1]
        is_spaced = ~_needs_no_space(lines.characters_before(stop), lines.characters_at(first))
        for at in np.flatnonzero(_ENDS_A_DASH[lines.bytes[stop - 1]]).tolist():
            is_spaced[at] &= not _CLOSES_UP.match(self.text, stop[at])
        text = as_array(self.text).copy()
        text[stop[is_spaced]] = SPACE
        # The space counts as the next line's, since it will be part of that line's first token.
        after = np.minimum(np.searchsorted(first, self.starts), len(joins) - 1)
        is_joined = (stop[after] < self.starts) & (self.starts <= first[after])
        starts = np.where(is_joined, stop[after], self.starts)
        return Edited(text.tobytes(), starts).without(stop + is_spaced, first)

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


def without_markup(body: bytes, outline: Outline) -> Edited:
    cuts = np.array([cut[:2] for cut in outline.cuts], np.int64).reshape(-1, 2)
    underscores = np.cumsum(outline.underscores, dtype=np.int64)
    starts, ends = np.append(cuts[:, 0], underscores), np.append(cuts[:, 1], underscores + 1)
    return Edited(body, line_starts(body)).without(starts, ends)


def unwrapped(edited: Edited, outline: Outline) -> Edited:
    """The text must be `without_markup`, since the outline counts the lines that are then left."""
    if not outline.joins:
        return edited
    return edited.joined(np.flatnonzero(np.unpackbits(as_array(outline.joins))))


def without(document: Document, spans: Sequence[tuple[int, int]]) -> Document:
    """A copy that lacks these spans of its bytes, each of whole characters.

    >>> cut = without(Document("a.txt", [b"one\\ntwo\\nthree\\n"]), [(2, 10)])
    >>> from gutenbpe.corpus.document import Position
    >>> cut.blocks, [cut.source_map.line_at(Position(1, column)) for column in (1, 2)]
    ([b'onree\\n'], [1, 3])
    """
    text = b"".join(document.blocks)
    lines, columns = np.array(document.source_map.starts()).T
    own = line_starts(text)
    starts = np.append(own[lines - 1] + columns, own[lines[-1] :])
    edited = Edited(text, starts).without_spans(spans)
    ((text, source_map),) = edited.parts([1])
    source_map = source_map._replace(first_line=document.source_map.first_line)
    return replace(document, blocks=[text], source_map=source_map)


def _needs_no_space(before: Numbers, after: Numbers) -> Numbers:
    """Between two characters of Chinese or Japanese, or one of them and a quote or a dash."""
    is_mark = [(side >= 0x2010) & (side < 0x2700) for side in (before, after)]
    left, right = is_unspaced(before), is_unspaced(after)
    return (left & (right | is_mark[1])) | (right & is_mark[0])
