"""Making a book's guess, and fitting a stored one to a download that may have drifted."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from gutenbpe.common.errors import GutenbpeError
from gutenbpe.common.files import sha256_bytes
from gutenbpe.gutenberg.boilerplate import parse_header
from gutenbpe.gutenberg.guess import (
    Decoded,
    Guess,
    Label,
    Ranges,
    line_numbers,
    merged,
    nth_line,
    stamp_of,
    without,
)
from gutenbpe.gutenberg.replay import (
    anchor_shifts,
    decode,
    find_body,
    placements,
    sealed,
    section_starts,
    shifted,
    with_added,
)
from gutenbpe.gutenberg.rights import Rights, find_rights
from gutenbpe.gutenberg.strip import decode_book, strip_text

# Putting back the blank lines that a pinned body had at its edges.
#
# Project Gutenberg regenerates files with more or fewer of them. The pinned ones are inserted into
# the decoded text, so the body keeps its bytes. Only a hash decides that they are right.

_LINES_BELOW_FRONT = 200  # Where a contents list ends may show only below the first heading.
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
    """The text and placement in which the guess's `lines` have a hash that begins as `sha256`."""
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
    """For a guess made on this very file, when only its hash is known of the pinned body.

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
        """What bordered on the body still does."""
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
    """How far the guess's lines may have moved, each with the line on which their text starts."""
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
    """What `count` blank lines may have held. `known` are runs that the entry spells out."""
    runs = ["\n" * count, *(run for run in known if run.count("\n") == count)]
    if indented and count:
        runs += ["\n" * (count - 1) + " " * indent + "\n" for indent in _INDENTS]
    return runs


def _between(ranges: Iterable[tuple[int, int]], first: int, last: int) -> Ranges:
    """The ranges, cut or stretched to begin and end at these lines."""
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
    """The text is hashed once for each beginning, and every ending carries on from there."""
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
    """The text with the blank lines that it lacks, and the line on which the body now starts."""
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


# Making a book's guess, and fitting a stored one to a download that may have drifted.


class Findings(NamedTuple):
    """All that `add` must know of a download, so that only one process has to read its text."""

    guess: Guess
    rights: Rights
    ebook: int | None
    """The number that the header gives."""
    source_sha256: str
    body_sha256: str


def examine(raw: bytes, encoding: str | None = None) -> Findings:
    """Guess at a download, read its rights, and hash it."""
    book = decode_book(raw, encoding)
    guess = _guess(book)
    header = parse_header(book.take(tuple(label[:2] for label in guess.dropped[:1])))
    rights = find_rights(book, guess.kept)
    return Findings(guess, rights, header.ebook, sha256_bytes(raw), book.sha256(guess.kept))


def guess_book(raw: bytes, encoding: str | None = None) -> Guess:
    """Apply this release's rules: for the body, the sections and, if not given, the encoding."""
    return _guess(decode_book(raw, encoding))


def _guess(book: Decoded) -> Guess:
    stripped = strip_text(book)
    header, kept = stripped.header, tuple(stripped.kept)
    guess = Guess(
        encoding=stripped.encoding,
        kept=kept,
        credits=without(stripped.kept_with_credits, kept),
        dropped=tuple(Label(cut.first_line, cut.last_line, cut.kind) for cut in stripped.dropped),
        between=stripped.between,
        title=header.title,
        author=header.author,
        language=header.language,
        header_credit=header.credits,
    )
    return sealed(book, with_sections(book, guess))


def with_sections(book: Decoded, guess: Guess) -> Guess:
    """Return the guess with its sections guessed, for both values of `strip.credits`.

    The credits hold no heading, so they can move only the start of the first section.
    """
    from gutenbpe.gutenberg.sections.choose import find_outline  # Replaying does not need it.

    outline = find_outline(book.take_lines(guess.kept))
    headings = [nth_line(guess.kept, heading.line + 1) for heading in outline.headings]
    first = first_with_credits = nth_line(guess.kept, outline.first_line + 1)
    if guess.credits:
        whole = guess.lines("keep")
        first_with_credits = whole[0][0]
        if headings:
            front = without(whole, ((headings[0] + _LINES_BELOW_FRONT, book.line_count),))
            heading = line_numbers(front).index(headings[0])
            line = outline.first_line_in(book.take_lines(front), heading)
            first_with_credits = nth_line(whole, line + 1)
    sections, with_credits = (
        dict(zip(outline.names, [start, *headings[1:]], strict=True))
        for start in (first, first_with_credits)
    )
    # Mostly they differ only in that the first section takes in the credits, so one list serves.
    with suppress(GutenbpeError):
        if section_starts(sections, guess.kept) == section_starts(with_credits, guess.kept):
            return replace(guess, sections=with_credits, sections_with_credits=None)
    return replace(guess, sections=sections, sections_with_credits=with_credits)


