"""What the formats of records share: finding the field, and saying why there is no text in it."""

import json
import math
from collections.abc import Iterable, Iterator
from io import BytesIO
from itertools import islice
from typing import Any, NamedTuple

from gutenbpe.common.decoding import utf8
from gutenbpe.common.errors import GutenbpeError

MAX_RECORD_BYTES = 128 << 20
LIST_ADVICE = (
    "a list, such as a chat's messages, is not one text, so join each record's into a string first"
)


class Absent(NamedTuple):
    """In place of a text whose field is null or not there."""

    why: str


Records = Iterator[tuple[int, bytes | Absent]]
"""Each record's text, after its line or, where the format has no lines, its number."""


def keys_to(field: str, record: object) -> list[str] | None:
    """The keys that lead to a field. A key with a dot in it comes before a nested one.

    >>> keys_to("a.b", {"a": {"b": 1}}), keys_to("a.b", {"a": {"b": 1}, "a.b": 2})
    (['a', 'b'], ['a.b'])
    """
    if not isinstance(record, dict):
        return None
    if field in record:
        return [field]
    for key, inner in record.items():
        if field.startswith(f"{key}.") and (rest := keys_to(field[len(key) + 1 :], inner)):
            return [key, *rest]
    return None


def text_of(record: object, field: str) -> bytes | Absent:
    """The text of a JSON record. An error here lacks the file and the line."""
    if not isinstance(record, dict):
        raise GutenbpeError(
            f"a record must be an object with the field {field!r}; if the file is one JSON array, "
            "set its kind to json, and to read it whole, to text"
        )
    if (keys := keys_to(field, record)) is None:
        return Absent(no_such_field(field, record))
    value: Any = record
    for key in keys:
        value = value[key]
    if isinstance(value, str):
        return utf8(value)
    if value is None or (isinstance(value, float) and math.isnan(value)):  # pandas has NaN for null
        return null(field)
    advice = LIST_ADVICE if isinstance(value, list) else "name the field that holds the text"
    raise GutenbpeError(
        f"the field {field!r} must be a string, not {json.dumps(value)[:60]}; {advice}"
    )


def null(field: str) -> Absent:
    return Absent(f"the field {field!r} is null, not a string")


def no_such_field(field: str, record: dict[str, Any]) -> str:
    leaves = dict(islice(_leaves(record), 20))
    found = ", ".join(f"{name!r:.60}" for name in leaves) or "none"
    lists = [name for name, value in leaves.items() if isinstance(value, list)]
    note = f". Of these, {lists[0]!r} won't do: {LIST_ADVICE}" if lists else ""
    return f"there is no field {field!r} (found: {found}); name the field that holds the text{note}"


def too_long(place: str) -> GutenbpeError:
    return GutenbpeError(
        f"{place}: the record is over the limit of {MAX_RECORD_BYTES >> 20} MiB; save so long a "
        "document as a text file, and many records as JSON Lines"
    )


def lines_of(file: object, blocks: Iterable[bytes], *, at_cr: bool = False) -> Iterator[bytes]:
    """Each line with its ending: LF or, with `at_cr`, also a CR that no LF follows."""
    unfinished = bytearray()
    count = 0
    for block in filter(None, blocks):
        if at_cr and unfinished.endswith(b"\r"):
            block = b"\r" + block
            del unfinished[-1]
        lines = block.splitlines(keepends=True) if at_cr else BytesIO(block).readlines()
        tail = b"" if lines[-1].endswith(b"\n") else lines.pop()
        if lines:
            lines[0] = bytes(unfinished + lines[0])
            unfinished.clear()
            count += len(lines)
            yield from lines
        unfinished += tail
        if len(unfinished) > MAX_RECORD_BYTES:
            raise too_long(f"{file}, line {count + 1}")
    if unfinished:
        yield bytes(unfinished)


def _leaves(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict) and value and prefix.count(".") < 3:
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
