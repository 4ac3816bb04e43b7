"""Cuts documents into batches that can be counted or encoded apart, in any order."""

import codecs
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gutenbpe.bpe import custom_patterns, patterns
from gutenbpe.bpe.core import native
from gutenbpe.bpe.limits import MAX_CHUNK_BYTES
from gutenbpe.bpe.model import Matching
from gutenbpe.common.cluster import require_same
from gutenbpe.common.decoding import utf8
from gutenbpe.common.errors import GutenbpeError, InvalidTextError
from gutenbpe.common.files import StrPath, read_blocks
from gutenbpe.common.pools import FileSpan

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


# The unit of work for counting and encoding.

Piece = bytes | memoryview

_PIECE_WEIGHT = 32
_WIDEST_GAP = 4096


@dataclass
class Batch:
    """Pieces of text. Splitting each alone gives the chunks of the whole."""

    pieces: list[Piece] = field(default_factory=list)
    openings: list[int] = field(default_factory=list)
    """The indices of the pieces that begin a document."""
    size: int = 0
    group: str = ""
    """Of all its text, where training mixes groups."""

    def weight(self) -> int:
        """Its size, and something for each piece, so that no full batch counts as a small one."""
        return self.size + _PIECE_WEIGHT * len(self.pieces)

    def __reduce__(self) -> tuple[Any, ...]:
        return Batch, (list(map(bytes, self.pieces)), self.openings, self.size, self.group)


class BatchInFile(Batch):
    """Its pieces lie close together in one file, and whoever first asks for them reads them."""

    def __init__(self, span: FileSpan) -> None:
        self.span = span
        self.bounds: list[tuple[int, int]] = []
        self.openings = []

    def reaches(self, piece: FileSpan) -> bool:
        return piece.path == self.span.path and 0 <= piece.start - self.span.end <= _WIDEST_GAP

    def add(self, piece: FileSpan, *, opens: bool) -> None:
        start, end = piece.start - self.span.start, piece.end - self.span.start
        if opens:
            self.openings.append(len(self.bounds))
        self.bounds.append((start, end))
        self.span = self.span.part(0, end)
        self.size += end - start

    @cached_property
    def pieces(self) -> list[Piece]:  # type: ignore[override]
        data = memoryview(self.span.read())
        return [data[start:end] for start, end in self.bounds]

    def weight(self) -> int:
        return self.size + _PIECE_WEIGHT * len(self.bounds)

    def __reduce__(self) -> tuple[Any, ...]:
        state = {key: value for key, value in vars(self).items() if key != "pieces"}
        return BatchInFile, (self.span,), state


# Whatever the caller has, as blocks of UTF-8.

Text = str | bytes | Iterable[str | bytes]
"""The text of one document. A long one comes in parts, which may break anywhere."""


def each_text(texts: Iterable[str]) -> Iterator[str]:
    """Refuse what would iterate to something else than its text, as a record does to its keys."""
    _refuse_records(texts)
    for text in texts:
        if not isinstance(text, str | bytes):
            _refuse_records(text)
            raise TypeError(f"a text must be a str, not {type(text).__name__}")
        yield text


def documents_in(texts: str | Iterable[str | Iterable[str]]) -> Iterator[Text]:
    """What there is to train on. An item may be a batch of documents, or a stream of just one."""
    _refuse_records(texts)
    for item in [texts] if isinstance(texts, str | bytes) else texts:
        if isinstance(item, str | bytes | Iterator):
            yield item
        else:
            yield from each_text(item if isinstance(item, Iterable) else [item])


def _refuse_records(value: object) -> None:
    if isinstance(value, os.PathLike):
        raise TypeError(f"{value} is a path, not a text; call train_files or encode_file")
    if isinstance(value, Mapping) or hasattr(value, "columns"):
        raise TypeError(
            f"a {type(value).__name__} is not a text; pass the field that holds it, "
            'such as row["text"] for each row'
        )


