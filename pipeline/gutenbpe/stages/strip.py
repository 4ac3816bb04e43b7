"""The strip stage: each download becomes a body that matches its pin, and a record of how."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict
from functools import partial
from typing import Any, NamedTuple

from gutenbpe.common.errors import GutenbpeError, warn
from gutenbpe.common.files import json_bytes, sha256_bytes, sha256_file
from gutenbpe.common.parallel import ordered_map
from gutenbpe.common.pools import FileSpan
from gutenbpe.common.terminal import progress
from gutenbpe.gutenberg import replay
from gutenbpe.gutenberg.guess import Decoded, Guess, Ranges, nth_line, without
from gutenbpe.gutenberg.guessing import fit, missing_entry, with_sections
from gutenbpe.gutenberg.mirrors import landing_page, source_url
from gutenbpe.gutenberg.record import RECORD_VERSION, header_facts, replay_facts
from gutenbpe.gutenberg.rights import Rights, name_copyrighted, rights_of
from gutenbpe.workspace.guesses import read_guesses
from gutenbpe.workspace.hashes import note_hashes, stamp_of
from gutenbpe.workspace.params import SAMPLE_EBOOK, Book, Params, StripParams
from gutenbpe.workspace.paths import Workspace, hold_open, keep_only
from gutenbpe.workspace.pins import all_books
from gutenbpe.workspace.results import Results, results_of

_BYTES_AS_ONE = 8
"""Replaying is quick, so a task takes this many times the usual bytes."""


class Cleaned(NamedTuple):
    body: bytes
    record: dict[str, Any]
    body_mismatch: str | None
    """Pins are of the body without credits, so that `strip.credits` needs no new ones."""


class _Job(NamedTuple):
    book: Book
    raw: FileSpan
    guess: Guess | None
    credits: str


class _Outcome(NamedTuple):
    """What is remembered of a book. Its body and record are known by their hashes."""

    source_sha256: str
    body_sha256: str
    record_sha256: str
    body_mismatch: str | None
    copyright: dict[str, Any] | None


def run(ws: Workspace, params: Params) -> None:
    books, guesses = all_books(ws, params), read_guesses(ws)
    keep_only(ws.clean_dir, (ws.clean(book.ebook) for book in books))
    keep_only(ws.records_dir, (ws.record(book.ebook) for book in books))
    jobs = [
        _Job(book, FileSpan.of(ws.raw(book.ebook)), guesses.get(book.ebook), params.strip.credits)
        for book in books
    ]
    raw_stamps = {book.ebook: stamp_of(ws.raw(book.ebook)) for book in books}
    failures, copyrighted, hashes = [], {}, {}
    refuses = params.strip.copyrighted == "refuse"
    with results_of(ws, "strip") as results, progress("strip", len(books), " books") as advance:
        for (book, _, guess, _), outcome in zip(jobs, _outcomes(jobs, results), strict=True):
            advance(1)
            try:
                if isinstance(outcome, GutenbpeError):
                    raise outcome
                _check_pins(book, outcome, params.strip, guess)
            except GutenbpeError as error:
                failures.append(f"ebook {book.ebook}: {error}")
                continue
            if outcome.copyright:
                copyrighted[book.ebook] = Rights(**outcome.copyright)
            if outcome.copyright and refuses:
                ws.clean(book.ebook).unlink(missing_ok=True)
                ws.record(book.ebook).unlink(missing_ok=True)
            else:
                results.files.link(outcome.body_sha256, ws.clean(book.ebook))
                results.files.link(outcome.record_sha256, ws.record(book.ebook))
                hashes[raw_stamps[book.ebook]] = outcome.source_sha256
                hashes[stamp_of(ws.clean(book.ebook))] = outcome.body_sha256
    note_hashes(ws, "strip", hashes)
    if copyrighted and refuses:
        failures.append(
            f"{name_copyrighted(copyrighted)}, and strip.copyrighted is refuse; remove such books "
            "from the pins, or read their terms and set it to warn"
        )
    elif copyrighted:
        warn(f"{name_copyrighted(copyrighted)}; read the terms before you share what you build")
    if failures:
        raise GutenbpeError("\n".join(failures))
    for folder in [ws.files_dir] if books else [ws.files_dir, ws.clean_dir, ws.records_dir]:
        hold_open(folder)


def _outcomes(jobs: list[_Job], results: Results) -> Iterator[_Outcome | GutenbpeError]:
    """Strip the books that have no earlier outcome, and put their files among the results."""
    earlier = list(ordered_map(partial(_recall, results), jobs, size=_size))
    new = [job for job, outcome in zip(jobs, earlier, strict=True) if outcome is None]
    stripped = ordered_map(_strip, new, size=_size, holds_gil=True, may_use_cluster=True)
    with closing(stripped):
        for job, outcome in zip(jobs, earlier, strict=True):
            yield outcome or _keep(results, job, next(stripped))


def _size(job: _Job) -> int:
    return len(job.raw) // _BYTES_AS_ONE


def _key(job: _Job) -> str:
    return Results.key(job.book, job.guess, job.credits)


def _recall(results: Results, job: _Job) -> _Outcome | None:
    """The last run's outcome, if it had the same download and its files are still whole."""
    if (remembered := results.recall(_key(job))) is None:
        return None
    outcome = _Outcome(*remembered)
    is_whole = results.files.has(outcome.body_sha256) and results.files.has(outcome.record_sha256)
    return outcome if is_whole and sha256_file(job.raw.path) == outcome.source_sha256 else None


