"""Makes one model from another, by adding named tokens or by dropping ordinary ones.

`old_ids` then says which of the first model's ids each new id stands for.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import replace
from functools import cached_property
from itertools import count

from gutenbpe.bpe.core import native
from gutenbpe.bpe.model import (
    NO_TOKEN,
    Matching,
    Model,
    Pair,
    Specials,
    check_id,
    check_special_texts,
    id_in_use,
    numbered_specials,
    without_specials,
)
from gutenbpe.common.errors import GutenbpeError

_TIMESTAMP = re.compile(r"<\|\d+\.\d\d\|>")

OLD_IDS_FILE_NAME = "old_ids.json"
_OLD_IDS_VERSION = 1


def with_specials(model: Model, wanted: Specials) -> Model:
    """A copy with more special tokens, or with some moved to the ids that are given.

    An added token that is among them becomes special.
    """
    if not isinstance(wanted, Mapping):
        wanted = [t for t in check_special_texts(wanted) if t not in model.special_tokens]
    if not wanted:
        return model
    if isinstance(wanted, Mapping):
        new = numbered_specials(wanted, {}, model.vocab_size)
    else:
        unnamed = [text for text in wanted if text not in model.added_tokens]
        ids = model.named_tokens | numbered_specials(unnamed, model.extra_tokens, model.vocab_size)
        new = {text: ids[text] for text in wanted}
    staying = {i: text for text, i in model.named_tokens.items() if text not in new}
    for text, token_id in new.items():
        if token_id in staying and model.named_tokens.get(text) != token_id:
            raise id_in_use(text, token_id, repr(staying[token_id]), model.vocab_size)
    moved = {model.named_tokens[text]: i for text, i in new.items() if text in model.named_tokens}
    return model.having(
        special_tokens={**model.special_tokens, **new},
        added_tokens={text: i for text, i in model.added_tokens.items() if text not in new},
        template=model.template.renumbered(moved),
        extra_tokens=without_specials(model.extra_tokens, new),
    )


class Additions:
    """New tokens for a model, gathered call by call so that the model is copied only once."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._added: dict[str, int] = {}
        self._specials: dict[str, int] = {}
        self.vocab_size = model.vocab_size

    def add(self, texts: Iterable[str]) -> None:
        """Add tokens that are always matched. One that is a token already keeps its id."""
        free = count(self.vocab_size)
        new = {}
        for text in filter(self._is_new, check_special_texts(texts)):
            # tokenizers finds a token that it has only if GPT-2's alphabet leaves it as it is.
            is_plain = all("!" <= each <= "~" for each in text)
            known = self._ordinary_ids.get(text.encode()) if is_plain else None
            new[text] = next(free) if known is None else known
            check_id(new[text], f"the added token {text!r}")
        self._added |= new
        self.vocab_size = next(free)

    def append_specials(self, wanted: Mapping[str, int]) -> bool:
        """Add the special tokens if all are new and follow the last id, and say if they were.

        Any others need `with_specials`.
        """
        new = numbered_specials(wanted, {}, self.vocab_size)
        if not all(self._is_new(text) and i >= self.vocab_size for text, i in new.items()):
            return False
        self._specials |= new
        self.vocab_size = max(self.vocab_size, 1 + max(new.values(), default=0))
        return True

    def model(self) -> Model:
        """A copy of the model with all the new tokens."""
        model = self._model
        # As in tokenizers: were they looked for before NFC, some forms of them would be missed.
        matching = dict.fromkeys(self._added, Matching(normalized=True))
        return model.having(
            special_tokens={**model.special_tokens, **self._specials},
            added_tokens={**model.added_tokens, **self._added},
            matching={**model.matching, **matching},
            extra_tokens=without_specials(model.extra_tokens, self._added),
        )

    def _is_new(self, text: str) -> bool:
        known = (self._model.named_tokens, self._added, self._specials)
        return not any(text in tokens for tokens in known)

    @cached_property
    def _ordinary_ids(self) -> dict[bytes, int]:
        return {token: token_id for token_id, token in self._model.tokens.items()}


def truncate(model: Model, vocab_size: int) -> Model:
    """A copy with only the first merges, and the named tokens renumbered to follow them."""
    made = set(model.byte_ids) - {NO_TOKEN}
    used = made | model.names.keys()
    if type(vocab_size) is not int or not len(used) <= vocab_size <= model.vocab_size:
        raise GutenbpeError(
            f"cannot truncate to {vocab_size!r} ids; "
            f"pass a size from {len(used)} to {model.vocab_size}"
        )
    for token_id in _ids_as_made(model):
        if token_id not in used and len(used) == vocab_size:
            break
        made.add(token_id)
        used.add(token_id)
    return with_only(model, made)


