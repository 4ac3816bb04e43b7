"""Shards: the documents of a token file, shuffled, in files of a set size."""

import hashlib
from array import array
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from gutenbpe.common.errors import GutenbpeError
from gutenbpe.common.files import atomic_write, stable_read
from gutenbpe.common.wording import progress
from gutenbpe.tokens import formats, tokenfiles

_ROUNDS = 8
_LEAST_HALF_BITS = 6
"""A narrower network would reach some orders more often than others."""
_BLOCK = 1 << 16

Span = tuple[int, int]
"""Where some ids start and end in the token file."""


def write_shards(
    tokens: Path,
    offsets: Path,
    prefix: Path,
    *,
    kind: str,
    shard_tokens: int,
    seed: int,
    vocab_size: int,
    separator: int,
) -> None:
    """Write `PREFIX_000000` and on, as `npy`, `llmc` or `megatron`.

    `offsets` has the start of each document in `tokens`. In the shards, all end in `separator`.
    """
    place, write = _KINDS[kind]
    if kind == "llmc":  # the params were checked, but a base may have ids past `train.vocab_size`
        formats.check_shard_tokens(shard_tokens, vocab_size)
    with stable_read(tokens) as file:
        source = _Source(file, tokens, vocab_size, separator)
        placed = place(source.documents(offsets, seed), shard_tokens)
        with progress("sharding", source.length, " ids") as advance:
            for number, members in groupby(placed, key=itemgetter(0)):
                name = f"{prefix}_{number:06d}"
                advance(write(name, source, map(itemgetter(1), members)))


def shuffled(count: int, seed: int) -> Iterator[NDArray[np.int64]]:
    """Yield each number below `count` once, in blocks, in an order that `seed` decides.

    numpy's generators may change between releases, and shards must not. So the order is defined
    here, by integer arithmetic alone: a Feistel network permutes the numbers below a power of four,
    and those that are too large are dropped. This also needs no memory for what it shuffles.

    >>> np.concatenate(list(shuffled(8, seed=0))).tolist()
    [0, 2, 6, 5, 4, 3, 7, 1]
    """
    half_bits = max(_LEAST_HALF_BITS, (count.bit_length() + 1) // 2)
    shift, mask = np.uint64(half_bits), np.uint64((1 << half_bits) - 1)
    digest = hashlib.shake_256(seed.to_bytes(8, "little")).digest(8 * _ROUNDS)
    keys = np.frombuffer(digest, "<u8")
    end = 4**half_bits
    for start in range(0, end, _BLOCK):
        numbers = np.arange(start, min(start + _BLOCK, end), dtype=np.uint64)
        left, right = numbers >> shift, numbers & mask
        for key in keys:
            left, right = right, left ^ (_mix(right + key) & mask)
        permuted = (left << shift | right).astype(np.int64)
        yield permuted[permuted < count]


def _mix(values: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64's finalizer, in which each bit of a value affects every bit of the result."""
    values = (values ^ values >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ values >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return values ^ values >> np.uint64(31)


class _Source:
    """A token file, read as if a separator followed its last document as it does the others."""

    def __init__(self, file: BinaryIO, path: Path, vocab_size: int, separator: int) -> None:
        self._file, self._separator = file, separator
        self._layout = tokenfiles.read_layout(file, path)
        self.length = self._layout.length + 1
        self.vocab_size = vocab_size

    def documents(self, offsets: Path, seed: int) -> Iterator[Span]:
        """Yield the span of each document, in shuffled order."""
        starts = tokenfiles.read_tokens(offsets)
        last = len(starts) - 1
        for numbers in shuffled(len(starts), seed):
            ends = np.where(numbers < last, starts[np.minimum(numbers + 1, last)], self.length)
            yield from zip(starts[numbers].tolist(), ends.tolist(), strict=True)

    def blocks(self, spans: Iterable[Span]) -> Iterator[NDArray[Any]]:
        """The spans' ids, in blocks of much the same size however long the spans are."""
        dtype, offset, stored, _ = self._layout
        block = bytearray()
        for start, end in spans:
            self._file.seek(offset + start * dtype.itemsize)
            for at in range(start, end, tokenfiles.BLOCK_TOKENS):
                block += self._file.read(min(tokenfiles.BLOCK_TOKENS, end - at) * dtype.itemsize)
                if len(block) >= tokenfiles.BLOCK_TOKENS:
                    yield np.frombuffer(block, dtype)
                    block = bytearray()
            if end > stored:
                block += np.array(self._separator, dtype).tobytes()
        yield np.frombuffer(block, dtype)


def _fill(documents: Iterable[Span], size: int) -> Iterator[tuple[int, Span]]:
    """Give each span its shard. Every shard but the last is full, so a document may run on."""
    placed = 0
    for start, end in documents:
        while start < end:
            count = min(end - start, size - placed % size)
            yield placed // size, (start, start + count)
            start, placed = start + count, placed + count


def _keep_whole(documents: Iterable[Span], size: int) -> Iterator[tuple[int, Span]]:
    """Give each document its shard, whole. One that doesn't fit starts the next shard."""
    number = used = 0
    for start, end in documents:
        if used and used + end - start > size:
            number, used = number + 1, 0
        used += end - start
        yield number, (start, end)


def _write_npy(name: str, source: _Source, spans: Iterable[Span]) -> int:
    dtype = tokenfiles.choose_dtype(source.vocab_size)
    return tokenfiles.write_tokens(f"{name}.npy", source.blocks(spans), dtype)


def _write_llmc(name: str, source: _Source, spans: Iterable[Span]) -> int:
    dtype = tokenfiles.choose_dtype(source.vocab_size)
    with atomic_write(f"{name}.bin") as file:
        file.seek(formats.LLMC_HEADER.size)
        count = tokenfiles.write_ids(file, source.blocks(spans), dtype)
        file.seek(0)
        file.write(formats.llmc_header(dtype.name, count))
    return count


def _write_megatron(name: str, source: _Source, spans: Iterable[Span]) -> int:
    dtype = formats.megatron_dtype(source.vocab_size)
    lengths = array("i")

    def measured() -> Iterator[Span]:
        for start, end in spans:
            if end - start > formats.MEGATRON_MAX_SEQUENCE:
                raise GutenbpeError(
                    f"a document has {end - start} tokens, and Megatron's index allows "
                    f"{formats.MEGATRON_MAX_SEQUENCE}; cut it into several, "
                    "or write npy or llmc shards"
                )
            lengths.append(end - start)
            yield start, end

    count = tokenfiles.write_tokens(f"{name}.bin", source.blocks(measured()), dtype)
    formats.write_megatron_index(Path(f"{name}.idx"), dtype, lengths)
    return count


# How each kind shares the documents out, and how it writes one shard.
_KINDS = {
    "npy": (_fill, _write_npy),
    "llmc": (_fill, _write_llmc),
    "megatron": (_keep_whole, _write_megatron),
}
