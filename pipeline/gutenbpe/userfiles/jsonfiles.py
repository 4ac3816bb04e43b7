"""Records in JSON: one a line, the items of an array, or the rows of a table in one object."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from gutenbpe.common.decoding import utf8
from gutenbpe.common.errors import GutenbpeError
from gutenbpe.userfiles import records
from gutenbpe.userfiles.records import Records, keys_to, lines_of, text_of, too_long
from gutenbpe.userfiles.textfiles import open_text

_NOT_SPACE = re.compile(r"[^ \t\r\n]")
_decode = json.JSONDecoder().raw_decode


def first_line(start: bytes) -> object:
    """The value on the first line, if that is all of the line."""
    try:
        return json.loads(start.lstrip().partition(b"\n")[0])
    except (ValueError, RecursionError):
        return None


def first_record(file: Path, field: str) -> object:
    """The first record of a JSON file, or None if it is no JSON."""
    try:
        return next(_records(file, open_text(file), field), None)
    except GutenbpeError:
        return None


def line_records(file: Path, blocks: Iterable[bytes], field: str) -> Records:
    for number, line in enumerate(lines_of(file, blocks), 1):
        if line.isspace():
            continue
        try:
            # Where marked files were joined, json drops the byte-order marks that are left.
            text = text_of(json.loads(line.rstrip(b"\n")), field)
        except json.JSONDecodeError as error:
            raise GutenbpeError(
                f"{file}, line {number}: not valid JSON ({error.msg}: column {error.colno}); "
                "JSON Lines has one whole object on each line. For an array, or objects over "
                "several lines, set the kind to json"
            ) from None
        except (ValueError, RecursionError) as error:
            raise GutenbpeError(f"{file}, line {number}: {error}") from None
        yield number, text


def value_records(file: Path, blocks: Iterable[bytes], field: str) -> Records:
    """The records of a JSON file, by their numbers."""
    for number, value in enumerate(_records(file, blocks, field), 1):
        try:
            text = utf8(value) if isinstance(value, str) else text_of(value, field)
        except GutenbpeError as error:
            raise GutenbpeError(f"{file}, record {number}: {error}") from None
        yield number, text


def _records(file: Path, blocks: Iterable[bytes], field: str) -> Iterator[object]:
    """An array's items, objects that follow each other, or the rows in a file's only object."""
    values = _Values(file, blocks)
    is_object, rest = values.peek() == "{", iter(values)
    head = list(islice(rest, 2 if is_object else 0))
    if len(head) == 1 and isinstance(head[0], dict):
        return iter(_rows_in(file, head[0], field) or head)
    return chain(head, rest)


def _rows_in(file: Path, table: dict[str, Any], field: str) -> list[object]:
    """The rows of a list under a key such as `data`, or of a table as pandas writes it."""
    if isinstance(column := table.get(field), dict) and all(map(str.isdecimal, column)):
        return [{field: cell} for cell in column.values()]
    if keys_to(field, table):
        return []
    if all(map(str.isdecimal, table)):
        return [*table.values()]
    match table:
        case {"columns": list(names), "data": [list(), *_] as rows} if field in names:
            at = names.index(field)
            return [{field: row[at]} if isinstance(row, list) and row[at:] else {} for row in rows]
    lists = {key: rows for key, rows in table.items() if isinstance(rows, list)}
    for key, rows in lists.items():
        if field.startswith(f"{key}."):
            return [{key: row} for row in rows]
    keys = [key for key, rows in lists.items() if any(keys_to(field, row) for row in rows)]
    if keys[1:]:
        raise GutenbpeError(
            f"{file} has records under {' and '.join(map(repr, keys))}; choose one list, with a "
            f"field such as {keys[0]}.{field}"
        )
    return lists[keys[0]] if keys else []


class _Values:
    """Hands the standard decoder one record at a time.

    A streaming parser would treat NaN and lone surrogates otherwise than JSON Lines does here.
    """

    def __init__(self, file: Path, blocks: Iterable[bytes]) -> None:
        self._file, self._blocks = file, iter(blocks)
        self._text, self._at, self._lines_before = "", 0, 0

    def __iter__(self) -> Iterator[object]:
        while self.peek():
            if not self._take("["):
                yield self._next_value()
            elif not self._take("]"):
                yield self._next_value()
                while self._take(","):
                    yield self._next_value()
                if not self._take("]"):
                    raise self._invalid("Expecting ',' or ']'", self._at)

    def _take(self, mark: str) -> bool:
        found = self.peek() == mark
        self._at += found
        return found

    def _next_value(self) -> object:
        self.peek()
        while True:
            try:
                value, self._at = _decode(self._text, self._at)
                return value
            except json.JSONDecodeError as error:
                # No token runs over a line break, so more text cannot mend an error before one.
                if self._text.find("\n", error.pos) >= 0 or not self._read_more():
                    raise self._invalid(error.msg, error.pos) from None
            except (ValueError, RecursionError) as error:
                raise self._invalid(str(error), self._at) from None

    def peek(self) -> str:
        while not (found := _NOT_SPACE.search(self._text, self._at)):
            self._at = len(self._text)
            if not self._read_more():
                return ""
        self._at = found.start()
        return found[0]

    def _read_more(self) -> bool:
        """At least doubles what is held, so that a long record takes linear time."""
        held = len(self._text) - self._at
        if held > records.MAX_RECORD_BYTES:
            raise too_long(self._place(self._at))
        more = bytearray()
        while len(more) <= held and (block := next(self._blocks, None)) is not None:
            more += block
        if more:
            self._lines_before += self._text.count("\n", 0, self._at)
            self._text, self._at = self._text[self._at :] + more.decode(), 0
        return bool(more)

    def _place(self, at: int) -> str:
        line = self._lines_before + self._text.count("\n", 0, at) + 1
        return f"{self._file}, line {line}"

    def _invalid(self, why: str, at: int) -> GutenbpeError:
        return GutenbpeError(
            f"{self._place(at)}: not valid JSON ({why}); repair it or, to read the file whole, "
            "set its kind to text"
        )
