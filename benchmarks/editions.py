"""A large mirror made from a small one, whose books repeat each other as little as real ones do.

The first edition is the mirror's books as they are. Each further edition rewrites the words of
their bodies: a common word trades places with one of the same length and about the same frequency,
and a rare word becomes a new one, spliced from two real ones. So few phrases are shared, and the
vocabulary goes on growing, while lines, paragraphs, headings and boilerplate stay where they were.
"""

from collections.abc import Iterator, Sequence
from itertools import count, pairwise
from math import inf
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gutenbpe.common.errors import GutenbpeError
from gutenbpe.gutenberg.strip import strip_book

LENGTHS = range(2, 21)
NEIGHBOURS = 24
"""A word trades places within a band of this many, in order of frequency."""
RARE = 3
"""A word is rare if the mirror has it no more often than this."""


class _Words(NamedTuple):
    """The lower-case words of one length."""

    spellings: NDArray[np.uint8]  # a row for each word, the most frequent first
    counts: NDArray[Any]
    starts: NDArray[Any]  # of each occurrence
    rows: NDArray[Any]  # which word each occurrence is


def write_mirror(
    sources: Sequence[Path], folder: Path, size: int, mean_size: float = inf
) -> list[int]:
    """Write books of at least `size` bytes in all, and return their ebook numbers.

    Every real book in the folders `sources` is used first. After those, a long book is left out
    of an edition while the books' mean size is above `mean_size`.
    """
    originals = list(_originals(sources, size))
    longest = max(mean_size, min(len(book) for book, _ in originals))
    ebook, written = 0, 0
    for book in _editions(originals):
        if ebook >= len(originals) and written > mean_size * ebook and len(book) > longest:
            continue
        ebook += 1
        file = folder / f"cache/epub/{ebook}/pg{ebook}.txt"
        file.parent.mkdir(parents=True)
        written += file.write_bytes(book)
        if written >= size:
            break
    return list(range(1, ebook + 1))


def _editions(originals: Sequence[tuple[bytes, tuple[int, int]]]) -> Iterator[bytes]:
    books, bodies = zip(*originals, strict=True)
    yield from books
    text = np.frombuffer(b"".join(books), np.uint8).copy()
    edges = np.cumsum([0, *map(len, books)])
    in_body = np.zeros(len(text), bool)
    for edge, (start, end) in zip(edges, bodies, strict=False):
        in_body[edge + start : edge + end] = True
    vocabulary = list(_find_words(text, in_body))
    for edition in count(1):
        random = np.random.default_rng(edition)
        for words in vocabulary:
            for place, letters in enumerate(_rewritten(words, random).T):
                text[words.starts + place] = letters[words.rows]
        yield from (text[start:end].tobytes() for start, end in pairwise(edges))


def _originals(sources: Sequence[Path], size: int) -> Iterator[tuple[bytes, tuple[int, int]]]:
    """Yield one free UTF-8 file for each ebook, with its body's offsets, until there is enough."""
    files: dict[str, Path] = {}
    for source in sources:
        for file in sorted(source.rglob("*.txt")):
            files.setdefault(file.stem.removeprefix("pg").partition("-")[0], file)
    for file in files.values():
        raw = file.read_bytes()
        try:
            kept = strip_book(raw).kept
            if "COPYRIGHTED" in raw.decode():
                continue
        except (GutenbpeError, UnicodeDecodeError):
            continue
        starts = [0, *(np.flatnonzero(np.frombuffer(raw, np.uint8) == ord("\n")) + 1), len(raw)]
        yield raw, (starts[kept[0][0] - 1], starts[kept[-1][1]])
        if (size := size - len(raw)) <= 0:
            return


def _find_words(text: NDArray[np.uint8], in_body: NDArray[Any]) -> Iterator[_Words]:
    lower = (text >= ord("a")) & (text <= ord("z"))
    letter = lower | ((text >= ord("A")) & (text <= ord("Z")))
    starts, ends = np.flatnonzero(np.diff(lower, prepend=False, append=False)).reshape(-1, 2).T
    is_word = in_body[starts] & ~letter[starts - 1]
    starts, lengths = starts[is_word], (ends - starts)[is_word]
    for length in LENGTHS:
        at = starts[lengths == length]
        found = np.stack([text[at + place] for place in range(length)], axis=1)
        keys = found @ 31 ** np.arange(length, dtype=np.uint64)  # quicker to sort than spellings
        _, first, rows, counts = np.unique(keys, True, True, True)
        order = np.argsort(-counts, kind="stable")
        yield _Words(found[first[order]], counts[order], at, np.argsort(order)[rows])


def _rewritten(words: _Words, random: np.random.Generator) -> NDArray[np.uint8]:
    total, length = words.spellings.shape
    traded = words.spellings[np.argsort(np.arange(total) // NEIGHBOURS + random.random(total))]
    rare = words.counts <= RARE
    traded[rare, length // 2 :] = words.spellings[random.permutation(total)][rare, length // 2 :]
    return traded
