"""A book's record: what its download is, and which of its lines make the body.

The strip stage writes one for each book, and the provenance repeats it. A record holds the whole
guess that made it, so a rebuild needs no guesses.yaml. `Record` is the base of all stored types.
"""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from operator import itemgetter
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    StrictBool,
    StrictInt,
    ValidationError,
)

from gutenbpe.common.errors import GutenbpeError, check_version
from gutenbpe.common.files import json_bytes, read_json
from gutenbpe.gutenberg.boilerplate import parse_header
from gutenbpe.gutenberg.catalog import language_code
from gutenbpe.gutenberg.guess import (
    Decoded,
    Guess,
    Label,
    Ranges,
    format_anchor,
    format_edges,
    format_ranges,
    line_numbers,
    merged,
    parse_credits,
    parse_edges,
    parse_numbered,
    parse_ranges,
    stamp_of,
    without,
)
from gutenbpe.gutenberg.replay import MAX_BOOK_LINES, Dropped, section_starts, with_added
from gutenbpe.gutenberg.rights import Rights
from gutenbpe.migrate import MALFORMED, convert_book_record

RECORD_VERSION = 3
_LONGEST_QUOTE = 200

T = TypeVar("T")
Omitted = Annotated[T, Field(exclude_if=lambda value: not value)]
"""The type of a key that the file leaves out while it is empty."""
Sha256 = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
Size = Annotated[StrictInt, Field(ge=0)]
Line = Annotated[StrictInt, Field(ge=1, le=MAX_BOOK_LINES + 1)]
"""A line of a download, counted from 1."""


class Record(BaseModel):
    """A stored JSON object. Its fields' docstrings are the descriptions in its JSON Schema."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", use_attribute_docstrings=True, defer_build=True
    )

    def as_json(self) -> dict[str, Any]:
        """Return plain JSON values, with the keys in the order of the file."""
        return self.model_dump(mode="json")


@contextmanager
def parsing(origin: str) -> Iterator[None]:
    """Turn a fault in a stored document into a short error that names the file and the key."""
    try:
        yield
    except ValidationError as errors:
        error = errors.errors(include_url=False)[0]
        if isinstance(cause := error.get("ctx", {}).get("error"), GutenbpeError):
            raise cause from None
        key = "".join(f"[{at}]" if isinstance(at, int) else f".{at}" for at in error["loc"])
        reason = error["msg"].removeprefix("Value error, ")
        if error["type"] not in ("missing", "extra_forbidden", "value_error"):
            reason += f", not {_shortened(repr(error['input']))}"
        raise GutenbpeError(f"{origin} breaks its schema at ${_shortened(key)}: {reason}") from None
    except GutenbpeError:
        raise
    except MALFORMED as error:
        reason = f"it lacks the key {error}" if isinstance(error, KeyError) else str(error)
        raise GutenbpeError(f"{origin} breaks its schema: {_shortened(reason)}") from None


def _shortened(text: str) -> str:
    half = _LONGEST_QUOTE // 2
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:half]}…{text[-half:]}"


def read_versioned(path: Path, supported: int) -> tuple[dict[str, Any], int]:
    """Read an object that a stage wrote, and return its other keys and its format version."""
    values = read_json(path, trusted=True)
    version: Any = values.pop("version", None) if isinstance(values, dict) else None
    check_version(version, supported, str(path))
    return values, version


class BookHeader(Record):
    """What the download itself says above its body, with null for what it leaves unsaid."""

    title: str | None
    author: str | None
    language: str | None
    ebook: StrictInt | None


class BlankLines(Record):
    """Blank lines of the pinned body that this download lacks, before and after the kept lines."""

    before: str
    after: str


class Replay(Record):
    """The rest of the book's entry in guesses.yaml, written as it is there."""

    credits: str
    between: str
    anchor: str
    check: str
    edges: Omitted[str] = ""
    added: Omitted[str] = ""
    catalog_rights: Omitted[str] = ""