def blocks_of(document: Text, size: int) -> Iterator[bytes]:
    """The document in blocks of at most `size` bytes or characters."""
    half = ""  # a high surrogate, which waits for the low one that may follow
    for part in (document,) if isinstance(document, str | bytes) else document:
        if not isinstance(part, str | bytes):
            raise TypeError(f"text must be str or UTF-8 bytes, not {type(part).__name__}")
        for start in range(0, len(part), size):
            block = part[start : start + size]
            if isinstance(block, bytes):
                yield utf8(half) + block
                half = ""
            else:
                block = half + block
                half = block[-1] if "\ud800" <= block[-1] < "\udc00" else ""
                yield utf8(block.removesuffix(half))
    if half:
        yield utf8(half)


@contextmanager
def naming_invalid_text(paths: Sequence[StrPath]) -> Iterator[None]:
    """If the block meets invalid UTF-8, find which of the files holds it, and where."""
    try:
        yield
    except InvalidTextError:
        for path in paths:
            if Path(path).is_file() and (line := _first_invalid_line(path)):
                raise InvalidTextError(
                    f"{path}, line {line}: not valid UTF-8; convert the file, with iconv for one"
                ) from None
        raise


def _first_invalid_line(path: StrPath) -> int | None:
    decoder = codecs.getincrementaldecoder("utf-8")()
    line = 1
    try:
        for block in read_blocks(path):
            line += decoder.decode(block).count("\n")
        decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        return line + error.object.count(b"\n", 0, error.start)
    return None


# Cuts documents into batches that can be counted or encoded apart, in any order.

BATCH_BYTES = 1 << 20
_MOST_PIECES = 1 << 14
_SEAM_SEARCH_BYTES = 4096
_SEAMS_TRIED = 16


