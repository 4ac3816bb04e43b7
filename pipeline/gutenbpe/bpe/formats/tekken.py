"""Mistral's tekken.json: tiktoken's ranks, moved up to make room for the special tokens."""

from base64 import b64decode
from collections.abc import Mapping
from typing import Any

from gutenbpe.bpe.formats import dialects, tables
from gutenbpe.bpe.formats.reading import all_of, brief, field, number
from gutenbpe.bpe.ids import check_special_texts
from gutenbpe.bpe.limits import MAX_RESERVED_TOKENS, MAX_VOCAB_SIZE
from gutenbpe.bpe.model import Model, Template
from gutenbpe.bpe.pretokenize import patterns
from gutenbpe.common.errors import GutenbpeError

# Files up to version 7 may list no special tokens, and then mistral-common has these.
_LAST_VERSION_WITHOUT_SPECIALS = 7
_EARLY_SPECIALS = (
    *("<unk>", "<s>", "</s>", "[INST]", "[/INST]", "[AVAILABLE_TOOLS]", "[/AVAILABLE_TOOLS]"),
    *("[TOOL_RESULTS]", "[/TOOL_RESULTS]", "[TOOL_CALLS]", "[IMG]", "<pad>", "[IMG_BREAK]"),
    *("[IMG_END]", "[PREFIX]", "[MIDDLE]", "[SUFFIX]", "[SYSTEM_PROMPT]", "[/SYSTEM_PROMPT]"),
    "[TOOL_CONTENT]",
)
_ROLES = {"bos": "<s>", "eos": "</s>", "pad": "<pad>", "unk": "<unk>"}


def parse(document: Mapping[str, Any]) -> Model:
    config = document["config"]
    size = field(config, "default_vocab_size", int)
    first = field(config, "default_num_special_tokens", int)
    if first > MAX_RESERVED_TOKENS:
        raise GutenbpeError(
            f"it reserves {first:,} special tokens, over the limit of {MAX_RESERVED_TOKENS:,}"
        )
    entries = field(document, "vocab", list)
    if not 0 <= first <= size <= min(first + len(entries), MAX_VOCAB_SIZE):
        raise GutenbpeError(
            f"{first} special tokens and {len(entries)} others don't make its {size} ids; "
            "the file is damaged"
        )
    expression = patterns.resolve(dialects.adopt(field(config, "pattern", str), dialects.FANCY))
    vocab = {first + rank: _token(rank, entries[rank]) for rank in range(size - first)}
    specials = {text: token_id for token_id, text in enumerate(_special_texts(document, first))}
    return tables.from_ranks(vocab, expression).having(
        special_tokens=specials,
        roles={role: text for role, text in _ROLES.items() if text in specials},
        template=Template(before=(specials["<s>"],) if "<s>" in specials else ()),
    )


def _token(rank: int, entry: Any) -> bytes:
    try:
        if entry["rank"] == rank:
            return b64decode(entry["token_bytes"], validate=True)
    except (TypeError, KeyError, ValueError):
        pass
    raise GutenbpeError(
        f"entry {rank} of 'vocab' must have that rank and token_bytes in base64, not {brief(entry)}"
    )


def _special_texts(document: Mapping[str, Any], count: int) -> list[str]:
    version = number(field(document["config"], "version", str).removeprefix("v")) or 0
    if document.get("special_tokens") is None and version <= _LAST_VERSION_WITHOUT_SPECIALS:
        texts = list(_EARLY_SPECIALS)
    else:
        entries = field(document, "special_tokens", list)
        all_of(dict, entries, "the special tokens")
        if [entry.get("rank") for entry in entries] != list(range(len(entries))):
            raise GutenbpeError("the special tokens must have the ranks 0, 1, 2 and so on")
        texts = [field(entry, "token_str", str) for entry in entries]
    if len(texts) > count:
        raise GutenbpeError(f"it has {len(texts)} special tokens, and room for {count}")
    return check_special_texts([*texts, *(f"<SPECIAL_{i}>" for i in range(len(texts), count))])
