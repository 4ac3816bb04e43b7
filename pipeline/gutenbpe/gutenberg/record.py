"""A guess as a book's record holds it, which is also how the provenance holds it."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import count
from operator import itemgetter
from typing import Any

from gutenbpe.common.errors import GutenbpeError
from gutenbpe.corpus.splits import Entry
from gutenbpe.gutenberg.boilerplate import parse_header
from gutenbpe.gutenberg.guess import (
    Decoded,
    Guess,
    Label,
    Ranges,
    line_numbers,
    merged,
    parse_credits,
    parse_edges,
    parse_numbered,
    parse_ranges,
    spell_anchor,
    spell_edges,
    spell_ranges,
    stamp_of,
    without,
)
from gutenbpe.gutenberg.replay import section_starts, with_added

RECORD_VERSION = 2

_CREDITS_OF_VERSION_1 = ("credit", "note", "closing line", "second header")


def replay_facts(guess: Guess, added: Ranges) -> dict[str, str]:
    """What a record's other keys don't say of its guess. Its numbers count the `added` lines."""
    facts = {
        "credits": spell_ranges(guess.credits),
        "anchor": spell_anchor(guess.anchor),
        "check": guess.digest,
    }
    rare = {
        "edges": spell_edges(guess.edges),
        "added": spell_ranges(added),
        "catalog_rights": guess.catalog_rights or "",
    }
    return facts | {key: value for key, value in rare.items() if value}


def header_facts(book: Decoded, guess: Guess) -> dict[str, Any]:
    """What the download itself says above its body, whatever a pin or a guess may."""
    header = parse_header(book.take(((1, guess.kept[0][0] - 1),)))
    return {key: getattr(header, key) for key in ("title", "author", "language", "ebook")}


def blank_lines_added(record: Mapping[str, Any]) -> tuple[int, int]:
    """How many lines the body has before the download's kept lines, and how many after."""
    added = record.get("blank_lines", {})
    return added.get("before", "").count("\n"), added.get("after", "").count("\n")


def line_in_download(record: Mapping[str, Any], line: int) -> int | None:
    """For a line of the body. A blank one that the download lacks counts as the nearest kept."""
    numbers = line_numbers(record.get("kept") or ())
    before, after = blank_lines_added(record)
    if not numbers or line > before + len(numbers) + after:
        return None
    return numbers[min(max(line - before, 1), len(numbers)) - 1]


def recorded_starts(record: Mapping[str, Any], body_bytes: int) -> dict[str, int]:
    """Each section's first line in the body. Empty for version 1, or a record of another body."""
    if record.get("output_bytes") != body_bytes:
        return {}
    kept, sections = _kept_and_sections(record)
    return section_starts(sections, kept)


def _added(record: Mapping[str, Any]) -> Ranges:
    return parse_ranges(record.get("replay", {}).get("added", ""))


def _kept_and_sections(record: Mapping[str, Any]) -> tuple[Ranges, dict[str, int]]:
    """Counted as in the record's guess: with the blank lines that the download lacked."""
    added, (before, after) = _added(record), blank_lines_added(record)
    kept = merged((with_added(a, added), with_added(b, added)) for a, b in record["kept"])
    first, last = kept[0][0], kept[-1][1]
    kept = merged([(first - before, first), *kept, (last, last + after)])
    starts = sorted(record.get("sections", {}).items(), key=itemgetter(1))
    return kept, {name: with_added(line, added) for name, line in starts}


def guess_from_record(
    record: Mapping[str, Any], index: Iterable[Entry] = (), body: bytes | None = None
) -> Guess:
    """The guess that gives this record, or this entry of a provenance's `books`, again.

    Version 1 holds no sections. For a book that was cut at `auto` headings, they are taken from
    its entries in the splits' indexes; `body` shows where any that no split named began.
    """
    try:
        return _guess(record, index, body)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        ebook = record.get("gutenberg_ebook")
        raise GutenbpeError(f"the record of ebook {ebook} is damaged: {error!r}") from None


def _guess(record: Mapping[str, Any], index: Iterable[Entry], body: bytes | None) -> Guess:
    (kept, starts), added = _kept_and_sections(record), _added(record)
    dropped = [
        Label(
            with_added(cut["first_line"], added), with_added(cut["last_line"], added), cut["kind"]
        )
        for cut in record["dropped"]
    ]
    facts = record.get("replay", {})
    credits: Ranges | None
    sections: dict[str, int] | None
    if "replay" in record:
        sections = starts
        credits, digest = parse_credits(facts["credits"]), facts["check"]
        anchor = parse_numbered(facts["anchor"]) if facts["anchor"] else None
    else:
        anchor, sections = None, _sections_from_index(index, body, kept)
        credits = merged(cut[:2] for cut in dropped if cut.kind in _CREDITS_OF_VERSION_1)
        digest = ""
        if record["output_sha256"] != record["pinned_body_sha256"]:  # the credits were kept
            credits, digest = None, record["output_sha256"]
    named_in_body = "\n".join(filter(None, (cut["text"] for cut in record["dropped"])))
    between = re.search(r"between (.+?), each", record["stripping_rule"])
    guess = Guess(
        encoding=record["encoding"],
        kept=without(kept, credits or ()),
        credits=credits,
        dropped=tuple(dropped),
        between=between[1] if between else Guess.between,
        sections=sections,
        title=record["title"],
        author=record["author"],
        language=record["language"],
        copyrighted=_word_on_copyright(record),
        catalog_rights=facts.get("catalog_rights"),
        header_credit=(record["credit"] or "").removesuffix(named_in_body).strip() or None,
        anchor=anchor,
        edges=parse_edges(facts.get("edges", "")),
        digest=digest,
    )
    if not guess.kept:
        raise ValueError("it keeps no line")
    return replace(guess, stamp=stamp_of(guess))


def _word_on_copyright(record: Mapping[str, Any]) -> bool | None:
    """That no notice was found then is no word against one that is found now."""
    was_overruled = record.get("rights", {}).get("source") == "guesses.yaml"
    return record["copyrighted"] or (False if was_overruled else None)


def _sections_from_index(
    index: Iterable[Entry], body: bytes | None, kept: Ranges
) -> dict[str, int] | None:
    starts = {entry.line: entry for entry in index}
    names = {line: entry.name for line, entry in starts.items()}
    if body is not None:
        sizes = [len(line) + 1 for line in body.split(b"\n")[:-1]]
        spare_names = (f"unnamed {number}" for number in count(1))
        for line, entry in sorted(starts.items()):
            end, left = line, entry.bytes
            while left > 0:
                end, left = end + 1, left - sizes[end - 1]
            if end <= len(sizes) and end not in starts:
                names[end] = next(spare_names)
    numbers = line_numbers(kept)
    return {names[line]: numbers[line - 1] for line in sorted(names)} or None
