"""GPT-2's spelling of bytes as visible characters, in which a space is `Ġ`."""

import json
from collections.abc import Container, Mapping
from typing import Any

from gutenbpe.bpe.formats.reading import brief
from gutenbpe.bpe.formats.writing import ids_by_token
from gutenbpe.bpe.model import Model
from gutenbpe.common.errors import GutenbpeError

# The bytes that show nothing in Latin-1 move, in order, to U+0100 and up.
_INVISIBLE = [*range(0x21), *range(0x7F, 0xA1), 0xAD]
_SPELL = {byte: 0x100 + index for index, byte in enumerate(_INVISIBLE)}
_UNSPELL = {moved: byte for byte, moved in _SPELL.items()} | dict.fromkeys(_INVISIBLE, 0xFFFD)


def spell(token: bytes) -> str:
    return token.decode("latin-1").translate(_SPELL)


def unspell(text: str) -> bytes | None:
    """The bytes that `text` spells, or None if it has a character from outside the alphabet."""
    try:
        return text.translate(_UNSPELL).encode("latin-1")
    except UnicodeEncodeError:
        return None


def read_vocab(entries: Mapping[str, Any], specials: Container[str]) -> dict[int, bytes]:
    """Tokens by id. Special tokens, and whatever is outside the alphabet, are listed as text."""
    vocab: dict[int, bytes] = {}
    for text, token_id in entries.items():
        if type(token_id) is not int:
            raise GutenbpeError(
                f"the vocabulary must map each token to an id, and maps {brief(text)} to "
                f"{brief(token_id)}"
            )
        if token_id in vocab:
            first = next(key for key, value in entries.items() if value == token_id)
            raise GutenbpeError(f"id {token_id} belongs to both {brief(first)} and {brief(text)}")
        spelled = None if text in specials else unspell(text)
        vocab[token_id] = spelled or text.encode(errors="surrogatepass")
    return vocab


def read_merge(parts: object, where: str) -> tuple[bytes, bytes]:
    if type(parts) is list and len(parts) == 2 and type(parts[0]) is type(parts[1]) is str:
        a, b = unspell(parts[0]), unspell(parts[1])
        if a and b:
            return a, b
    raise GutenbpeError(
        f"{where} must be two tokens in GPT-2's byte alphabet, not {brief(parts)}; "
        "the file is damaged, or is not byte-level BPE"
    )


def read_merges(text: str) -> list[tuple[bytes, bytes]]:
    """The lines of a merges.txt."""
    lines = text.split("\n")
    if lines[0].startswith("#version"):  # any other line that starts with # is a merge
        lines[0] = ""
    return [
        read_merge(parts, f"line {index}")
        for index, line in enumerate(lines, 1)
        if (parts := line.split())
    ]


def vocab_file(model: Model) -> bytes:
    return f"{json.dumps(write_vocab(model), ensure_ascii=False)}\n".encode()


def merges_file(model: Model) -> bytes:
    return "".join(f"{line}\n" for line in ["#version: 0.2", *write_merges(model)]).encode()


def write_vocab(model: Model) -> dict[str, int]:
    """Every id by its spelling, the special tokens too, in the order of the ids."""
    entries = {spell(token): token_id for token, token_id in ids_by_token(model).items()}
    for text, token_id in model.named_tokens.items():
        if entries.setdefault(text, token_id) != token_id:
            raise GutenbpeError(
                f"the special token {text!r} is spelled like the ordinary token {entries[text]}, "
                "and the format has one id for each spelling; save as gutenbpe"
            )
        if token_id in model.tokens and spell(model.tokens[token_id]) != text:
            raise GutenbpeError(
                f"{text!r} shares the id {token_id} with an ordinary token, which the format "
                "spells otherwise; save as gutenbpe"
            )
    return dict(sorted(entries.items(), key=lambda item: item[1]))


def write_merges(model: Model) -> list[str]:
    return [f"{spell(a)} {spell(b)}" for a, b in model.byte_merges]
