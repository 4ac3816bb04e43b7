"""Finds the runs of 48 letters, about eleven English words, that two texts share.

Both are cut down to their letters and digits, in lower case, so that two editions match however
they are wrapped and quoted. Every run of one text goes into a Bloom filter. The other text streams
past it, and only its runs that pass are kept. It is enough to try every eighth: that finds every
shared passage of 55 letters, and misses at most 7 at either end of it.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from gutenbpe import _native as native
from gutenbpe.corpus.file_parts import FileParts
from gutenbpe.corpus.spans import Spans, in_blocks, merged
from gutenbpe.parallel.ordered import ordered_map
from gutenbpe.parallel.reading import FileSpan

RUN_LETTERS = native.RUN_LETTERS
BLOCK_BYTES = 2 << 20
EVERY_EIGHTH = 8

Hashes = NDArray[np.uint64]
Result = TypeVar("Result")

_BITS_PER_RUN = 24
_MOST_FILTER_BYTES = 128 << 20
_UNSORTED_HASHES = 1 << 23


class Block(NamedTuple):
    """A part of a text, with what is needed to see the runs that start in it."""

    text: FileParts
    letters_before: int
    letters_after: bytes

    def letters(self) -> bytes:
        return native.keep_letters(self.text.read()) + self.letters_after


def blocks_of(file: FileSpan, spans: Spans) -> list[Block]:
    """Reads the text that these spans of a file make, so that each block can be searched alone."""
    parts = [FileParts.within(file, block) for block in in_blocks(merged(spans), BLOCK_BYTES)]
    measured = list(ordered_map(_measure, parts, size=len, may_use_cluster=True))
    blocks, before, after = [], sum(count for count, _ in measured), b""
    for part, (count, head) in zip(reversed(parts), reversed(measured), strict=True):
        before -= count
        blocks.append(Block(part, before, after))
        after = (head + after)[: RUN_LETTERS - 1]
    return blocks[::-1]


def empty_filter(runs: int) -> Hashes:
    """For so many runs. Past some 40 million, more of the others pass it."""
    return np.zeros(min(runs * _BITS_PER_RUN // 8, _MOST_FILTER_BYTES) // 8 + 1, dtype=np.uint64)


def hashes_passing(blocks: Iterable[Block], bloom: Hashes, stride: int) -> Hashes:
    """Of the text's runs at every `stride` letters: all that the filter holds, and a few more."""
    return _distinct(_each_block(partial(_hashes_passing, bloom, stride), blocks))


class RunSet:
    """Some runs, to look for among all those of a text."""

    def __init__(self, hashes: Hashes) -> None:
        """The hashes ascend."""
        self._hashes = hashes
        self._bloom = empty_filter(len(hashes))
        native.add_hashes(hashes, self._bloom)

    def covered(self, letters: bytes) -> Spans:
        """The letters that lie in one of the runs."""
        hashes, starts = _passing(letters, 1, self._bloom)
        order = np.argsort(hashes)  # a sorted search stays in cache
        places = np.searchsorted(self._hashes, hashes[order]).clip(max=len(self._hashes) - 1)
        found = starts[order[self._hashes[places] == hashes[order]]].astype(np.int64)
        return merged(np.column_stack([found, found + RUN_LETTERS]))


def _each_block(work: Callable[[Block], Result], blocks: Iterable[Block]) -> Iterator[Result]:
    return ordered_map(work, blocks, size=lambda block: len(block.text), may_use_cluster=True)


def _measure(text: FileParts) -> tuple[int, bytes]:
    letters = native.keep_letters(text.read())
    return len(letters), letters[: RUN_LETTERS - 1]


def _passing(letters: bytes, stride: int, bloom: Hashes) -> tuple[Hashes, Hashes]:
    hashes, starts = native.runs_passing(letters, stride, bloom)
    return np.frombuffer(hashes, dtype=np.uint64), np.frombuffer(starts, dtype=np.uint64)


def _hashes_passing(bloom: Hashes, stride: int, block: Block) -> Hashes:
    letters = block.letters()[-block.letters_before % stride :]
    return _sorted_set([_passing(letters, stride, bloom)[0]])


def _distinct(batches: Iterable[Hashes]) -> Hashes:
    """Repeats go along the way, since a text may be one passage over and over."""
    held, unsorted = [np.empty(0, dtype=np.uint64)], 0
    for batch in batches:
        held.append(batch)
        unsorted += len(batch)
        if unsorted > max(_UNSORTED_HASHES, len(held[0])):
            held, unsorted = [_sorted_set(held)], 0
    return _sorted_set(held)


def _sorted_set(batches: list[Hashes]) -> Hashes:
    """As `np.unique`, whose hash table is many times slower than a sort."""
    hashes = np.concatenate(batches)
    hashes.sort()
    is_new = np.ones(len(hashes), dtype=bool)
    is_new[1:] = hashes[1:] != hashes[:-1]
    return hashes[is_new]