def _strip(job: _Job) -> tuple[_Outcome, bytes, bytes] | GutenbpeError:
    """On any worker. An error is a result too, so that one run names every faulty book."""
    raw = job.raw.read()
    try:
        body, record, mismatch = clean(job.book, raw, job.credits, job.guess)
    except GutenbpeError as error:
        return error
    spelled = json_bytes(record)
    hashes = record["source_sha256"], record["output_sha256"], sha256_bytes(spelled)
    rights = record["rights"] if record["copyrighted"] else None
    return _Outcome(*hashes, mismatch, rights), body, spelled


def _keep(
    results: Results, job: _Job, stripped: tuple[_Outcome, bytes, bytes] | GutenbpeError
) -> _Outcome | GutenbpeError:
    if isinstance(stripped, GutenbpeError):
        return stripped
    outcome, body, record = stripped
    results.files.put(body, outcome.body_sha256)
    results.files.put(record, outcome.record_sha256)
    results.remember(_key(job), outcome)
    return outcome


def clean(book: Book, raw: bytes, credits: str, guess: Guess | None = None) -> Cleaned:
    """Strip a download as its guess says, whether or not it matches the book's pins."""
    if guess and guess.credits is None and credits == "drop":
        guess = None  # it doesn't say which of its lines are the credits
    decoded, guess = fit(raw, guess, book.body_sha256)
    if guess.sections is None:
        guess = with_sections(decoded, guess)
    kept = guess.lines(credits)
    body = decoded.take_bytes(kept)
    dropped = replay.dropped_lines(decoded, guess.dropped, kept)
    named = [guess.header_credit, *(lines.text for lines in dropped)]
    source_sha256 = sha256_bytes(raw)
    rights = rights_of(decoded, guess)
    is_sample = book.ebook == SAMPLE_EBOOK
    record = {
        "version": RECORD_VERSION,
        "title": book.title or guess.title,
        "author": book.author or guess.author,
        "language": book.language or guess.language,
        "header": header_facts(decoded, guess),
        "gutenberg_ebook": book.ebook,
        "source_url": None if is_sample else source_url(book.path),
        "landing_page": None if is_sample else landing_page(book.ebook),
        "retrieved": book.retrieved,
        "license": _license(is_sample, rights),
        "copyrighted": rights.is_copyrighted,
        "rights": asdict(rights),
        "source_bytes": len(raw),
        "source_sha256": source_sha256,
        "pinned_source_sha256": book.source_sha256,
        "encoding": decoded.encoding,
        "line_endings": decoded.line_endings,
        "stripping_rule": replay.rule(guess.between, dropped),
        "kept": decoded.ranges_in_file(kept),
        **_blank_lines(decoded, kept),
        "dropped": [asdict(lines) for lines in dropped],
        "credit": "\n".join(filter(None, named)) or None,
        "output_bytes": len(body),
        "output_chars": len(body.decode()),
        "output_sha256": decoded.sha256(kept),
        "pinned_body_sha256": book.body_sha256,
        "sections": {
            name: decoded.line_in_file(line)
            for name, line in recorded_sections(guess, credits).items()
        },
        "replay": replay_facts(guess, decoded.added),
    }
    found, pinned = replay.body_sha256(decoded, guess, book.body_sha256)
    mismatch = f"the body has SHA-256 {found}, but body_sha256 is {pinned}"
    return Cleaned(body, record, None if found == pinned else mismatch)


def _blank_lines(book: Decoded, kept: Ranges) -> dict[str, dict[str, str]]:
    """The record's key for the blank lines of the body that its download lacks, if any."""
    real = without(kept, book.added)
    before = book.take(without(kept, ((real[0][0], book.line_count),)))
    after = book.take(without(kept, ((1, real[-1][1]),)))
    return {"blank_lines": {"before": before, "after": after}} if before or after else {}


def recorded_sections(guess: Guess, credits: str) -> dict[str, int]:
    """The line of the download on which each section's text begins."""
    key = "sections_with_credits" if credits == "keep" else "sections"
    key = key if getattr(guess, key) else "sections"
    kept = guess.lines(credits)
    try:
        starts = replay.section_starts(getattr(guess, key), kept)
    except GutenbpeError as error:
        raise GutenbpeError(f"`{key}` in guesses.yaml: {error}; move or remove it") from None
    return {name: nth_line(kept, line) for name, line in starts.items()}


def source_mismatch(book: Book, found: str) -> str | None:
    if found == book.source_sha256:
        return None
    return f"the download has SHA-256 {found}, but source_sha256 is {book.source_sha256}"


def _check_pins(book: Book, outcome: _Outcome, strip: StripParams, guess: Guess | None) -> None:
    accept = f"`gutenbpe add --update {book.ebook}`"
    if mismatch := outcome.body_mismatch:
        if guess and guess.is_corrected:
            raise GutenbpeError(
                "its entry in guesses.yaml has been corrected, and gives another body than the "
                f"pinned one; to pin that, run `gutenbpe add --accept {book.ebook}`"
            )
        if guess is None and not source_mismatch(book, outcome.source_sha256):
            raise GutenbpeError(
                f"the download is the pinned file, but {mismatch}: {missing_entry(book.ebook)}; "
                f"to accept today's body, run {accept}"
            )
        raise GutenbpeError(f"{mismatch}; to accept the changed text, run {accept}")
    if mismatch := source_mismatch(book, outcome.source_sha256):
        if strip.on_source_drift == "refuse":
            raise GutenbpeError(
                f"{mismatch}. The body is unchanged; to accept the file, run {accept}, "
                "or set strip.on_source_drift to warn"
            )
        warn(f"ebook {book.ebook}: {mismatch}. The body is unchanged, and both hashes are recorded")


def _license(is_sample: bool, rights: Rights) -> str:
    if is_sample:
        return "A sample written for gutenbpe, on the same terms; not a Project Gutenberg book."
    return rights.sentence