def fit(raw: bytes, guess: Guess | None, pin: str) -> tuple[Decoded, Guess]:
    """A download's text, and the guess in that text's line numbers.

    The body has the hash `pin` if that can be had, which the caller must check. The rules are
    asked only where there is no guess, or the file has changed by more than the guess can follow.
    """
    if guess is None:
        guess = guess_book(raw)
        book = decode(raw, guess.encoding)
        if book.sha256(guess.kept) != pin and (restored := restore_by_pin(book, guess, pin)):
            book, guess = restored[0], sealed(restored[0], with_sections(*restored))
        return book, guess
    if guess.is_corrected:
        return fit_correction(raw, guess, pin)
    book, placed = _find_in_any_encoding(raw, guess, pin)
    if placed and _credits_are_in_place(book, placed, guess):
        return book, placed
    try:
        fresh = guess_book(raw)
    except GutenbpeError:
        if not placed:
            raise
    else:
        plain = decode(raw, fresh.encoding)
        if plain.sha256(fresh.kept) == pin and guess.credits is not None:
            if not placed and _was_made_on(raw, guess):
                raise GutenbpeError(
                    "its entry in guesses.yaml gives another body than the pinned one; restore "
                    "both from one commit, or run `gutenbpe add --accept` with the book's number"
                )
            sections = _carried(guess, fresh.kept) or fresh.sections
            return plain, replace(_with_facts_of(guess, fresh), sections=sections)
    return book, _without_credits(book, placed) if placed else fresh


def fit_correction(raw: bytes, guess: Guess, pin: str) -> tuple[Decoded, Guess]:
    """Like `fit`, but a person's word is never overruled by the rules."""
    try:
        book = decode(raw, guess.encoding)
    except GutenbpeError as error:
        raise GutenbpeError(f"`encoding` in guesses.yaml does not fit: {error}") from None
    if placed := find_body(book, guess, pin) or next(placements(book, guess), None):
        return book, placed
    raise GutenbpeError(
        f"`kept` in guesses.yaml does not fit the download, which has {book.line_count} lines"
    )


def _find_in_any_encoding(raw: bytes, guess: Guess, pin: str) -> tuple[Decoded, Guess | None]:
    with suppress(GutenbpeError):
        book, placed = _find(decode(raw, guess.encoding), guess, pin)
        if placed:
            return book, placed
    book = decode_book(raw)
    return _find(book, guess, pin) if book.encoding != guess.encoding else (book, None)


def _find(book: Decoded, guess: Guess, pin: str) -> tuple[Decoded, Guess | None]:
    """The pinned body, with its credits if they are there, whatever blank lines it has lost."""
    placed = find_body(book, guess, pin)
    if placed and _credits_are_in_place(book, placed, guess):
        return book, placed
    if guess.credits and guess.digest:
        restored = restore_by_entry(book, guess, guess.lines("keep"), guess.digest)
        if restored and restored[0].sha256(restored[1].kept) == pin:
            return restored
    if placed:
        return book, placed
    expected = guess.digest if guess.credits is None else pin
    return restore_by_entry(book, guess, guess.kept, expected) or (book, None)


def _with_facts_of(old: Guess, fresh: Guess) -> Guess:
    """What was known of the book still holds, though its file may have lost its header."""
    keys = ("title", "author", "language", "header_credit", "catalog_rights")
    facts = {key: getattr(fresh, key) or getattr(old, key) for key in keys}
    return replace(fresh, copyrighted=old.copyrighted, **facts)


def _was_made_on(raw: bytes, guess: Guess) -> bool:
    """Whether the entry's lines hold what they did. If so, it is the pin that has moved."""
    with suppress(GutenbpeError):
        found = decode(raw, guess.encoding).sha256(guess.lines("keep"))
        return bool(guess.digest) and found.startswith(guess.digest)
    return False


def _credits_are_in_place(book: Decoded, placed: Guess, guess: Guess) -> bool:
    if not guess.credits:
        return True
    if guess.digest:
        return book.sha256(placed.lines("keep")).startswith(guess.digest)
    return placed.dropped == guess.dropped


def _carried(guess: Guess, kept: Ranges) -> Mapping[str, int]:
    """The guess's sections, for the same body on other lines."""
    numbers = line_numbers(kept)
    starts = section_starts(guess.sections or {}, guess.kept)
    return {name: numbers[line - 1] for name, line in starts.items() if line <= len(numbers)}


def _without_credits(book: Decoded, placed: Guess) -> Guess:
    """All that is known of a file whose body was found, but not the credits around it."""
    first, last = placed.kept[0][0], placed.kept[-1][1]
    inner = [label for label in placed.dropped if first < label.first < last]
    labels = (Label(1, first - 1, "header"), *inner, Label(last + 1, book.line_count, "licence"))
    bare = replace(placed, credits=(), dropped=labels, sections_with_credits=None, digest="")
    return replace(bare, stamp=stamp_of(bare))


def missing_entry(ebook: int) -> str:
    """Say why a book that has no entry may miss its pin, and what to do."""
    return (
        "it has no entry in guesses.yaml, and this release's rules, which may strip it otherwise "
        f"than those that pinned it, do not find the pinned body. Run `gutenbpe add {ebook}`, "
        "which looks for its lines, best with that build's reports/provenance.json in place"
    )
