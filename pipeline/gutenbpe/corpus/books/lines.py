"""A text as numbered lines, with the look-ups that stripping needs."""

from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import NamedTuple

# No marker or notice is this long, so matching on a line's start bounds the work done on it.
_MAX_MATCHED_CHARS = 400


class Span(NamedTuple):
    """Lines `start` up to but not including `stop`, counted from 0, and what they are."""

    start: int
    stop: int
    kind: str


class Lines:
    def __init__(self, text: str) -> None:
        self.raw = text.removesuffix("\n").split("\n")
        self._folded = text.encode().lower() + b"\n"

    def __len__(self) -> int:
        return len(self.raw)

    def __getitem__(self, index: int) -> str:
        """The start of a line, with its spacing made regular; empty outside the text."""
        if not 0 <= index < len(self.raw):
            return ""
        return " ".join(self.raw[index].lstrip("\ufeff").strip()[:_MAX_MATCHED_CHARS].split())

    def joined(self, start: int, stop: int) -> str:
        return " ".join(self[index] for index in range(start, stop)).strip()

    def containing(self, *words: bytes) -> list[int]:
        """The lines that hold any of these lower-case words; far faster than a loop over lines."""
        ends = set()
        for word in words:
            end = 0
            while (hit := self._folded.find(word, end)) >= 0:
                end = self._folded.index(b"\n", hit)
                ends.add(end)
        between = pairwise([0, *sorted(ends)])
        return list(accumulate(self._folded.count(b"\n", start, stop) for start, stop in between))

    def next_filled(self, start: int, stop: int) -> int:
        """The first line from `start` that isn't blank, or `stop`."""
        return next((index for index in range(start, stop) if self.raw[index].strip()), stop)

    def after_last_filled(self, start: int, stop: int) -> int:
        """Where the blank lines before `stop` begin."""
        while stop > start and not self.raw[stop - 1].strip():
            stop -= 1
        return stop

    def paragraph_end(self, start: int, stop: int) -> int:
        """The first blank line from `start`, or `stop`."""
        return next((index for index in range(start, stop) if not self.raw[index].strip()), stop)

    def paragraphs(self, start: int, stop: int) -> Iterator[tuple[int, int]]:
        while (start := self.next_filled(start, stop)) < stop:
            end = self.paragraph_end(start, stop)
            yield start, end
            start = end
