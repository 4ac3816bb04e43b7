"""The public class, `Tokenizer`."""

import codecs
import operator
import os
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from gutenbpe.bpe import editing, formats, patterns
from gutenbpe.bpe.codec import Allowed, Codec, Ids, Span, encode_file
from gutenbpe.bpe.editing import old_ids
from gutenbpe.bpe.model import EOT, Model, Pair, Specials
from gutenbpe.bpe.splitter import documents_in, each_text
from gutenbpe.bpe.train import training
from gutenbpe.bpe.train.base import Base, load_base
from gutenbpe.bpe.train.options import SUPERWORDS_SAMPLE_BYTES, TrainOptions
from gutenbpe.common.errors import GutenbpeError, warn
from gutenbpe.common.files import StrPath

# Turns what callers pass to `Tokenizer` into the plain values that the library checks.


def train_options(
    vocab_size: int,
    *,
    special_tokens: Sequence[str],
    min_frequency: int,
    superwords: float,
    superwords_sample_bytes: int,
    max_token_bytes: int | None,
    roles: Mapping[str, str] | None,
    reserved_tokens: int,
    **others: Any,
) -> TrainOptions:
    specials = plain_specials(special_tokens)
    if isinstance(specials, Mapping):
        raise GutenbpeError(
            "training numbers the special tokens itself, so pass a list; to choose their ids, "
            "train with special_tokens=() and call register_special_tokens"
        )
    if not isinstance(max_token_bytes, bool):  # True is no way to ask for a limit of one byte
        max_token_bytes = plain_int(max_token_bytes)
    return TrainOptions(
        plain_int(vocab_size),
        special_tokens=specials,
        min_frequency=plain_int(min_frequency),
        superwords=float(superwords) if isinstance(superwords, np.floating) else superwords,
        superwords_sample_bytes=plain_int(superwords_sample_bytes),
        max_token_bytes=max_token_bytes,
        roles={} if roles is None else roles,
        reserved_tokens=plain_int(reserved_tokens),
        **others,
    )


def plain_specials(special_tokens: Specials | None) -> Mapping[str, int] | Sequence[str]:
    """A set is sorted, since its order, and so its ids, would differ from one run to the next."""
    if isinstance(special_tokens, Mapping):
        return {text: plain_int(token_id) for text, token_id in special_tokens.items()}
    if isinstance(special_tokens, set | frozenset):
        return sorted(special_tokens, key=str)
    if special_tokens is None:
        return ()
    return special_tokens if isinstance(special_tokens, Sequence) else list(special_tokens)


def plain_int(value: Any) -> Any:
    """A numpy integer as an int. Anything else is left for its own check to refuse."""
    return operator.index(value) if hasattr(value, "__index__") else value


# The public class.

_ITERABLE_BATCH_BYTES = 4096
_ADDING = threading.RLock()


