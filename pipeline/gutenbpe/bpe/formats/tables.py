"""Reads and writes the long lists of a tokenizer's files: its vocabulary, merges or ranks.

Most formats write tokens in GPT-2's alphabet, which has a visible character for each byte, and in
which a space is `Ġ`.

These lists are the part of loading that grows with a tokenizer's size, so the core reads them, with
no Python object for each token. It declines a file that is damaged or unusual. Python then reads
that one, or says what is wrong with it.
"""

import codecs
import json
from collections.abc import Container, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from gutenbpe.bpe.core import native
from gutenbpe.bpe.formats import shared
from gutenbpe.bpe.formats.shared import brief, field, ids_by_token, may_be_a_chunk
from gutenbpe.bpe.limits import MAX_CHUNK_BYTES, MAX_VOCAB_BYTES
from gutenbpe.bpe.model import NO_TOKEN, Model, check_tokens
from gutenbpe.common.errors import GutenbpeError

# The bytes that show nothing in Latin-1 move, in order, to U+0100 and up.
_INVISIBLE = [*range(0x21), *range(0x7F, 0xA1), 0xAD]
_MOVED = {byte: 0x100 + index for index, byte in enumerate(_INVISIBLE)}
_ALPHABET = "".join(chr(_MOVED.get(byte, byte)) for byte in range(256))
_FROM_ALPHABET = {moved: byte for byte, moved in _MOVED.items()}
_FROM_ALPHABET |= dict.fromkeys(_INVISIBLE, 0xFFFD)


@dataclass(frozen=True)
class _CoreVocab:
    """Stands in a document for the `vocab` and the `merges` that the core has read."""

    lists: native.JsonLists
    table: native.Vocabulary
    unmade: dict[str, int]
    """The entries that are neither a byte nor made by a merge."""


def to_alphabet(token: bytes) -> str:
    """Write a token in GPT-2's alphabet."""
    return codecs.charmap_decode(token, "strict", _ALPHABET)[0]


def from_alphabet(text: str) -> bytes | None:
    """Read a token in GPT-2's alphabet. Text with any other character gives None."""
    try:
        return text.translate(_FROM_ALPHABET).encode("latin-1")
    except UnicodeEncodeError:
        return None


def read_vocab(entries: Mapping[str, Any], specials: Container[str]) -> dict[int, bytes]:
    """Turn a vocab.json's entries into the bytes of each id.

    The `specials`, and any entry with a character from outside the alphabet, are taken as UTF-8.
    """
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
        token = None if text in specials else from_alphabet(text)
        vocab[token_id] = token or text.encode(errors="surrogatepass")
    return vocab


def _read_merge(parts: object, where: str) -> tuple[bytes, bytes]:
    if type(parts) is list and len(parts) == 2 and type(parts[0]) is type(parts[1]) is str:
        a, b = from_alphabet(parts[0]), from_alphabet(parts[1])
        if a and b:
            return a, b
    raise GutenbpeError(
        f"{where} must be two tokens in GPT-2's byte alphabet, not {brief(parts)}; "
        "the file is damaged, or is not byte-level BPE"
    )


def read_merges(text: str) -> list[tuple[bytes, bytes]]:
    """Read the merges from the text of a merges.txt."""
    lines = text.split("\n")
    if lines[0].startswith("#version"):  # any other line that starts with # is a merge
        lines[0] = ""
    return [
        _read_merge(parts, f"line {index}")
        for index, line in enumerate(lines, 1)
        if (parts := line.split())
    ]


def vocab_file(model: Model) -> bytes:
    """The bytes of the model's vocab.json."""
    return f"{json.dumps(write_vocab(model), ensure_ascii=False)}\n".encode()


def merges_file(model: Model) -> bytes:
    """The bytes of the model's merges.txt."""
    return "".join(f"{line}\n" for line in ["#version: 0.2", *write_merges(model)]).encode()


def write_vocab(model: Model) -> dict[str, int]:
    """The entries of a vocab.json, with the named tokens, in the order of the ids."""
    entries = {to_alphabet(token): token_id for token, token_id in ids_by_token(model).items()}
    for text, token_id in model.named_tokens.items():
        if entries.setdefault(text, token_id) != token_id:
            raise GutenbpeError(
                f"the special token {text!r} is written like the ordinary token {entries[text]}, "
                "and the format has one id for each entry; save as gutenbpe"
            )
        if token_id in model.tokens and to_alphabet(model.tokens[token_id]) != text:
            raise GutenbpeError(
                f"{text!r} shares the id {token_id} with an ordinary token, which the format "
                "writes otherwise; save as gutenbpe"
            )
    return dict(sorted(entries.items(), key=lambda item: item[1]))


def write_merges(model: Model) -> list[str]:
    return [f"{to_alphabet(a)} {to_alphabet(b)}" for a, b in model.byte_merges]


