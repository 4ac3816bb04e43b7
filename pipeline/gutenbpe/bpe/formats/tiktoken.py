"""Files of ranks: tiktoken's, and Mistral's tekken.json.

tiktoken's has a line for each token, in base64, with the rank that is also its id. tekken.json has
the same ranks, but moves the ids up to make room for the special tokens. We only read that one.
"""

from base64 import b64decode, b64encode
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gutenbpe.bpe import patterns
from gutenbpe.bpe.formats import dialects, tables
from gutenbpe.bpe.formats.shared import (
    Export,
    all_of,
    brief,
    field,
    ids_by_token,
    joined_notes,
    left_out,
    may_be_a_chunk,
    number,
    pattern_label,
    require_plain,
)
from gutenbpe.bpe.limits import MAX_RESERVED_TOKENS, MAX_VOCAB_SIZE
from gutenbpe.bpe.model import Model, Template, check_special_texts
from gutenbpe.common.errors import GutenbpeError
from gutenbpe.common.files import sha256_bytes

# Tekken files up to version 7 may list no special tokens, and then mistral-common has these.
_LAST_VERSION_WITHOUT_SPECIALS = 7
_EARLY_SPECIALS = (
    *("<unk>", "<s>", "</s>", "[INST]", "[/INST]", "[AVAILABLE_TOOLS]", "[/AVAILABLE_TOOLS]"),
    *("[TOOL_RESULTS]", "[/TOOL_RESULTS]", "[TOOL_CALLS]", "[IMG]", "<pad>", "[IMG_BREAK]"),
    *("[IMG_END]", "[PREFIX]", "[MIDDLE]", "[SUFFIX]", "[SYSTEM_PROMPT]", "[/SYSTEM_PROMPT]"),
    "[TOOL_CONTENT]",
)
_TEKKEN_ROLES = {"bos": "<s>", "eos": "</s>", "pad": "<pad>", "unk": "<unk>"}


def parse(text: str, expression: str | None) -> Model:
    if expression is None:
        raise GutenbpeError(
            "a tiktoken file holds no pattern; pass pattern= (--pattern), such as 'gpt2' for "
            "r50k_base or 'gpt4' for cl100k_base"
        )
    return tables.read_ranks(text, expression) or tables.from_ranks(_read_ranks(text), expression)


def render(model: Model, path: Path) -> Export:
    require_plain(model, has_normalizer=True)  # like the pattern, it is given on loading
    ids = ids_by_token(model)
    _check_ranks_give_our_ids(model, ids)
    # Whisper's file writes its empty token as "=".
    lines = [b"%s %d\n" % (b64encode(token) or b"=", rank) for token, rank in ids.items()]
    data = b"".join(lines)
    # Without the hash, load_tiktoken_bpe gives whatever file it first read under the same path.
    fresh = f"give load_tiktoken_bpe expected_hash={sha256_bytes(data)!r}, since it caches by path"
    return Export({path: data}, joined_notes(left_out(model), fresh, _note(model)))


def pat_str(expression: str) -> str:
    """The pattern as tiktoken needs it.

    tiktoken drops any text that its pattern skips, so the result matches such text too.
    """
    if name := patterns.name_of(expression):
        return r"[\s\S]+" if name == "none" else expression
    portable = dialects.export(expression)
    if patterns.is_wide(expression):
        return portable
    return rf"{portable}|(?:(?!{portable})[\s\S])+"


def _read_ranks(text: str) -> dict[int, bytes]:
    vocab: dict[int, bytes] = {}
    ranks: dict[bytes, int] = {}
    for index, line in enumerate(text.split("\n"), 1):
        if not (words := line.split()):
            continue
        rank = number(words[-1])
        try:  # Whisper writes its empty token as padding alone
            token = b"" if words[0] == "=" else b64decode(words[0], validate=True) or None
        except ValueError:
            token = None
        if len(words) != 2 or rank is None or token is None:
            raise GutenbpeError(
                f"line {index} must be a token in base64 and its rank, not {brief(line)}"
            )
        if rank in vocab:
            raise GutenbpeError(f"line {index} gives the rank {rank} to a second token")
        if ranks.setdefault(token, rank) != rank:
            raise GutenbpeError(f"line {index} gives the token {brief(token)} a second rank")
        vocab[rank] = token
    return vocab


def _check_ranks_give_our_ids(model: Model, ids: dict[bytes, int]) -> None:
    """Refuse a model that lacks a merge which tiktoken would apply, or orders them otherwise."""
    theirs = tables.from_ranks({rank: token for token, rank in ids.items()}, model.pattern)

    def refusal(token_id: int) -> GutenbpeError:
        return GutenbpeError(
            f"the merges don't encode {brief(model.token(token_id))} to its own id, {token_id}, "
            "as tiktoken's ranks would; save as gutenbpe or huggingface"
        )

    if theirs.whole_chunks and not model.whole_chunks:
        for token_id, token in theirs.extra_tokens.items():
            if may_be_a_chunk(token, model.pattern):
                raise refusal(token_id)
    our_ranks = {pair: rank for rank, pair in enumerate(model.merges)}
    previous = -1
    for pair, token_id in zip(theirs.merges, theirs.merge_ids, strict=True):
        if pair not in our_ranks:
            raise refusal(token_id)
        if our_ranks[pair] < previous:
            raise GutenbpeError(
                f"tiktoken merges in the order of the ids, and this tokenizer makes id {token_id} "
                f"before id {model.merge_ids[previous]}; save as gutenbpe or huggingface"
            )
        previous = our_ranks[pair]


def _note(model: Model) -> str:
    """Say what the file has no place for, and how to pass it on loading."""
    note = f"the file holds no pattern: load it with pattern={pattern_label(model.pattern)}"
    if model.normalizer != "none":
        note += f", normalizer={model.normalizer!r} (for tiktoken, normalize the text first)"
    if model.special_tokens:
        note += f" and special_tokens={dict(model.special_tokens)}"
    try:
        theirs = pat_str(model.pattern)
    except GutenbpeError as error:
        return f"{note}; there is no pat_str for tiktoken, since {error}"
    literal = f'r"{theirs}"' if theirs.isprintable() and '"' not in theirs else repr(theirs)
    return f"{note}; in tiktoken, pass pat_str={literal}"


def parse_tekken(document: Mapping[str, Any]) -> Model:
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
    vocab = {first + rank: _tekken_token(rank, entries[rank]) for rank in range(size - first)}
    specials = {text: token_id for token_id, text in enumerate(_tekken_specials(document, first))}
    return tables.from_ranks(vocab, expression).having(
        special_tokens=specials,
        roles={role: text for role, text in _TEKKEN_ROLES.items() if text in specials},
        template=Template(before=(specials["<s>"],) if "<s>" in specials else ()),
    )


def _tekken_token(rank: int, entry: Any) -> bytes:
    try:
        if entry["rank"] == rank:
            return b64decode(entry["token_bytes"], validate=True)
    except (TypeError, KeyError, ValueError):
        pass
    raise GutenbpeError(
        f"entry {rank} of 'vocab' must have that rank and token_bytes in base64, not {brief(entry)}"
    )


def _tekken_specials(document: Mapping[str, Any], count: int) -> list[str]:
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
