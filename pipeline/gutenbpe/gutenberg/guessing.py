"""Makes a book's guess, and fits a stored one to a download that may have drifted."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from gutenbpe.common.errors import GutenbpeError
from gutenbpe.common.files import sha256_bytes
from gutenbpe.gutenberg.boilerplate import parse_header
from gutenbpe.gutenberg.edges import restore_by_entry, restore_by_pin
from gutenbpe.gutenberg.guess import (
    Decoded,
    Guess,
    Label,
    Ranges,
    line_numbers,
    nth_line,
    stamp_of,
    without,
)
from gutenbpe.gutenberg.replay import decode, find_body, placements, section_starts, with_checks
from gutenbpe.gutenberg.rights import Rights, find_rights
from gutenbpe.gutenberg.strip import decode_book, strip_text

_LINES_BELOW_FRONT = 200  # Where a contents list ends may show only below the first heading.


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
    """Guess a download's body and sections, and its encoding unless that is given."""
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
    return with_checks(book, with_sections(book, guess))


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
    """Return a download's text, and the guess in that text's line numbers.

    The body has the hash `pin` if that can be had, which the caller must check. The rules are
    asked only where there is no guess, or the file has changed by more than the guess can follow.
    """
    if guess is None:
        guess = guess_book(raw)
        book = decode(raw, guess.encoding)
        if book.sha256(guess.kept) != pin and (restored := restore_by_pin(book, guess, pin)):
            book, guess = restored[0], with_checks(restored[0], with_sections(*restored))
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
            sections = _moved_sections(guess, fresh.kept) or fresh.sections
            return plain, replace(_with_facts_of(guess, fresh), sections=sections)
    return book, _without_credits(book, placed) if placed else fresh


def fit_correction(raw: bytes, guess: Guess, pin: str) -> tuple[Decoded, Guess]:
    """Do as `fit` does for a corrected entry, which the rules never overrule."""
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
    """Place the pinned body, with any credits, whatever blank lines it has lost."""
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
    """Keep what was known of the book, since its file may have lost its header."""
    keys = ("title", "author", "language", "header_credit", "catalog_rights")
    facts = {key: getattr(fresh, key) or getattr(old, key) for key in keys}
    return replace(fresh, copyrighted=old.copyrighted, **facts)


def _was_made_on(raw: bytes, guess: Guess) -> bool:
    """Tell whether the entry's lines hold what they did. If so, it is the pin that has moved."""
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


def _moved_sections(guess: Guess, kept: Ranges) -> Mapping[str, int]:
    """Return the guess's sections, for the same body on other lines."""
    numbers = line_numbers(kept)
    starts = section_starts(guess.sections or {}, guess.kept)
    return {name: numbers[line - 1] for name, line in starts.items() if line <= len(numbers)}


def _without_credits(book: Decoded, placed: Guess) -> Guess:
    """Return all that is known of a file whose body was found, but not the credits around it."""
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
