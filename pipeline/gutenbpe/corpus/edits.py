"""A book's outline, and applying its marks to the body while keeping track of each byte's line."""

import json
import re
from base64 import b64decode, b64encode
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gutenbpe.common.errors import GutenbpeError, check_version
from gutenbpe.common.files import atomic_write, stable_read
from gutenbpe.corpus.dealing import numbered
from gutenbpe.corpus.document import LINE_BREAK, SEAM_GOES_ON, Document, SourceMap

# Facts about all the lines of a text at once, as arrays.

Numbers = Any
"""An array of whole numbers."""
Flags = Any
"""An array of booleans."""

NEWLINE, SPACE, TAB = b"\n \t"
WINDOW = 32

_BLANKS = re.compile(rb"[ \t]*")
# Han, kana, and their punctuation and full-width forms. Hangul has spaces between its words.
_UNSPACED = [0x2E80, 0x3130, 0x3190, 0xA000, 0xF900, 0xFB00, 0xFE30, 0xFE70, 0xFF00, 0xFFA0]
_UNSPACED += [0x20000, 0x40000]


def as_array(text: bytes) -> NDArray[np.uint8]:
    return np.frombuffer(text, np.uint8)


def line_starts(text: bytes) -> Numbers:
    """The offset of each line, and of what follows the last line break."""
    return np.concatenate(([0], np.flatnonzero(as_array(text) == NEWLINE) + 1))


def find_all(text: bytes, part: bytes) -> Iterator[int]:
    """Several times as fast as an expression, where the part is rare."""
    at = text.find(part)
    while at >= 0:
        yield at
        at = text.find(part, at + len(part))


def is_unspaced(characters: Numbers) -> Flags:
    """Whether each is of Chinese or Japanese, which put no spaces between words."""
    return np.searchsorted(_UNSPACED, characters, "right") % 2 == 1


class Lines:
    """A line runs from `start` to `end`, or from `first` to `stop` without its outer blanks."""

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
            self.first[line] = _BLANKS.match(text, self.start[line]).end()  # type: ignore[union-attr]

        padded = np.flatnonzero(_is_blank(self.bytes[self.end - 1]) & (self.first < self.end))
        self.stop[padded] -= 1
        for line in padded[_is_blank(self.bytes[self.stop[padded] - 1])].tolist():
            start = self.start[line]
            self.stop[line] = start + len(text[start : self.end[line]].rstrip(b" \t"))

    def windows(self, offsets: Numbers, size: int = WINDOW) -> Numbers:
        """A row of bytes from each offset."""
        rows = np.ndarray(len(self.text) + 1, f"V{size}", self.bytes, strides=(1,))
        return rows[offsets].view(np.uint8).reshape(-1, size)

    def characters_at(self, offsets: Numbers) -> Numbers:
        """The code point that starts at each offset."""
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
        """The code point that ends at each offset."""
        offsets = offsets - 1
        for _ in range(3):
            offsets -= self.bytes[offsets] & 0xC0 == 0x80
        return self.characters_at(offsets)


def _is_blank(values: Numbers) -> Flags:
    blank: Flags = (values == SPACE) | (values == TAB)
    return blank


# What the curate stage tells the split stage of each book. It holds none of the text.

VERSION = 1


class Cut(NamedTuple):
    """Bytes of the body that are dropped."""

    start: int
    end: int
    line: int
    """Of the body, where they begin."""
    reason: str


