"""Which tokens an encoder yields only if it looks each chunk up whole before merging."""

from itertools import pairwise

from gutenbpe.bpe.core import native
from gutenbpe.bpe.model import Model
from gutenbpe.bpe.pretokenize import patterns
from gutenbpe.bpe.pretokenize.splitter import Splitter


def needing_look_up(model: Model) -> list[bytes]:
    """The tokens that may be a whole chunk, and that the merges don't encode to their own ids."""
    texts = [token for token in model.table.tokens().values() if is_text(token)]
    merging = native.Encoder32(model.table, False, {})
    _, ends = merging.encode(Splitter("", {}).native, [*texts], None)
    spans = zip(texts, pairwise([0, *ends]), strict=True)
    unmerged = [token for token, (start, end) in spans if end - start > 1]
    candidates = (*unmerged, *model.extra_tokens.values())
    return [token for token in candidates if may_be_a_chunk(token, model.pattern)]


def may_be_a_chunk(token: bytes, expression: str) -> bool:
    """False if no text has `token` as a whole chunk."""
    if not is_text(token):
        return False
    is_one_built_in = patterns.name_of(expression) and len(patterns.steps(expression)) == 1
    if not is_one_built_in or not token.isascii():
        return True
    import regex

    return regex.fullmatch(expression, token.decode()) is not None


def is_text(token: bytes) -> bool:
    return bool(token) and token.decode(errors="ignore").encode() == token