def _check_lines(dropped: Dropped) -> Dropped:
    if not all(1 <= line <= MAX_BOOK_LINES + 1 for line in (dropped.first_line, dropped.last_line)):
        raise ValueError(f"first_line and last_line must be from 1 to {MAX_BOOK_LINES + 1:,}")
    return dropped


class BookRecord(Record):
    """How one download became a body."""

    title: str | None
    """Like author and language, it comes from the book's pin, or else from guesses.yaml."""
    author: str | None
    language: str | None
    header: BookHeader | None
    """It is null if the build did not record it."""
    gutenberg_ebook: Size
    """The sample book has the number 0."""
    source_url: str | None
    """The canonical address, whichever mirror was used. The sample book has none."""
    landing_page: str | None
    retrieved: Annotated[str, Field(pattern="^[0-9]{4}-[0-9]{2}-[0-9]{2}$")]
    """The day on which the book was pinned."""
    license: str
    copyrighted: StrictBool
    """Whether there is ground to say so. False does not mean that it is in the public domain."""
    rights: Rights
    """What is known of the book's status in the USA, and on what ground."""
    source_bytes: Size
    source_sha256: Sha256
    """The hash of the download that was used."""
    pinned_source_sha256: Sha256
    """It differs from source_sha256 where the boilerplate has been rewritten."""
    encoding: str
    """The encoding that the download was decoded with."""
    line_endings: str
    stripping_rule: str
    kept: tuple[tuple[Line, Line], ...]
    """The first and last line of each range of the download that is in the body."""
    blank_lines: Omitted[BlankLines | None] = None
    dropped: tuple[Annotated[Dropped, AfterValidator(_check_lines)], ...]
    """Every other line of the download."""
    credit: str | None
    """Who transcribed the book, in the file's own words."""
    output_bytes: Size
    output_chars: Size
    output_sha256: Sha256
    """The hash of the body, as UTF-8."""
    pinned_body_sha256: Sha256
    """The hash of the body with its credits dropped."""
    sections: Mapping[str, Line] | None
    """The download's line on which each section begins, or null if the build did not record it."""
    replay: Replay

    def to_bytes(self) -> bytes:
        """Return the content of the book's file in data/records."""
        return json_bytes({"version": RECORD_VERSION, **self.as_json()})

    @property
    def rights_status(self) -> str:
        """The book's status in the USA. Either key that calls it copyrighted is believed."""
        return "copyrighted" if self.copyrighted else self.rights.status


def read_record(path: Path) -> BookRecord:
    """Read a book's file in data/records, of any version."""
    values, version = read_versioned(path, RECORD_VERSION)
    with parsing(str(path)):
        return BookRecord.model_validate(convert_book_record(values, version))


def replay_facts(guess: Guess, added: Ranges) -> Replay:
    """Return what a record's other keys don't say of its guess, which counts the `added` lines."""
    return Replay(
        credits=format_ranges(guess.credits),
        between=guess.between,
        anchor=format_anchor(guess.anchor),
        check=guess.digest,
        edges=format_edges(guess.edges),
        added=format_ranges(added),
        catalog_rights=guess.catalog_rights or "",
    )


def header_facts(book: Decoded, guess: Guess) -> BookHeader:
    """Read what the download says above its body, whatever a pin or a guess may say."""
    header = parse_header(book.take(((1, guess.kept[0][0] - 1),)))
    return BookHeader.model_validate(header, from_attributes=True)


def header_differences(
    book: BookRecord, header: BookHeader | None = None
) -> dict[str, tuple[object, object]]:
    """Return what the builder says and what the header says, for each key on which they differ.

    The header is by default the recorded one. Case and punctuation don't count, and nor does what
    either side leaves unsaid.
    """
    if not (header := header or book.header):
        return {}
    pairs = {
        "title": (book.title, header.title),
        "author": (book.author, header.author),
        "language": (book.language, header.language),
        "ebook": (book.gutenberg_ebook, header.ebook),
    }
    return {
        key: (given, own)
        for key, (given, own) in pairs.items()
        if given and own and given != own and _normalized(key, given) != _normalized(key, own)
    }