@dataclass(frozen=True)
class Outline:
    ebook: int
    group: str
    size: int
    """Of the body, in bytes."""
    sections: Sequence[tuple[str, int]]
    """Each one's name, and its first line in the body."""
    cuts: Sequence[Cut] = ()
    underscores: Sequence[int] = ()
    """Those round italics, each by its distance from the one before."""
    joins: bytes = b""
    """A bit for each line that the cuts leave, which is set if the next one is joined to it."""
    copyrighted: bool = False

    @property
    def has_marks(self) -> bool:
        return bool(self.cuts or self.underscores or self.joins)

    def as_line(self) -> str:
        marks = {
            "cuts": [cut._asdict() for cut in self.cuts],
            "underscores": self.underscores,
            "joins": b64encode(self.joins).decode(),
            "copyrighted": self.copyrighted,
        }
        facts = {key: getattr(self, key) for key in ("ebook", "group", "size", "sections")}
        facts |= {key: value for key, value in marks.items() if value}
        return json.dumps(facts, ensure_ascii=False, separators=(",", ":"))

    @classmethod
    def from_line(cls, line: str | bytes) -> "Outline":
        stored = json.loads(line)
        return cls(
            int(stored["ebook"]),
            str(stored["group"]),
            int(stored["size"]),
            [(str(name), int(first)) for name, first in stored["sections"]],
            [Cut(**cut) for cut in stored.get("cuts", ())],
            stored.get("underscores", ()),
            b64decode(stored.get("joins", "")),
            bool(stored.get("copyrighted")),
        )


def write_outlines(path: Path, lines: Iterable[str]) -> None:
    """A line with the format's version, and then one for each book."""
    with atomic_write(path) as file:
        file.write(b'{"version": %d}\n' % VERSION)
        file.writelines(f"{line}\n".encode() for line in lines)


def read_outlines(path: Path) -> Iterator[Outline]:
    with stable_read(path) as file:
        try:
            check_version(json.loads(file.readline())["version"], VERSION, str(path))
            yield from map(Outline.from_line, file)
        except GutenbpeError:
            raise
        except (ValueError, TypeError, KeyError):
            raise GutenbpeError(f"{path} is damaged; `dvc repro` writes it again") from None


# Applies marks to a text, and keeps track of the line that each byte came from.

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


# The totals of what curation does to the books, for the provenance.

SUMMARY_VERSION = 1


def summarise(outlines: Iterable[Outline]) -> dict[str, Any]:
    lines_joined = 0
    dropped: dict[str, Counter[str]] = defaultdict(Counter)
    for outline in outlines:
        lines_joined += int.from_bytes(outline.joins).bit_count()
        for cut in outline.cuts:
            dropped[cut.reason].update(cuts=1, bytes=cut.end - cut.start)
        if count := len(outline.underscores):
            dropped["underscore round italics"].update(cuts=count, bytes=count)
    by_reason = {reason: dict(dropped[reason]) for reason in sorted(dropped)}
    return {"version": SUMMARY_VERSION, "lines_joined": lines_joined, "dropped": by_reason}


# Cuts a body into its sections, as its outline says.

_STRIDE = 4096


def cut_sections(body: bytes, outline: Outline) -> tuple[list[Document], dict[str, int]]:
    """The sections with the marks applied, and the bytes that they lack for each reason."""
    names, lines = zip(*outline.sections, strict=True)
    if outline.has_marks:
        # numpy takes longer than a small run

        plain = without_markup(body, outline)
        joined = unwrapped(plain, outline)
        parts = joined.parts(lines)
        dropped = {
            "front_matter": int(joined.starts[lines[0] - 1]),
            "markup": len(body) - len(plain.text),
            "unwrapping": len(plain.text) - len(joined.text),
        }
    else:
        starts = list(_offsets(body, lines))
        bounds = pairwise([*starts, len(body)])
        parts = ((body[a:b], SourceMap(line)) for (a, b), line in zip(bounds, lines, strict=True))
        dropped = {"front_matter": starts[0]}
    sections = [
        Document(str(outline.ebook), [text], outline.group, source_map=source_map, name=name)
        for (text, source_map), name in zip(parts, numbered(names), strict=True)
    ]
    return sections, dropped


def _offsets(text: bytes, lines: Iterable[int]) -> Iterator[int]:
    """Where each of these lines begins. They rise, and count from 1.

    >>> list(_offsets(b"one\\n" * 3000, [1, 2, 2500]))
    [0, 4, 9996]
    """
    offset = 0
    for passed, line in pairwise([1, *lines]):
        left = line - passed
        while offset < len(text) and (breaks := text.count(b"\n", offset, offset + _STRIDE)) < left:
            offset, left = offset + _STRIDE, left - breaks
        block = text[offset : offset + _STRIDE]
        offset += len(block) - len(block.split(b"\n", left)[-1])
        yield offset