class Tokenizer:
    """A byte-level BPE tokenizer. It can be pickled, and shared between threads.

    >>> tok = Tokenizer.train("aaabdaaabac", 260)
    >>> tok.encode("aaabdaaabac")
    [258, 100, 258, 97, 99]
    >>> tok.decode([258, 100])
    'aaabd'
    """

    def __init__(
        self,
        vocab: Mapping[int, bytes],
        merges: Iterable[tuple[bytes, bytes]],
        special_tokens: Specials | None = None,
        *,
        pattern: str = "gpt2",
    ) -> None:
        """Keep the ids of `vocab`. A special takes its id there, or else the next free one."""
        expression = patterns.resolve(pattern)
        tokens = {plain_int(token_id): token for token_id, token in dict(vocab).items()}
        self._codec = Codec(
            Model.from_vocab(expression, tokens, merges, plain_specials(special_tokens))
        )

    @classmethod
    def _of(cls, model: Model) -> Self:
        tokenizer = cls.__new__(cls)
        tokenizer._codec = Codec(model)
        return tokenizer

    @property
    def _codec(self) -> Codec:
        """Tokens that were added wait until it is next needed, so many calls rebuild it once."""
        if self._additions is not None:
            with _ADDING:
                if self._additions is not None:
                    self._codec = Codec(self._additions.model())
        return self._built

    @_codec.setter
    def _codec(self, codec: Codec) -> None:
        self._built = codec
        self._additions: editing.Additions | None = None

    def _adding(self) -> editing.Additions:
        if self._additions is None:
            self._additions = editing.Additions(self._built.model)
        return self._additions

    @classmethod
    def train(
        cls,
        texts: str | Iterable[str | Iterable[str]],
        vocab_size: int,
        *,
        pattern: str = "gpt4",
        special_tokens: Sequence[str] = (EOT,),
        min_frequency: int = 1,
        tie_break: str = "smallest_ids",
        normalizer: str = "none",
        superwords: float = 0,
        superwords_sample_bytes: int = SUPERWORDS_SAMPLE_BYTES,
        max_token_bytes: int | None = None,
        whole_characters: bool = False,
        roles: Mapping[str, str] | None = None,
        reserved_tokens: int = 0,
        base: "StrPath | Tokenizer | None" = None,
        threads: int | None = None,
    ) -> Self:
        """Learn merges from one text, or from documents. `vocab_size` counts the specials too.

        Text is cut at special tokens, which are never learned from. `pattern` is `ascii`, `gpt2`,
        `gpt4`, `code`, `none` or an expression. If pairs run out, the tokenizer is smaller.
        `superwords` is the share of the merges that may span words. They come last, and are
        learned from a sample of at most `superwords_sample_bytes`.
        No token is longer than `max_token_bytes`, and with `whole_characters` each is whole
        characters or the start of one.
        `roles` gives bos, eos or pad to specials, and `reserved_tokens` adds that many spare ones.
        `base` is a tokenizer, or its file, to go on from: its ids, pattern and normalizer stay.
        """
        options = train_options(
            vocab_size,
            pattern=pattern,
            special_tokens=special_tokens,
            min_frequency=min_frequency,
            tie_break=tie_break,
            normalizer=normalizer,
            superwords=superwords,
            superwords_sample_bytes=superwords_sample_bytes,
            max_token_bytes=max_token_bytes,
            whole_characters=whole_characters,
            roles=roles,
            reserved_tokens=reserved_tokens,
            base=_path_of(base),
        )
        start = _base_of(base, options)
        trained = training.train(documents_in(texts), options, threads=threads, base=start)
        return cls._of(trained.model)

    @classmethod
    def train_files(
        cls,
        paths: StrPath | Iterable[StrPath],
        vocab_size: int,
        *,
        pattern: str = "gpt4",
        special_tokens: Sequence[str] = (EOT,),
        min_frequency: int = 1,
        tie_break: str = "smallest_ids",
        normalizer: str = "none",
        superwords: float = 0,
        superwords_sample_bytes: int = SUPERWORDS_SAMPLE_BYTES,
        max_token_bytes: int | None = None,
        whole_characters: bool = False,
        roles: Mapping[str, str] | None = None,
        reserved_tokens: int = 0,
        base: "StrPath | Tokenizer | None" = None,
        threads: int | None = None,
        field: str = "text",
        kind: str = "auto",
        missing: str = "refuse",
    ) -> Self:
        """As `train`, on files or folders of text, JSON, CSV, Parquet or Arrow, as a stream.

        A record's text is in `field`. `kind` gives a format that a file's name doesn't show, and
        `missing="skip"` passes over records that lack the field.
        """
        from gutenbpe.bpe.train.training import train_from_files
        from gutenbpe.corpus.readers.options import ReadOptions
        from gutenbpe.corpus.readers.reader import Reader

        options = train_options(
            vocab_size,
            pattern=pattern,
            special_tokens=special_tokens,
            min_frequency=min_frequency,
            tie_break=tie_break,
            normalizer=normalizer,
            superwords=superwords,
            superwords_sample_bytes=superwords_sample_bytes,
            max_token_bytes=max_token_bytes,
            whole_characters=whole_characters,
            roles=roles,
            reserved_tokens=reserved_tokens,
            base=_path_of(base),
        )
        files = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
        for path in files:
            os.stat(path)  # a missing file is a FileNotFoundError
        reader = Reader.of_paths(files, ReadOptions(field, kind, missing))
        return cls._of(train_from_files(reader, options, threads, _base_of(base, options)).model)

    @classmethod
    def load(
        cls,
        path: StrPath,
        *,
        pattern: str | None = None,
        special_tokens: Specials | None = None,
        normalizer: str | None = None,
    ) -> Self:
        """Read a tokenizer's file or folder in any format. A tiktoken file needs `pattern`."""
        specials = plain_specials(special_tokens)
        model = formats.load(path, pattern=pattern, special_tokens=specials, normalizer=normalizer)
        return cls._of(model)

    @classmethod
    def from_files(
        cls,
        vocab_path: StrPath,
        merges_path: StrPath,
        special_tokens: Specials | None = None,
        *,
        pattern: str | None = None,
    ) -> Self:
        """Read `vocab.json` and `merges.txt`, or pickles of what the constructor takes.

        The pattern is by default that of a `tokenizer.json` beside them, or else `gpt2`.
        """
        specials = plain_specials(special_tokens)
        return cls._of(formats.load_pair(vocab_path, merges_path, specials, pattern=pattern))

    def save(self, path: StrPath, format: str = "gutenbpe") -> None:
        """Write as gutenbpe, huggingface, tiktoken, gpt2, minbpe, quickbpe or ycode."""
        if note := formats.save(self._codec.model, path, format).note:
            warn(note)

    def encode(
        self, text: str, allowed_special: Allowed = (), *, add_special_tokens: bool = False
    ) -> list[int]:
        """Special tokens are plain text, unless `allowed_special` is "all" or holds them.

        `add_special_tokens` puts the ids of the tokenizer's template, if any, around the text's.
        """
        ids = self._codec.encode(text, allowed_special)
        return self._in_template(ids) if add_special_tokens else ids

    def encode_with_offsets(
        self, text: str, allowed_special: Allowed = (), *, add_special_tokens: bool = False
    ) -> tuple[list[int], list[Span]]:
        """As `encode`, with each id's start and end in characters. The template's have (0, 0).

        >>> Tokenizer.train("ab ab", 258).encode_with_offsets("abé")
        ([256, 195, 169], [(0, 2), (2, 3), (2, 3)])
        """
        ids, spans = self._codec.encode_with_offsets(text, allowed_special)
        if not add_special_tokens:
            return ids, spans
        before, after = ([(0, 0)] * len(side) for side in self._codec.model.template)
        return self._in_template(ids), before + spans + after

    def count(
        self, text: str, allowed_special: Allowed = (), *, add_special_tokens: bool = False
    ) -> int:
        """How many ids `encode` would return, without building their list."""
        around = sum(map(len, self._codec.model.template)) if add_special_tokens else 0
        return self._codec.count(text, allowed_special) + around

    def encode_ordinary(self, text: str) -> list[int]:
        """Encode with every special token as plain text."""
        return self._codec.encode(text)

    def encode_batch(
        self,
        texts: Iterable[str],
        allowed_special: Allowed = (),
        *,
        add_special_tokens: bool = False,
        threads: int | None = None,
    ) -> list[list[int]]:
        """Encode each text, in parallel."""
        if isinstance(texts, str | bytes):
            raise TypeError("encode_batch takes several texts; for one, call encode")
        codec = self._codec
        splitter = codec.splitter(allowed_special)
        parts = list(codec.encode_locally(each_text(texts), splitter, threads))
        ids = codec.to_list(codec.join(part.ids for part in parts))
        starts = [start for part in parts for start in part.starts.tolist()]
        rows = [ids[start:end] for start, end in pairwise([*starts, len(ids)])]
        return list(map(self._in_template, rows)) if add_special_tokens else rows

    def encode_iterable(
        self, pieces: Iterable[str | bytes], allowed_special: Allowed = ()
    ) -> Iterator[int]:
        """Yield the ids of the pieces joined into one text, wherever they break."""
        codec = self._codec
        splitter = codec.splitter(allowed_special)
        parts = codec.encode_locally([pieces], splitter, 1, _ITERABLE_BATCH_BYTES)
        return (token_id for part in parts for token_id in codec.to_list(part.ids))

    def encode_to_numpy(
        self, text: str, allowed_special: Allowed = (), *, threads: int | None = None
    ) -> Ids:
        """Encode to uint16 where the ids fit, and else uint32."""
        codec = self._codec
        parts = codec.encode_locally(each_text([text]), codec.splitter(allowed_special), threads)
        return codec.join((part.ids for part in parts), len(text) // 2)

    def encode_file(
        self,
        path: StrPath,
        out: StrPath | None = None,
        *,
        allowed_special: Allowed = "all",
        dtype: DTypeLike | None = None,
    ) -> Ids:
        """Encode a UTF-8 file in parallel. Special tokens in it are allowed by default.

        With `out`, a `.npy` or `.bin` file, the ids stream there and the array is mapped from it.
        `dtype` is uint16, int32 or uint32; by default the smaller unsigned one that fits.
        """
        return encode_file(self._codec, path, out, allowed_special, dtype)

    def decode(self, ids: Iterable[int] | Ids, skip_special: bool = False) -> str:
        """Invalid UTF-8 becomes U+FFFD; `decode_bytes` loses nothing."""
        return self._codec.decode(ids, skip_special=skip_special).decode(errors="replace")

    def decode_bytes(self, ids: Iterable[int] | Ids) -> bytes:
        return self._codec.decode(ids)

    def decode_iterable(self, ids: Iterable[int]) -> Iterator[str]:
        """Yield text as the ids arrive, holding back part of a character until it is whole."""
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        for token_id in ids:
            if text := decoder.decode(self.token_bytes(token_id)):
                yield text
        if text := decoder.decode(b"", final=True):
            yield text

    def token_bytes(self, id: int) -> bytes:
        return self._codec.decode([id])

    @property
    def merges(self) -> list[Pair]:
        """The pairs of ids, in the order that they merge."""
        return list(self._codec.model.merges)

    @property
    def byte_merges(self) -> list[tuple[bytes, bytes]]:
        return self._codec.model.byte_merges.copy()

    @property
    def vocab(self) -> dict[int, bytes]:
        """The bytes of every id, the special ones included. A copy: for one id, `token_bytes`."""
        return self._codec.model.vocab.copy()

    @property
    def pattern(self) -> str:
        """The expression. Empty for `none`."""
        return self._codec.model.pattern

    @property
    def special_tokens(self) -> dict[str, int]:
        return dict(self._codec.model.special_tokens)

    @property
    def added_tokens(self) -> dict[str, int]:
        """The tokens that are matched in any text, and are not special."""
        return dict(self._codec.model.added_tokens)

    @property
    def normalizer(self) -> str:
        """`nfc` or `none`."""
        return self._codec.model.normalizer

    @property
    def roles(self) -> dict[str, str]:
        """The tokens that serve as `bos`, `eos`, `pad` and so on. A copy: to change it, set it."""
        return self._codec.model.all_roles

    @roles.setter
    def roles(self, roles: Mapping[str, str]) -> None:
        if not isinstance(roles, Mapping):
            raise TypeError(f'pass roles with their tokens, such as {{"pad": "{EOT}"}}')
        self._codec = Codec(self._codec.model.having(roles=dict(roles)))

    @property
    def chat_template(self) -> str | None:
        """The Jinja that transformers' `apply_chat_template` runs.

        Set "chatml" for ChatML's. That makes `<|im_end|>` the eos token, unless a role names one.
        """
        return self._codec.model.chat_template

    @chat_template.setter
    def chat_template(self, template: str | None) -> None:
        model = self._codec.model
        if template == "chatml":
            from gutenbpe.bpe import chat  # Jinja is slow to import

            chat.check_template(chat.CHATML, model, "the special tokens")
            self._codec = Codec(chat.with_template(model, chat.CHATML, model.roles))
        else:
            self._codec = Codec(model.having(chat_template=template))

    @property
    def eot_id(self) -> int | None:
        """The id of the eos role: by default `<|endoftext|>`, if that is a special token."""
        return self._codec.model.eot_id

    @property
    def vocab_size(self) -> int:
        """The highest id plus one."""
        return (self._additions or self._built.model).vocab_size

    def register_special_tokens(self, special_tokens: Mapping[str, int]) -> None:
        """Add special tokens, or move them to other ids. An id in other use is an error."""
        if not isinstance(special_tokens, Mapping):
            raise TypeError(f'pass texts with their ids, such as {{"{EOT}": {self.vocab_size}}}')
        wanted = plain_specials(special_tokens)
        with _ADDING:
            if not (isinstance(wanted, Mapping) and self._adding().append_specials(wanted)):
                self._codec = Codec(editing.with_specials(self._codec.model, wanted))

    def add_tokens(self, texts: Iterable[str]) -> None:
        """Add tokens that are always matched, and never skipped in decoding. They take new ids."""
        if isinstance(texts, Mapping):
            raise TypeError("added tokens take the next free ids, so pass a list of their texts")
        if isinstance(texts, str):
            raise GutenbpeError(f"added tokens come as a list: pass [{texts!r}]")
        distinct = list(dict.fromkeys(plain_specials(texts)))
        with _ADDING:
            self._adding().add(distinct)

    def truncate(self, vocab_size: int) -> Self:
        """A smaller copy: the first merges, then the specials, renumbered to follow them."""
        return self._of(editing.truncate(self._codec.model, plain_int(vocab_size)))

    def prune(
        self,
        texts: str | Iterable[str | Iterable[str]],
        vocab_size: int,
        *,
        threads: int | None = None,
    ) -> Self:
        """A smaller copy, without the tokens that the texts need least. The ids close up.

        >>> Tokenizer.train("ab ab cd", 259, pattern="[a-z]+").prune("cd", 258).byte_merges
        [(b'c', b'd')]
        """
        size = plain_int(vocab_size)
        if isinstance(size, int) and size > self.vocab_size:
            raise GutenbpeError(
                f"cannot prune {self.vocab_size} ids to {size}; to add tokens, train with base="
            )
        return self.train(texts, size, base=self, threads=threads)

    def old_ids(self, old: "StrPath | Tokenizer") -> list[list[int]]:
        """For each id, the ids of `old` that it stands for, to carry a model's embeddings over.

        A token that `old` has stands for its one id there, and a new special token for none.

        >>> old = Tokenizer.train("ab", 258)
        >>> Tokenizer.train("abc", 259, base=old).old_ids(old)[256:]
        [[256], [257], [256, 99]]
        """
        own = TrainOptions(self.vocab_size, self.pattern)
        model = old._codec.model if isinstance(old, Tokenizer) else load_base(old, own)
        return old_ids(self._codec.model, model)

    def _in_template(self, ids: list[int]) -> list[int]:
        before, after = self._codec.model.template
        return [*before, *ids, *after]

    def __getstate__(self) -> dict[str, Any]:
        state = {"_codec": self._codec, **vars(self)}
        del state["_built"], state["_additions"]
        return state

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        for name, value in state.items():
            setattr(self, name, value)

    def __eq__(self, other: object) -> bool:
        """Equal tokenizers give the same ids and export alike, whichever files they came from."""
        if not isinstance(other, Tokenizer):
            return NotImplemented
        return self._codec.model.same_as(other._codec.model)

    def __hash__(self) -> int:
        """Of what no method changes."""
        return hash((self.pattern, len(self._codec.model.merges)))

    def __repr__(self) -> str:
        pattern = patterns.name_of(self.pattern) or self.pattern
        return f"<Tokenizer of {self.vocab_size} ids, pattern {pattern!r}>"


def _path_of(base: StrPath | Tokenizer | None) -> str | None:
    if not isinstance(base, str | os.PathLike | Tokenizer | None):
        raise TypeError(f"base is a gutenbpe Tokenizer or a path, not a {type(base)}")
    return None if base is None or isinstance(base, Tokenizer) else os.fspath(base)


def _base_of(base: StrPath | Tokenizer | None, options: TrainOptions) -> Base | None:
    return Base(base._codec.model, options) if isinstance(base, Tokenizer) else None