def describe_header_differences(found: Mapping[str, tuple[object, object]]) -> str:
    return "; ".join(
        f"the {key} is given as {given!r}, but the book's header says {own!r}"
        for key, (given, own) in found.items()
    )


def _normalized(key: str, value: object) -> object:
    if key == "language":
        return language_code(str(value))
    return re.findall(r"\w+", unicodedata.normalize("NFKC", str(value)).casefold())


def line_in_download(record: BookRecord, line: int) -> int | None:
    """Return the download's line for a line of the body, or None if the body has no such line.

    A blank line that the download lacks counts as the nearest kept line.
    """
    numbers = line_numbers(record.kept)
    before, after = _blank_line_counts(record)
    if not numbers or line > before + len(numbers) + after:
        return None
    return numbers[min(max(line - before, 1), len(numbers)) - 1]


def recorded_starts(record: BookRecord, body_bytes: int) -> dict[str, int]:
    """Return each section's first line in the body, or nothing if the record is another body's."""
    if record.output_bytes != body_bytes:
        return {}
    kept, sections = _kept_and_sections(record)
    return section_starts(sections, kept)


def guess_from_record(record: BookRecord) -> Guess:
    """Return the guess that gives this record again."""
    try:
        return _guess(record)
    except (ValueError, LookupError) as error:
        ebook = record.gutenberg_ebook
        raise GutenbpeError(f"the record of ebook {ebook} is damaged: {error!r}") from None


def _guess(record: BookRecord) -> Guess:
    replay, (kept, starts) = record.replay, _kept_and_sections(record)
    added, credits = parse_ranges(replay.added), parse_credits(replay.credits)
    named_in_body = "\n".join(cut.text for cut in record.dropped if cut.text)
    # That no notice was found then does not overrule one that is found now.
    was_overruled = record.rights.source == "guesses.yaml"
    guess = Guess(
        encoding=record.encoding,
        kept=without(kept, credits or ()),
        credits=credits,
        dropped=tuple(
            Label(with_added(cut.first_line, added), with_added(cut.last_line, added), cut.kind)
            for cut in record.dropped
        ),
        between=replay.between,
        sections=None if record.sections is None else starts,
        title=record.title,
        author=record.author,
        language=record.language,
        copyrighted=record.copyrighted or (False if was_overruled else None),
        catalog_rights=replay.catalog_rights or None,
        header_credit=(record.credit or "").removesuffix(named_in_body).strip() or None,
        anchor=parse_numbered(replay.anchor) if replay.anchor else None,
        edges=parse_edges(replay.edges),
        digest=replay.check,
    )
    if not guess.kept:
        raise ValueError("it keeps no line")
    return replace(guess, stamp=stamp_of(guess))


def _blank_line_counts(record: BookRecord) -> tuple[int, int]:
    """Count the lines that the body has before the download's kept lines, and those after them."""
    blank = record.blank_lines
    return (blank.before.count("\n"), blank.after.count("\n")) if blank else (0, 0)


def _kept_and_sections(record: BookRecord) -> tuple[Ranges, dict[str, int]]:
    """Number the lines as the record's guess does: with the blank ones that the download lacks."""
    added, (before, after) = parse_ranges(record.replay.added), _blank_line_counts(record)
    kept = merged((with_added(a, added), with_added(b, added)) for a, b in record.kept)
    first, last = kept[0][0], kept[-1][1]
    kept = merged([(first - before, first), *kept, (last, last + after)])
    starts = sorted((record.sections or {}).items(), key=itemgetter(1))
    return kept, {name: with_added(line, added) for name, line in starts}
