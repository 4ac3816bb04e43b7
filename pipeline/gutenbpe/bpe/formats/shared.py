"""What all formats share: reading and checking a file's parts, and what a format can hold.

A reader puts the file's name in its errors with `naming`. A writer calls the `require_` checks for
what would change an id, and `left_out` for what would not.
"""

import reprlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from gutenbpe.bpe import patterns
from gutenbpe.bpe.core import native
from gutenbpe.bpe.limits import EOT
from gutenbpe.bpe.model import Model, Pair
from gutenbpe.bpe.splitter import Splitter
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


class Export(NamedTuple):
    """The bytes of each file that a save writes, and a note for whoever loads them."""

    files: dict[Path, bytes]
    note: str | None = None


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
    """Collect the paths of the files that the block reads.

    Which files belong to a tokenizer is only known once it has been loaded.
    """
    token = _NOTED.set([])
    try:
        yield _NOTED.get()
    finally:
        _NOTED.reset(token)


def read_file(path: StrPath) -> bytes:
    """Read a whole file within the limit for its kind, and note it for `noting_files`."""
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
    """The start of a file's text, without leading whitespace, by which to tell its format."""
    return decoding.decode(data[:4096], "ignore").lstrip()


def parse_json(text: str) -> Any:
    """Parse JSON within the limits, and refuse a key that appears twice."""
    return files.parse_json(text, object_pairs_hook=_object)


def _object(items: list[tuple[str, Any]]) -> dict[str, Any]:
    """Build a JSON object. Were the last of two equal keys to win, a token could have two ids."""
    result = dict(items)
    if len(result) < len(items):
        earlier = set()
        for key, _ in items:
            if key in earlier:
                raise GutenbpeError(f"the key {key!r} appears twice")
            earlier.add(key)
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
    """Turn each merge into a tuple, in place. The Model checks the ids."""
    for rank, pair in enumerate(merges):
        if type(pair) is not list or len(pair) != 2:
            raise GutenbpeError(f"merge {rank} must be two ids, not {brief(pair)}")
        merges[rank] = tuple(pair)  # one object freed for each made, so the collector stays idle
    return merges


def all_of(kind: type, values: Iterable[object], what: str) -> None:
    """Refuse any value that is not of exactly this kind. `what` names the values."""
    for value in values:
        if type(value) is not kind:
            raise GutenbpeError(f"each of {what} must be {_KINDS[kind]}, not {brief(value)}")


def number(text: str) -> int | None:
    """The value of ASCII digits, or None. `int` would also take signs and other scripts."""
    return int(text) if text.isascii() and text.isdigit() and len(text) < 20 else None


def pattern_label(expression: str) -> str:
    """The pattern's name, or else its expression, quoted for a message."""
    return repr(patterns.name_of(expression) or expression)


def _needing_look_up(model: Model) -> list[bytes]:
    """The tokens that an encoder yields only if it looks each chunk up whole before merging."""
    texts = [token for token in model.table.tokens().values() if is_text(token)]
    merging = native.Encoder32(model.table, False, {})
    _, ends = merging.encode(Splitter("", {}).native, [*texts], None)
    spans = zip(texts, pairwise([0, *ends]), strict=True)
    unmerged = [token for token, (start, end) in spans if end - start > 1]
    candidates = (*unmerged, *model.extra_tokens.values())
    return [token for token in candidates if may_be_a_chunk(token, model.pattern)]


def may_be_a_chunk(token: bytes, expression: str) -> bool:
    """Whether some text may have `token` as a whole chunk. If in doubt, it may."""
    if not is_text(token):
        return False
    is_one_built_in = patterns.name_of(expression) and len(patterns.steps(expression)) == 1
    if not is_one_built_in or not token.isascii():
        return True
    import regex

    return regex.fullmatch(expression, token.decode()) is not None


def is_text(token: bytes) -> bool:
    """Whether the token is whole characters of UTF-8."""
    return bool(token) and token.decode(errors="ignore").encode() == token


def require_pattern(model: Model, name: str) -> None:
    """Refuse any pattern but the one that the format implies."""
    if model.pattern != patterns.BUILT_IN[name]:
        raise GutenbpeError(
            f"the format implies the pattern {name!r}, and this tokenizer's is "
            f"{pattern_label(model.pattern)}; train with {name!r}, or save as huggingface"
        )


def require_plain(model: Model, *, has_normalizer: bool = False) -> None:
    """Refuse a model that has more than merges, one pattern and special tokens without options."""
    if lacking := next(_beyond_plain(model, has_normalizer), None):
        raise GutenbpeError(f"the format cannot hold {lacking}; save as gutenbpe or huggingface")


def _beyond_plain(model: Model, has_normalizer: bool) -> Iterator[str]:
    if model.normalizer != "none" and not has_normalizer:
        yield f"the normalizer {model.normalizer!r}"
    if patterns.PREFIX_SPACE in (steps := patterns.steps(model.pattern)):
        yield "a prefix space"
    if len(steps) > 1:
        yield "a pattern that splits several times in turn"
    for text in model.added_tokens:
        yield f"the added token {text!r}, which is not special"
    for text, matching in model.matching.items():
        for option in ("lstrip", "rstrip", "single_word"):
            if getattr(matching, option):
                yield f"{option} on the special token {text!r}"


def require_merges_suffice(model: Model) -> None:
    """Refuse a model whose ids depend on looking chunks up whole, if the format only merges."""
    if model.whole_chunks and (tokens := _needing_look_up(model)):
        raise GutenbpeError(
            f"the format cannot look up whole chunks, and the merges don't encode "
            f"{brief(tokens[0])} to its id; save as gutenbpe, huggingface or tiktoken"
        )


def left_out(model: Model) -> str | None:
    """A note of what a plain format drops, none of which changes the ids of a text."""
    parts = {
        "roles": any(role != ("eos", EOT) for role in model.roles.items()),
        "template": any(model.template),
        "chat template": model.chat_template is not None,
    }
    dropped = [name for name, is_there in parts.items() if is_there]
    return f"the format leaves out the {' and the '.join(dropped)}" if dropped else None


def joined_notes(*notes: str | None) -> str | None:
    return "; ".join(filter(None, notes)) or None


def require_standard_ids(model: Model) -> None:
    if not model.is_standard:
        raise GutenbpeError(
            "the format gives the bytes the ids 0-255 and the merges the ids that follow, and "
            "this tokenizer's ids are in another order; save as gutenbpe or huggingface"
        )


def ids_by_token(model: Model) -> dict[bytes, int]:
    """Map each ordinary token to its id, in order, and refuse two ids for the same bytes."""
    ids: dict[bytes, int] = {}
    for token_id, token in sorted(model.tokens.items()):
        if ids.setdefault(token, token_id) != token_id:
            raise GutenbpeError(
                f"ids {ids[token]} and {token_id} both stand for {token!r}, and the format has "
                "one id for each token; save as gutenbpe"
            )
    return ids


def is_json_file(path: Path) -> bool:
    """Whether a format of several files was given its JSON file's name, and not a folder's."""
    return path.suffix.lower() == ".json" and not path.is_dir()
