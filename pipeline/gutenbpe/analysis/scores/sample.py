"""A fixed sample of a text, chosen by byte position so that no tokenizer has a say in it."""

from collections.abc import Iterable, Iterator
from typing import BinaryIO

WINDOW_BYTES = 8192

Span = tuple[int, int]
"""Byte offsets: the first, and one past the last."""


def spread_windows(size: int, limit: int) -> list[Span]:
    """The whole text if it fits `limit`, or else evenly spread windows that add up to no more."""
    if size <= limit:
        return [(0, size)]
    count = -(-limit // WINDOW_BYTES)
    starts = (size * index // count for index in range(count))
    return [(start, start + limit // count) for start in starts]


def read_sample(file: BinaryIO, documents: Iterable[Span], windows: list[Span]) -> list[bytes]:
    """The parts of the documents that lie in the windows, in whole UTF-8 characters.

    Both come in order of position. `documents` is read to its end.
    """
    pieces = []
    for start, end in _intersect(documents, windows):
        file.seek(start)
        if piece := file.read(end - start).decode(errors="ignore").encode():
            pieces.append(piece)
    return pieces


def _intersect(documents: Iterable[Span], windows: list[Span]) -> Iterator[Span]:
    pending = windows[::-1]
    for start, end in documents:
        while pending and pending[-1][0] < end:
            left, right = pending[-1]
            if right > start:
                yield max(start, left), min(end, right)
            if right > end:
                break
            pending.pop()