class Splitter:
    """A pattern, and the normalizer and the special or added tokens that come before it."""

    def __init__(
        self,
        expression: str,
        specials: Mapping[str, int],
        matching: Mapping[str, Matching] | None = None,
        normalizer: str = "none",
    ) -> None:
        self.expression = expression
        self._arguments = (expression, specials, matching, normalizer)
        self._scanner = patterns.scanner_of(expression)
        self.is_custom = self._scanner is None
        self.is_wide = patterns.is_wide(expression)
        options = [(matching or {}).get(text, Matching()) for text in specials]
        tokens = [
            (text.encode(), token_id, *each)
            for (text, token_id), each in zip(specials.items(), options, strict=True)
        ]
        self._nfc = nfc = normalizer == "nfc"
        adds_spaces = patterns.PREFIX_SPACE in patterns.steps(expression)
        scanner = native.Pattern[self._scanner or "none"]
        self.native = native.Splitter(
            scanner, MAX_CHUNK_BYTES, tokens, nfc, adds_spaces, self.is_wide
        )
        strips = any(each.lstrip or each.rstrip for each in options)
        shares_ids = len(set(specials.values())) < len(specials)
        self.changes_text = nfc or adds_spaces or strips or shares_ids
        """Whether the ids of a text may decode to another."""

    def with_pattern(self, expression: str) -> "Splitter":
        return Splitter(expression, *self._arguments[1:])

    def __reduce__(self) -> tuple[Any, ...]:
        return Splitter, self._arguments, self._versions()

    def __setstate__(self, versions: str) -> None:
        require_same(self._versions(), versions)

    def _versions(self) -> str:
        """What must be equal on two machines, besides our Python, for the chunks to be."""
        core = f"core {native.SOURCE_SHA256[:12]}"
        if not self.is_custom:
            return core
        import regex

        return f"{core} with regex {regex.__version__}"

    def lengths(self, pieces: list[Piece]) -> bytes | None:
        """What the core needs to know of a custom pattern's chunks; None for a built-in one."""
        if not self.is_custom:
            return None
        segments = [segment for piece in pieces for segment in self.native.segments(piece)]
        return custom_patterns.chunk_lengths(self.expression, segments)

    def spelled(self, piece: Piece, spell: Callable[[int], bytes]) -> bytes:
        """What the piece's ids decode to. `spell` gives the bytes of a special or added token."""
        return self.native.normalized(piece, self._lengths_if_spaced(piece), spell)

    def aligned(
        self, piece: Piece, spell: Callable[[int], bytes]
    ) -> "tuple[NDArray[np.int64], NDArray[np.int64]]":
        """For each byte of `spelled`, the characters of the piece where it starts and ends."""
        import numpy as np

        found = self.native.aligned(piece, self._lengths_if_spaced(piece), spell)
        spans = np.frombuffer(found, np.int64)
        return spans[::2], spans[1::2]

    def _lengths_if_spaced(self, piece: Piece) -> bytes | None:
        return self.lengths([piece]) if patterns.PREFIX_SPACE in self.expression else None

    def batches(self, documents: Iterable[Text], size: int | None = None) -> Iterator[Batch]:
        """Gather short documents, and cut long ones, into batches of about `size` bytes."""
        for is_in_file, run in groupby(documents, lambda document: type(document) is FileSpan):
            gather: Any = self._batches_in_file if is_in_file else self._batches_in_memory
            yield from gather(run, size or BATCH_BYTES)

    def _batches_in_file(self, documents: Iterable[FileSpan], size: int) -> Iterator[Batch]:
        """Only a long document is read here, to find where it can be cut."""
        batch = None
        for document in documents:
            for piece in [document] if len(document) <= 2 * size else self._parts(document, size):
                if batch and not batch.reaches(piece):
                    yield batch
                    batch = None
                batch = batch or BatchInFile(piece)
                batch.add(piece, opens=piece.start == document.start)
                if 2 * batch.size >= size or len(batch.bounds) >= _MOST_PIECES:
                    yield batch
                    batch = None
        if batch:
            yield batch

    def _parts(self, document: FileSpan, size: int) -> Iterator[FileSpan]:
        start = 0
        for length in filter(None, map(len, self._pieces(document, size))):
            yield document.part(start, start + length)
            start += length

    def _batches_in_memory(self, documents: Iterable[Text], size: int) -> Iterator[Batch]:
        batch = Batch()
        for document in documents:
            batch.openings.append(len(batch.pieces))
            for piece in self._pieces(document, size):
                batch.pieces.append(piece)
                batch.size += len(piece)
                if 2 * batch.size >= size or len(batch.pieces) >= _MOST_PIECES:
                    yield batch
                    batch = Batch()
        if batch.pieces:
            yield batch

    def _settled(self, text: Piece) -> int:
        """How many bytes can be split on their own, whatever follows."""
        cut = self.native.settled(text)
        return max(cut, self._last_cut_at_a_seam(text)) if self.is_custom else cut

    def _last_cut_at_a_seam(self, text: Piece) -> int:
        """A seam may lie inside skipped text, so it is tried between the seams on either side."""
        start = max(len(text) - _SEAM_SEARCH_BYTES, 0)
        found = (
            start + at for at in custom_patterns.last_seams(self.expression, bytes(text[start:]))
        )
        places = list(
            islice((at for at in found if self.native.allows_cut(text, at)), _SEAMS_TRIED)
        )
        for last, cut, first in zip(places, places[1:], places[2:], strict=False):
            around = bytes(text[max(first - 8, 0) : last + 8])
            if self._nfc and native.to_nfc(around) != around:
                continue
            if self.lengths([text[first:last]]) == self.lengths([text[first:cut], text[cut:last]]):
                return cut
        return 0

    def _pieces(self, document: Text, size: int) -> Iterator[Piece]:
        held: list[Piece] = []
        held_bytes = 0
        enough = size
        for block in blocks_of(document, size):
            held.append(block)
            held_bytes += len(block)
            if held_bytes < enough:
                continue
            # Cutting just after the seam, where that can be done, spares copying the block.
            before = held_bytes - len(block)
            seam = b"".join([*held[:-1], block[: size // 64]]) if before < size // 64 else b""
            if (cut := self._settled(seam)) > before:
                yield seam[:cut]
                text = memoryview(block)[cut - before :]
            else:
                text = memoryview(b"".join(held))
            if cut := self._settled(text):
                yield text[:cut]
            held, held_bytes = [text[cut:]], len(text) - cut
            enough = max(size, 2 * held_bytes)  # doubling keeps a text with no cut linear
            if self._scanner == "none" and held_bytes > MAX_CHUNK_BYTES + size:
                raise GutenbpeError(
                    f"without a pattern a document is one chunk, and this one is over the limit "
                    f"of {MAX_CHUNK_BYTES >> 20} MiB; use a pattern, or pass shorter documents"
                )
        yield b"".join(held)
