"""guesses.yaml: what `add` guessed about each book, for the stages to replay."""

import re
from collections.abc import Callable, Mapping
from difflib import get_close_matches
from typing import Any

import yaml

from gutenbpe.common.errors import GutenbpeError, check_version
from gutenbpe.common.files import MAX_FILE_BYTES, read_bytes, write_bytes
from gutenbpe.gutenberg.guess import (
    Guess,
    Label,
    format_anchor,
    format_edges,
    format_ranges,
    parse_credits,
    parse_edges,
    parse_numbered,
    parse_ranges,
)
from gutenbpe.gutenberg.replay import DAMAGED_UTF8
from gutenbpe.workspace.paths import Workspace, workspace_lock

GUESSES_VERSION = 1

_HEAD = f"""\
# What `gutenbpe add` guessed about each book. The stages replay it, and you may correct it.
# Line numbers count in the pinned download, data/raw/N.txt. After changing `encoding` or `kept`,
# run `gutenbpe add --accept N` to pin the new body. Leave `anchor` and `check` as they are.
version: {GUESSES_VERSION}
"""
# A book's number at the margin, with the blank lines and comments above it.
_ENTRY_START = re.compile(r"^(?:(?:#.*)?\n)*+([0-9]+):", re.MULTILINE)
_COMMENT = re.compile(r"""^(?:[^#'"\n]*[ \t])?(#.*\n)""", re.MULTILINE)


def read_guesses(ws: Workspace) -> dict[int, Guess]:
    """Return each book's entry, by ebook number. A workspace need not have the file."""
    try:
        return _parse(read_bytes(ws.guesses_file, MAX_FILE_BYTES), ws.guesses_file.name)
    except FileNotFoundError:
        return {}


def save_guesses(ws: Workspace, guesses: Mapping[int, Guess]) -> None:
    """Add or replace these entries. The others stay as they were typed, and no comment is lost."""
    with workspace_lock(ws):
        old = read_guesses(ws)
        changed = {ebook: guess for ebook, guess in guesses.items() if guess != old.get(ebook)}
        exists = ws.guesses_file.exists()
        if changed or not exists:
            typed = ws.guesses_file.read_text("utf-8-sig", "replace") if exists else _HEAD
            head, entries = _cut_into_entries(typed)
            if entries.keys() != old.keys() or not re.search(r"(?m)^version:", head):
                head, entries, changed = _HEAD, {}, old | changed  # laid out in some other way
            write_bytes(ws.guesses_file, guesses_text(changed, head, entries))


def guesses_text(
    guesses: Mapping[int, Guess], head: str = _HEAD, typed: Mapping[int, str] | None = None
) -> bytes:
    """Return the file's bytes. Books are in order, so two people's additions merge in git."""
    entries = dict(typed or {})
    for ebook, guess in guesses.items():
        comments = "".join(_COMMENT.findall(entries.get(ebook, "")))
        entries[ebook] = f"\n{comments}{_format_entry(ebook, guess)}"
    return "".join([head, *(entries[ebook] for ebook in sorted(entries))]).encode()


def _cut_into_entries(text: str) -> tuple[str, dict[int, str]]:
    text = text.removesuffix("\n") + "\n"
    found = list(_ENTRY_START.finditer(text))
    ends = [*(start.start() for start in found), len(text)]
    pairs = zip(found, ends[1:], strict=True)
    return text[: ends[0]], {int(start[1]): text[start.start() : end] for start, end in pairs}


def _format_entry(ebook: int, guess: Guess) -> str:
    def starts(sections: Mapping[str, int] | None) -> str:
        return "".join(f"{line} {name}\n" for name, line in (sections or {}).items())

    values = {
        "title": guess.title,
        "author": guess.author,
        "language": guess.language,
        "copyrighted": guess.copyrighted,
        "catalog_rights": guess.catalog_rights,
        "header_credit": guess.header_credit,
        "encoding": guess.encoding,
        "kept": format_ranges(guess.kept),
        "credits": format_ranges(guess.credits),
        "dropped": ", ".join(f"{first}-{last} {kind}" for first, last, kind in guess.dropped),
        "between": guess.between,
        "sections": starts(guess.sections),
        "sections_with_credits": starts(guess.sections_with_credits),
        "anchor": format_anchor(guess.anchor),
        "edges": format_edges(guess.edges),
        "check": f"{guess.stamp} {guess.digest}".strip(),
    }
    entry = {ebook: {key: value for key, value in values.items() if value not in (None, "")}}
    return yaml.dump(entry, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=9999)


class _Dumper(getattr(yaml, "CSafeDumper", yaml.SafeDumper)):  # type: ignore[misc]
    """Writes text of several lines as a block."""


_Dumper.add_representer(
    str,
    lambda dumper, text: dumper.represent_scalar(
        "tag:yaml.org,2002:str", text, style="|" if "\n" in text else None
    ),
)