def with_only(model: Model, ordinary_ids: Set[int]) -> Model:
    """A copy with only these ordinary tokens, which must include the bytes and each one's parts.

    They are renumbered from 0 in their order, and the special and added tokens follow them.
    """
    new = {old: index for index, old in enumerate(sorted(ordinary_ids))}
    merges = [
        ((a, b), made)
        for (a, b), made in zip(model.merges, model.merge_ids, strict=True)
        if made in new and a in new and b in new
    ]
    extra_ids = [old for old in model.extra_tokens if old in new]
    new |= zip(sorted(model.names.keys() - new.keys()), count(len(new)))
    for token_id in {*model.template.before, *model.template.after} - new.keys():
        raise GutenbpeError(f"the template needs the token {token_id}; keep more tokens")
    return renumbered(model, new, merges, extra_ids)


def renumbered(
    model: Model,
    new: Mapping[int, int],
    merges: Sequence[tuple[Pair, int]],
    extra_ids: Iterable[int],
) -> Model:
    """A copy with only these merges and extra tokens, and with the ids that `new` maps them to.

    Each of the `merges` is a pair and the id that it makes, in the model's present ids.
    """
    return replace(
        model,
        merges=[(new[a], new[b]) for (a, b), _ in merges],
        merge_ids=[new[made] for _, made in merges],
        byte_ids=[new.get(old, NO_TOKEN) for old in model.byte_ids],
        special_tokens={text: new[old] for text, old in model.specials_by_id.items()},
        added_tokens={text: new[old] for text, old in model.added_tokens.items()},
        extra_tokens={new[old]: model.tokens[old] for old in extra_ids},
        template=model.template.renumbered(new),
    )


def _ids_as_made(model: Model) -> Iterator[int]:
    """Yield the merges' ids in order, but each after its parts, and then the extra tokens'."""
    made = set(model.byte_ids)
    waiting: dict[int, list[tuple[Pair, int]]] = {}
    for merge in zip(model.merges, model.merge_ids, strict=True):
        pending = [merge]
        while pending:
            (a, b), token_id = pending.pop()
            if a not in made or b not in made:
                waiting.setdefault(b if a in made else a, []).append(((a, b), token_id))
                continue
            made.add(token_id)
            yield token_id
            pending += waiting.pop(token_id, ())
    if model.whole_chunks:
        yield from sorted(model.extra_tokens)


def old_ids(new: Model, old: Model) -> list[list[int]]:
    """For each id of `new`, list the ids of `old` that it stands for.

    That is the same token in `old`, or else what `old` merges its bytes into. An unused id, and a
    named token that `old` lacks, stand for none.
    """
    by_bytes = {token: i for i, token in sorted(old.tokens.items(), reverse=True)}
    rows: list[list[int]] = [[] for _ in range(new.vocab_size)]
    fresh = {}
    for token_id, token in new.tokens.items():
        if old.tokens.get(token_id) == token:
            rows[token_id] = [token_id]
        elif token in by_bytes:
            rows[token_id] = [by_bytes[token]]
        else:
            fresh[token_id] = token
    merged = native.merge_each(old.table, list(fresh.values()))
    for token_id, pieces in zip(fresh, merged, strict=True):
        rows[token_id] = pieces
    for token_id, text in new.names.items():
        if text in old.named_tokens:
            rows[token_id] = [old.named_tokens[text]]
    return rows


def dump_old_ids(new: Model, old: Model) -> bytes:
    """The bytes of the old_ids.json that maps the ids of `new` to those of `old`."""
    rows = old_ids(new, old)
    document = {"version": _OLD_IDS_VERSION, "old_vocab_size": old.vocab_size, "old_ids": rows}
    return json.dumps(document, separators=(",", ":")).encode() + b"\n"


def timestamps_note(model: Model) -> str | None:
    """A warning if new tokens follow Whisper's timestamps, and otherwise None.

    Whisper's decoders take every id after `<|notimestamps|>` for a timestamp.
    """
    last = model.named_tokens.get("<|notimestamps|>")
    if last is None:
        return None
    later = (i for i in model.vocab if i > last)
    first = next((i for i in later if not _TIMESTAMP.fullmatch(model.names.get(i, ""))), None)
    if first is None:
        return None
    return (
        f"Whisper takes every id above {last} for a timestamp, and so the new ids from {first} on: "
        "in transformers, decode_with_timestamps and return_timestamps lose their words; use this "
        "tokenizer only without timestamps"
    )
