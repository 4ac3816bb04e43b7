"""Tokens as the page shows them: in a passage, and in the searchable table."""

import codecs
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from gutenbpe.analysis.scores.measures import Counts, token_text
from gutenbpe.bpe.codec import Codec
from gutenbpe.bpe.model import Model

PASSAGE_CHARS = 320


@dataclass(frozen=True)
class Piece:
    """Whole characters, and their tokens: several where a token ends inside a character."""

    text: str
    ids: list[int]


def choose_passage(head: bytes) -> str:
    """The first words of a document, given its first bytes."""
    text = head.decode(errors="ignore").lstrip()
    if len(text) <= PASSAGE_CHARS:
        return text
    last_space = text.rfind(" ", PASSAGE_CHARS // 2, PASSAGE_CHARS)
    return text[: last_space if last_space > 0 else PASSAGE_CHARS]


def cut_passage(model: Model, passage: str) -> list[Piece]:
    decoder = codecs.getincrementaldecoder("utf-8")()
    pieces, text, ids = [], "", []
    for token_id in Codec(model).encode(passage):
        ids.append(token_id)
        text += decoder.decode(model.tokens[token_id])
        if not decoder.getstate()[0]:
            pieces.append(Piece(text, ids))
            text, ids = "", []
    return pieces


def token_table(model: Model, merge_counts: Sequence[int], counts: Counts) -> dict[str, Any]:
    """The columns that the page's script searches and sorts, for a trained tokenizer."""
    tokens = [model.tokens[token_id] for token_id in range(256 + len(model.merges))]
    return {
        "texts": [token_text(token) for token in tokens],
        "lengths": [len(token) for token in tokens],
        "counts": counts[: len(tokens)].tolist(),
        "merges": list(model.merges),
        "mergeCounts": list(merge_counts),
    }
