"""The training options, stated once.

A field here is a key of `train` in params.yaml, a flag of `gutenbpe train` and a part of the
provenance. Every stage imports this module, so it imports neither the trainer nor the core.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import count, islice
from typing import Annotated

from gutenbpe.bpe.limits import EOT, MAX_RESERVED_TOKENS, MAX_VOCAB_SIZE
from gutenbpe.bpe.patterns import BUILT_IN, PREFIX_SPACE, resolve, widened
from gutenbpe.common.rules import (
    Listed,
    Rule,
    Section,
    Text,
    WrongValueError,
    about,
    accepted_by,
    distinct,
    expect,
    must_be,
    one_of,
    whole,
)

VocabSize = Annotated[int, whole(most=MAX_VOCAB_SIZE)]
"""The least is `TrainOptions.unmerged_size`."""

SUPERWORDS_SAMPLE_BYTES = 100_000_000

_ROLES = ("bos", "eos", "pad")


def _are_roles(value: object) -> bool:
    return isinstance(value, Mapping) and all(
        role in _ROLES and isinstance(text, str) for role, text in value.items()
    )


def _as_shares(value: object) -> object:
    if not isinstance(value, Mapping):
        raise must_be("a mapping from a group to its share, as {en: 0.8, fr: 0.2}", value)
    for group, share in value.items():
        if not isinstance(group, str):
            raise WrongValueError(f"names the group {group!r}, which must be put in quotes")
        if type(share) not in (int, float) or not 0 <= share < math.inf:
            raise must_be("a share such as 0.2, without quotes and not below 0", share, group)
    return value


@dataclass(frozen=True)
class TrainOptions(Section):
    """How the tokenizer is trained."""

    vocab_size: Annotated[VocabSize, about("Bytes, merges and special tokens together.")]
    pattern: Annotated[
        str,
        about("A name, such as gpt4, o200k, qwen or none, or an expression."),
        expect("text (put it in quotes)", lambda value: isinstance(value, str)),
        accepted_by(resolve),
    ] = "gpt4"
    special_tokens: Annotated[Listed[Text], about("They take the last ids."), distinct()] = (EOT,)
    min_frequency: Annotated[int, about("Stop when no pair is seen this often."), whole(1)] = 1
    tie_break: Annotated[
        str, about("Which of equal pairs wins."), one_of("smallest_ids", "greatest_bytes")
    ] = "smallest_ids"
    normalizer: Annotated[
        str, about("nfc composes accents and the like before text is cut."), one_of("none", "nfc")
    ] = "none"
    mix: Annotated[
        Mapping[str, float],
        about("A group's share of training. Groups that are not named divide what is left."),
        Rule(_as_shares, {"additionalProperties": {"type": "number", "minimum": 0}}, raw=True),
    ] = field(default_factory=dict)
    superwords: Annotated[
        float,
        about("The share of the merges that may span words, such as 0.2."),
        expect(
            "a share from 0 to 1, such as 0.2",
            lambda value: type(value) in (int, float) and 0 <= value <= 1,
            minimum=0,
            maximum=1,
        ),
    ] = 0
    superwords_sample_bytes: Annotated[
        int, about("The most text that those merges are learned from."), whole(10_000, 10**12)
    ] = SUPERWORDS_SAMPLE_BYTES
    max_token_bytes: Annotated[
        int | None, about("Learn no token of more bytes than this."), whole(1)
    ] = None
    whole_characters: Annotated[
        bool,
        about("Learn only whole UTF-8 characters, and the start of a single one."),
        expect("true or false", lambda value: isinstance(value, bool)),
    ] = False
    roles: Annotated[
        Mapping[str, str],
        about("The special token for bos, eos or pad. eos separates documents."),
        expect(
            "a mapping from bos, eos or pad to a special token's text",
            _are_roles,
            propertyNames={"enum": list(_ROLES)},
        ),
    ] = field(default_factory=dict)
    reserved_tokens: Annotated[
        int, about("How many spare special tokens follow those."), whole(0, MAX_RESERVED_TOKENS)
    ] = 0
    base: Annotated[
        Text | None, about("A tokenizer's file or folder, to extend or prune to vocab_size.")
    ] = None

    @property
    def unmerged_size(self) -> int:
        """How many ids there are before the first merge."""
        return 256 + len(self.special_tokens) + self.reserved_tokens

    def all_specials(self) -> list[str]:
        """The listed special tokens, and then the spare ones, in the order of their ids."""
        listed = set(self.special_tokens)
        spare = (text for number in count() if (text := f"<|reserved_{number}|>") not in listed)
        return [*self.special_tokens, *islice(spare, self.reserved_tokens)]

    def check_superwords(self, *section: str) -> None:
        if self.superwords and not widened(expression := resolve(self.pattern)):
            raise WrongValueError(not_widened(expression), *section, "superwords")

    def check_roles(self, *section: str) -> None:
        """`section` is where the options stand in a file."""
        for role, text in self.roles.items():
            if text not in self.all_specials():
                listing = ".".join([*section, "special_tokens"])
                problem = f"gives {role} to {text!r}, which {listing} lacks; add it there"
                raise WrongValueError(problem, *section, "roles")


def not_widened(expression: str) -> str:
    """Why superwords can't be learned under this pattern."""
    if not expression:
        return "has no use with the pattern none, whose tokens span words already; set it to 0"
    names = ", ".join(name for name in BUILT_IN if BUILT_IN[name])
    kind = "that adds a prefix space" if PREFIX_SPACE in expression else "of your own"
    return f"cannot widen a pattern {kind}; set it to 0, or use one of {names}"