def read_json(data: bytes) -> Any:
    """Parse a JSON file, and let the core read the `vocab` and `merges` of its `model`.

    Those two may thus be stand-ins, which only this module can look into.
    """
    start = len(codecs.BOM_UTF8) if data.startswith(codecs.BOM_UTF8) else 0
    if found := native.read_json_lists(data, start):
        lists, vocab_span, merges_span = found
        first, second = sorted((vocab_span, merges_span))
        rest = b"[]".join((data[: first[0]], data[first[1] : second[0]], data[second[1] :]))
        with suppress(GutenbpeError, UnicodeDecodeError):
            document = shared.parse_json(shared.decode(rest))
            table, unmade = lists.take_vocabulary(MAX_VOCAB_BYTES)
            entries = {text.decode(): token_id for token_id, text in unmade.items()}
            document["model"]["vocab"] = _CoreVocab(lists, table, entries)
            return document
    return shared.parse_json(shared.decode(data))


def vocab_length(bpe: Mapping[str, Any]) -> int:
    """How many entries the `model` of a tokenizer.json lists."""
    if isinstance(vocab := bpe.get("vocab"), _CoreVocab):
        return len(vocab.lists)
    return len(field(bpe, "vocab", dict))


def ids_in_vocab(bpe: Mapping[str, Any], texts: list[str]) -> dict[str, int]:
    """The ids of those texts that the `model` of a tokenizer.json lists just as they are."""
    if isinstance(vocab := bpe.get("vocab"), _CoreVocab):
        found = {text: vocab.lists.find(text.encode(errors="surrogatepass")) for text in texts}
        return {text: token_id for text, token_id in found.items() if token_id is not None}
    entries = field(bpe, "vocab", dict)
    return {text: entries[text] for text in texts if text in entries}


def from_bpe(bpe: Mapping[str, Any], named: Mapping[str, int]) -> Model:
    """Read the `model` of a tokenizer.json, less the entries that only stand for `named` tokens."""
    named_ids = set(ids_in_vocab(bpe, list(named)).values())
    if isinstance(vocab := bpe.get("vocab"), _CoreVocab):
        table, unmade = vocab.table, read_vocab(vocab.unmade, ())
    else:
        model = _read_bpe(bpe, named)
        table, unmade = model.table, dict(model.extra_tokens)
    extra_tokens = {i: token for i, token in unmade.items() if i not in named_ids}
    model = Model.from_table("", table, extra_tokens)
    return model.having(whole_chunks=bool(bpe.get("ignore_merges")))


def _read_bpe(bpe: Mapping[str, Any], named: Mapping[str, int]) -> Model:
    merges = [
        _read_merge(merge.split(" ") if type(merge) is str else merge, f"merge {rank}")
        for rank, merge in enumerate(field(bpe, "merges", list))
    ]
    entries = field(bpe, "vocab", dict)
    vocab = read_vocab(entries, ())
    # An added run of spaces is listed as it is, and may have the bytes of an ordinary token.
    for text in named.keys() & entries.keys():
        if from_alphabet(text) is None:
            del vocab[entries[text]]
    return Model.from_vocab("", vocab, merges)


def read_ranks(text: str, expression: str) -> Model | None:
    """Let the core read tiktoken's lines. The result is None if they are damaged or unusual."""
    found = native.read_ranks(text.encode(), MAX_CHUNK_BYTES, MAX_VOCAB_BYTES)
    return _as_tiktoken(*found, expression) if found else None


def from_ranks(vocab: Mapping[int, bytes], expression: str) -> Model:
    """Find the merges that give the ids which tiktoken gives with these ranks."""
    check_tokens(vocab)
    ranks: dict[bytes, int] = {}
    for rank, token in vocab.items():
        if ranks.setdefault(token, rank) != rank:
            raise GutenbpeError(f"ids {ranks[token]} and {rank} both stand for {token!r}")
    table, unmade = native.from_ranks(dict(vocab), MAX_CHUNK_BYTES, MAX_VOCAB_BYTES)
    return _as_tiktoken(table, unmade, expression)


def _as_tiktoken(table: native.Vocabulary, unmade: dict[int, bytes], expression: str) -> Model:
    """Make a model that looks each chunk up whole, as tiktoken does, where that changes an id.

    It can do so only for a token that no merge makes.
    """
    model = Model.from_table(expression, table, unmade)
    if not model.merges and (missing := list(model.byte_ids).count(NO_TOKEN)):
        raise GutenbpeError(
            f"the vocabulary lacks {missing} of the 256 bytes, and has no merges; "
            "the file is cut off"
        )
    whole_chunks = any(may_be_a_chunk(token, expression) for token in unmade.values())
    return model.having(whole_chunks=whole_chunks)
