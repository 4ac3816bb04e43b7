"""What the readers share: getting a file's text, checking its parts, and naming it in errors."""

import reprlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from gutenbpe.bpe.model import Pair
from gutenbpe.bpe.pretokenize import patterns
from gutenbpe.common import decoding, files
from gutenbpe.common.errors import GutenbpeError
from gutenbpe.common.files import MAX_FILE_BYTES, StrPath

T = TypeVar("T")

MAX_TEMPLATE_BYTES = 1 << 20
"""A folder may hold any number of chat templates, and all are kept in memory."""
PAIR_HINT = "load the vocabulary and the merges together, with from_files or --vocab and --merges"

_KINDS = {
    dict: "an object",
    list: "a list",
    str: "a string",
    int: "an integer",
    bool: "true or false",
}
_NOTED: ContextVar[list[StrPath]] = ContextVar("files read")


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Put the file's name in front of any complaint about its content."""
    try:
        yield
    except GutenbpeError as error:
        raise GutenbpeError(f"{source}: {shorten(str(error))}") from None
    except MemoryError:
        raise GutenbpeError(f"{source} {files.TOO_LARGE_FOR_MEMORY}") from None


def shorten(message: str) -> str:
    """Keep a message readable when it quotes a huge value from a file."""
    return message if len(message) <= 600 else f"{message[:300]} … {message[-250:]}"


@contextmanager
def noting_files() -> Iterator[list[StrPath]]:
    """List the files that the block reads. Only its content tells which ones a tokenizer has."""
    token = _NOTED.set([])
    try:
        yield _NOTED.get()
    finally:
        _NOTED.reset(token)


def read_file(path: StrPath) -> bytes:
    _NOTED.get([]).append(path)
    is_template = str(path).endswith(".jinja")
    return files.read_bytes(path, MAX_TEMPLATE_BYTES if is_template else MAX_FILE_BYTES)


def decode(data: bytes) -> str:
    """The text of a file, as any editor may have saved it, with LF line endings."""
    try:
        text = decoding.decode(data)
    except UnicodeDecodeError as error:
        raise GutenbpeError(
            f"byte {error.start} is not valid {error.encoding.upper()}; the file is damaged, "
            "compressed or in another encoding, or is not a byte-level BPE tokenizer"
        ) from None
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def opening(data: bytes) -> str:
    """The first of a file's text, from its first character that is not whitespace."""
    return decoding.decode(data[:4096], "ignore").lstrip()


def parse_json(text: str) -> Any:
    return files.parse_json(text, object_pairs_hook=_object)


def _object(items: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON lets the last of two equal keys win, which would hide a token with two ids."""
    result = dict(items)
    if len(result) < len(items):
        seen = set()
        for key, _ in items:
            if key in seen:
                raise GutenbpeError(f"the key {key!r} appears twice")
            seen.add(key)
    return result


def field(document: Mapping[str, Any], key: str, kind: type[T], default: T | None = None) -> T:
    """The value of a key, which must be of exactly that kind: true is not an integer."""
    value = document.get(key)
    if value is None:
        if default is None:
            raise GutenbpeError(f"{key!r} is missing; the file is damaged")
        return default
    if type(value) is not kind:
        raise GutenbpeError(f"{key!r} must be {_KINDS[kind]}, not {brief(value)}")
    return value


def brief(value: object) -> str:
    """A repr that stays short, however large or deep the value."""
    writer = reprlib.Repr()
    writer.maxlevel, writer.maxstring, writer.maxother = 2, 60, 60
    return writer.repr(value)


def id_pairs(merges: list[Any]) -> list[Pair]:
    """The merges as tuples, in place. The Model checks the ids."""
    for rank, pair in enumerate(merges):
        if type(pair) is not list or len(pair) != 2:
            raise GutenbpeError(f"merge {rank} must be two ids, not {brief(pair)}")
        merges[rank] = tuple(pair)  # one object freed for each made, so the collector stays idle
    return merges


def all_of(kind: type, values: Iterable[object], what: str) -> None:
    for value in values:
        if type(value) is not kind:
            raise GutenbpeError(f"each of {what} must be {_KINDS[kind]}, not {brief(value)}")


def number(text: str) -> int | None:
    """The value of plain digits. `int` would also take signs, underscores and other scripts."""
    return int(text) if text.isascii() and text.isdigit() and len(text) < 20 else None


def pattern_label(expression: str) -> str:
    return repr(patterns.name_of(expression) or expression)