def _parse(data: bytes, name: str) -> dict[int, Guess]:
    """Read the parser's events: quicker than loading, and it shows a key that is given twice."""
    place = [name]
    events = yaml.parse(data, Loader=getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    try:
        if not any(isinstance(event, yaml.MappingStartEvent) for event in events):
            raise ValueError(f"it must hold `version: {GUESSES_VERSION}`, and then the books")
        entries = _read_mapping(events, place)
        if any(isinstance(event, yaml.NodeEvent) for event in events):
            raise ValueError("there is more after the last book; remove any `---` line")
        version = entries.pop("version", None)
        check_version(int(version) if str(version).isdecimal() else version, GUESSES_VERSION, name)
        guesses = {}
        for ebook, entry in entries.items():
            place[1:] = [f"ebook {ebook}"]
            if not re.fullmatch(r"0|[1-9][0-9]{0,8}", ebook) or not isinstance(entry, dict):
                raise ValueError("expected an ebook's number, with its keys indented below it")
            guesses[int(ebook)] = _parse_entry(entry, place)
        return guesses
    except GutenbpeError:
        raise
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        problem = f"not valid YAML near line {mark.line + 1 if mark else 1}: {error.problem}"
    except yaml.YAMLError:
        problem = "it holds bytes that are not text; save it as UTF-8"
    except ValueError as error:
        problem = str(error)
    raise GutenbpeError(f"{', '.join(place)}: {problem}. Correct it, or restore it from git")


def _read_mapping(events: Any, place: list[str]) -> dict[str, Any]:
    """Return the file's mapping, or a book's. `place` follows along, for the sake of errors."""
    depth = len(place)
    mapping: dict[str, Any] = {}
    while not isinstance(key := next(events), yaml.MappingEndEvent):
        line = key.start_mark.line + 1
        if not isinstance(key, yaml.ScalarEvent):
            raise ValueError(f"expected a key on line {line}")
        is_book = depth == 1 and key.value.isdecimal()
        place[depth:] = [f"ebook {key.value}" if is_book else key.value]
        if key.value in mapping:
            raise ValueError(f"it is given twice, the second time on line {line}")
        if isinstance(value := next(events), yaml.ScalarEvent):
            mapping[key.value] = value.value
        elif isinstance(value, yaml.MappingStartEvent) and depth == 1:
            mapping[key.value] = _read_mapping(events, place)
        else:
            raise ValueError(
                "expected plain text, as `gutenbpe add` writes it; this file's limit is two levels "
                "of keys, with no list or alias"
            )
    return mapping


def _parse_entry(entry: Mapping[str, str], place: list[str]) -> Guess:
    values = {}
    for key, text in entry.items():
        place[2:] = [key]
        if key not in _PARSERS:
            (nearest,) = get_close_matches(key, _PARSERS, 1, 0)
            raise ValueError(f"there is no such key; the nearest is {nearest}")
        values[key] = _PARSERS[key](text.strip())
    for key in ("encoding", "kept", "check"):
        if not values.get(key):
            place[2:] = [key]
            raise ValueError("it is missing, so the entry may be cut off")
    stamp, _, digest = values.pop("check").partition(" ")
    return Guess(**values, stamp=stamp, digest=digest)


def _encoding(name: str) -> str:
    try:
        if name != DAMAGED_UTF8:
            "a".encode(name)
    except (LookupError, UnicodeError):
        raise ValueError(f"{name!r} is no encoding; write one such as utf-8 or koi8-r") from None
    return name


def _labels(text: str) -> tuple[Label, ...]:
    parts = [part.strip().partition(" ") for part in text.split(",")] if text else []
    ranges = parse_ranges(",".join(lines for lines, _, _ in parts))
    if len(ranges) != len(parts) or not all(kind for _, _, kind in parts):
        raise ValueError("each range needs its kind after it, as in 1-24 header")
    return tuple(Label(*lines, part[2].strip()) for lines, part in zip(ranges, parts, strict=True))


def _sections(text: str) -> dict[str, int]:
    sections: dict[str, int] = {}
    before = 0
    for row in text.split("\n"):
        if row := row.partition(" #")[0].strip():
            line, name = parse_numbered(row)
            if line <= before or name in sections:
                raise ValueError(f"at {row!r}: the lines must rise, and each name stand once")
            sections[name] = before = line
    if not sections:
        raise ValueError("it is empty; list a section, or remove the key to have them guessed")
    return sections


def _flag(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise ValueError(f"{text!r} is neither true nor false")
    return text.lower() == "true"


_PARSERS: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys(("title", "author", "language", "header_credit", "between", "check"), str),
    "copyrighted": _flag,
    "catalog_rights": str,
    "edges": parse_edges,
    "encoding": _encoding,
    "kept": parse_ranges,
    "credits": parse_credits,
    "dropped": _labels,
    "sections": _sections,
    "sections_with_credits": _sections,
    "anchor": parse_numbered,
}
