"""Gives a model more special and added tokens."""

import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import count

from gutenbpe.bpe.ids import (
    Specials,
    check_id,
    check_special_texts,
    id_in_use,
    with_ids,
    without_specials,
)
from gutenbpe.bpe.model import Matching, Model

_TIMESTAMP = re.compile(r"<\|\d+\.\d\d\|>")


def with_specials(model: Model, wanted: Specials) -> Model:
    """Add specials, or move them to the ids given. An added token among them turns special."""
    if not isinstance(wanted, Mapping):
        wanted = [t for t in check_special_texts(wanted) if t not in model.special_tokens]
    if not wanted:
        return model
    if isinstance(wanted, Mapping):
        new = with_ids(wanted, {}, model.vocab_size)
    else:
        unnamed = [text for text in wanted if text not in model.added_tokens]
        ids = model.named_tokens | with_ids(unnamed, model.extra_tokens, model.vocab_size)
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


def timestamps_note(model: Model) -> str | None:
    """Whisper's decoders take every id after `<|notimestamps|>` for a timestamp."""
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
        """Take the specials if all are new and follow the last id. Others need `with_specials`."""
        new = with_ids(wanted, {}, self.vocab_size)
        if not all(self._is_new(text) and i >= self.vocab_size for text, i in new.items()):
            return False
        self._specials |= new
        self.vocab_size = max(self.vocab_size, 1 + max(new.values(), default=0))
        return True

    def model(self) -> Model:
        model = self._model
        # As in tokenizers: were they looked for before NFC, some spellings would be missed.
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
