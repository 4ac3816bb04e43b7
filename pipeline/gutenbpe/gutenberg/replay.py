"""Replays a guess on a download to give the body. Nothing here guesses.

Builds depend on what this module gives, so it must give the same in every release.
"""

import codecs
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import takewhile

import stringzilla

from gutenbpe.common.errors import GutenbpeError
from gutenbpe.gutenberg.guess import Decoded, Guess, Label, Ranges, stamp_of, without

MAX_BOOK_BYTES = 64 << 20
MAX_BOOK_LINES = 2_000_000
DAMAGED_UTF8 = "utf-8 with stray windows-1252 bytes"

_TOO_BIG = "for a book; list it under `files` in params.yaml, where text of any size is streamed"
# Windows-1252 leaves five bytes undefined. They keep their Latin-1 meaning, as in browsers.
_WINDOWS_1252 = "".join(bytes([b]).decode("cp1252", "ignore") or chr(b) for b in range(256))
_STRAY_BYTES = {0xDC00 + b: _WINDOWS_1252[b] for b in range(128, 256)}
_ANCHOR_CHARS = 60
_MOST_ANCHOR_SEARCHES = 100  # After so many lines, counting all of them at once is quicker.
_CREDIT_LINE_CHARS = 400
_SHIFTS_WITHOUT_ANCHOR = 500  # the longest headers, with the small print, have about 400 lines


@dataclass(frozen=True)
class Dropped:
    """Lines of the download, counted from 1 and inclusive, that are not in the body."""

    first_line: int
    last_line: int
    kind: str
    text: str | None = None  # given for credits, so that the people named keep their credit


def with_added(line: int, added: Ranges) -> int:
    """Return a line's number once blank lines are added. This undoes `line_in_file`."""
    for first, last in added:
        line += last - first + 1 if line >= first else 0
    return line


def check_size(raw: bytes) -> None:
    if len(raw) > MAX_BOOK_BYTES:
        raise GutenbpeError(f"the file is over the limit of {MAX_BOOK_BYTES >> 20} MiB {_TOO_BIG}")


def decode(raw: bytes, encoding: str) -> Decoded:
    """Decode a book and give it LF line endings. No byte is ever replaced by U+FFFD."""
    check_size(raw)
    unmarked = raw.removeprefix(codecs.BOM_UTF8)
    try:
        if encoding == DAMAGED_UTF8:
            text = unmarked.decode("utf-8", "surrogateescape").translate(_STRAY_BYTES)
        elif encoding in ("latin-1", "windows-1252"):
            text, _ = codecs.charmap_decode(unmarked, "strict", _WINDOWS_1252)
        else:
            text = unmarked.decode(encoding)
    except UnicodeDecodeError as error:
        before = unmarked[: error.start].decode(encoding, "replace").encode(errors="replace")
        line = _unify_line_endings(before)[0].count(b"\n") + 1
        raise GutenbpeError(
            f"the file is read as {encoding.upper()} but is damaged at byte "
            f"{error.start + len(raw) - len(unmarked)}, on line {line} ({error.reason})"
        ) from error
    is_as_wanted = encoding == "utf-8" and not text.startswith("\ufeff")
    data = unmarked if is_as_wanted else text.lstrip("\ufeff").encode()
    data, line_endings = _unify_line_endings(data)
    book = Decoded(data, encoding, line_endings)
    if book.line_at(len(data)) - 1 > MAX_BOOK_LINES:
        raise GutenbpeError(f"the file is over the limit of {MAX_BOOK_LINES:,} lines {_TOO_BIG}")
    return book


def _unify_line_endings(data: bytes) -> tuple[bytes, str]:
    """Return the data with LF line endings, and a name for those that it had.

    A stray CR ends no line, so that line numbers stay those of grep and of editors.
    """
    if b"\r" not in data:
        return data, "LF"
    bare = data.replace(b"\r", b"")
    if all(stringzilla.count(data, end) == len(data) - len(bare) for end in (b"\n", b"\r\n")):
        return bare, "CRLF"
    unified = data.replace(b"\r\n", b"\n")
    if b"\r" not in unified:
        return unified, "mixed CRLF and LF"
    if b"\n" not in unified[:-1]:  # an editor may have added one LF at the very end
        return unified.replace(b"\r", b"\n"), "CR"
    lines = [line.strip(b"\r") for line in unified.split(b"\n")]
    if sum(line.count(b"\r") for line in lines) > len(lines):
        return unified.replace(b"\r", b"\n"), "mixed CR and LF"
    endings = "CRLF" if len(unified) < len(data) else "LF"
    return b"\n".join(lines).replace(b"\r", b" "), f"{endings} with stray CRs"


def dropped_lines(book: Decoded, labels: tuple[Label, ...], kept: Ranges) -> list[Dropped]:
    """List the lines that are not kept. Those that no label covers are of the kind "other"."""
    gaps = without([(1, book.line_count)], kept)
    unlabelled = without(gaps, tuple(label[:2] for label in labels))
    dropped: list[Dropped] = []
    for first, last, kind in sorted([*labels, *((*gap, "other") for gap in unlabelled)]):
        for start, end in without([(max(first, 1), min(last, book.line_count))], kept):
            text = _credit(book.take(((start, end),))) if kind == "credit" else None
            dropped += (Dropped(*at, kind, text) for at in book.ranges_in_file(((start, end),)))
    return dropped


def _credit(text: str) -> str:
    shortened = (line.lstrip("\ufeff").strip()[:_CREDIT_LINE_CHARS] for line in text.split("\n"))
    return " ".join(" ".join(line.split()) for line in shortened).strip()


def rule(between: str, dropped: list[Dropped]) -> str:
    """Return the sentence in which a record says how its book was stripped."""
    kinds = [lines.kind for lines in dropped]
    if kinds[:1] == ["header"]:
        del kinds[0]
    if kinds[-1:] == ["licence"] and between.endswith("END marker"):
        del kinds[-1]
    exceptions = f", except: {', '.join(sorted(set(kinds)))}" if kinds else ""
    return f"Keep the lines strictly between {between}, each ending in LF{exceptions}."


def section_starts(sections: Mapping[str, int], kept: Ranges) -> dict[str, int]:
    """Return each section's first line in the body: the first kept line at or below its start."""
    names: dict[int, str] = {}
    size = sum(last - first + 1 for first, last in kept)
    for name, line in sections.items():
        at = sum(min(line, last + 1) - first for first, last in kept if first < line)
        if at == size or at in names:
            raise GutenbpeError(f"section {names.get(at, name)} would hold none of the kept lines")
        names[at] = name
    return {name: at + 1 for at, name in names.items()}


def with_checks(book: Decoded, guess: Guess) -> Guess:
    """Return the guess as it is stored when its body is pinned: with an anchor and both checks."""
    digest = book.sha256(guess.lines("keep"))
    # Where the credits can't be told apart, this hash has to do the work of the pin.
    digest = digest if guess.credits is None else digest[:8]
    runs = (run for lines in (guess.kept, guess.lines("keep")) for run in _blank_edges(book, lines))
    edges = tuple(dict.fromkeys(run for run in runs if run.strip("\n")))
    anchor = _anchor(book, guess.kept)
    return replace(guess, anchor=anchor, edges=edges, stamp=stamp_of(guess), digest=digest)


def _anchor(book: Decoded, kept: Ranges) -> tuple[int, str] | None:
    """Return the first kept line that begins as no other line of the file does."""
    counts: Counter[str] = Counter()
    for tried, number in enumerate(n for first, last in kept for n in range(first, last + 1)):
        if tried == _MOST_ANCHOR_SEARCHES:
            counts.update(map(_beginning, book.lines))
        text = _beginning(book.lines[number - 1])
        if text and (counts[text] or len(_lines_beginning(book, text))) == 1:
            return number, text
    return None


def _lines_beginning(book: Decoded, text: str) -> list[int]:
    return [n for n in book.lines_with(text.encode()) if _beginning(book.lines[n - 1]) == text]


def _blank_edges(book: Decoded, lines: Ranges) -> Iterator[str]:
    """Yield the blank lines with which these lines begin, and then those with which they end."""
    downwards = (n for first, last in lines for n in range(first, last + 1))
    upwards = (n for first, last in reversed(lines) for n in range(last, first - 1, -1))
    for inwards in (downwards, upwards):
        blank = takewhile(lambda number: not book.lines[number - 1].strip(), inwards)
        yield "".join(f"{book.lines[number - 1]}\n" for number in sorted(blank))


def _beginning(line: str) -> str:
    return line[:_ANCHOR_CHARS].strip()


def placements(book: Decoded, guess: Guess) -> Iterator[Guess]:
    """Yield the guess, moved to each place where the body may now stand, likeliest first.

    A guess that has no anchor can only try every place nearby.
    """
    shifts = anchor_shifts(book, guess) or [0]
    if not guess.anchor and not guess.is_corrected:
        shifts = sorted(range(-_SHIFTS_WITHOUT_ANCHOR, _SHIFTS_WITHOUT_ANCHOR), key=abs)
    for shift in shifts:
        if guess.kept[0][0] + shift >= 1 and guess.kept[-1][1] + shift <= book.line_count:
            yield shifted(guess, shift, book)


def anchor_shifts(book: Decoded, guess: Guess) -> list[int]:
    """Return how far the anchor has moved, for each line that may be it."""
    if not guess.anchor:
        return []
    number, text = guess.anchor
    if 0 < number <= book.line_count and _beginning(book.take(((number, number),))) == text:
        return [0]
    return [at - number for at in _lines_beginning(book, text)[:10]]


def shifted(guess: Guess, shift: int, book: Decoded) -> Guess:
    """Move a guess's lines. The header and the licence take up what the file gained or lost."""
    size = book.line_count

    def ranges(old: Ranges) -> Ranges:
        inside = ((max(first + shift, 1), min(last + shift, size)) for first, last in old)
        return tuple((first, last) for first, last in inside if first <= last)

    def starts(old: Mapping[str, int] | None) -> dict[str, int] | None:
        return None if old is None else {name: line + shift for name, line in old.items()}

    labels = [Label(first + shift, last + shift, kind) for first, last, kind in guess.dropped]
    if labels and labels[0].kind == "header":
        labels[0] = labels[0]._replace(first=1)
    if labels and labels[-1].kind == "licence" and guess.dropped[-1].first > guess.kept[-1][1]:
        labels[-1] = labels[-1]._replace(last=size)
    moved = replace(
        guess,
        encoding=book.encoding,
        kept=ranges(guess.kept),
        credits=guess.credits and ranges(guess.credits),
        dropped=tuple(labels),
        sections=starts(guess.sections),
        sections_with_credits=starts(guess.sections_with_credits),
        anchor=guess.anchor and (guess.anchor[0] + shift, guess.anchor[1]),
    )
    return moved if guess.is_corrected else replace(moved, stamp=stamp_of(moved))


def body_sha256(book: Decoded, guess: Guess, pin: str) -> tuple[str, str]:
    """Return the hash of the kept lines, and what it should be."""
    return book.sha256(guess.kept), guess.digest if guess.credits is None else pin


def find_body(book: Decoded, guess: Guess, pin: str) -> Guess | None:
    """Return the placement that gives the pinned body, if there is one."""
    for placed in placements(book, guess):
        found, expected = body_sha256(book, placed, pin)
        if found == expected:
            return placed
    return None
