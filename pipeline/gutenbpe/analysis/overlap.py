"""How much of a held-out text also occurs in the training text.

Both are cut down to their letters and digits, in lower case, so that two editions match however
they are wrapped and quoted. Every run of RUN_BYTES in the held-out text is hashed, but only every
eighth run in the training text, which can then stream past as an array of 64-bit words. That
finds every shared passage of RUN_BYTES + 7, and misses at most 7 bytes at either end of it.
"""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

RUN_BYTES = 48
"""About eleven English words."""
HIGH_OVERLAP = 0.05

Hashes = NDArray[np.uint64]

_WORDS = RUN_BYTES // 8
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_LOWER_CASE = bytes(range(256)).lower()
# Typographic marks go byte by byte, which is fast. Letters of other scripts that share one of
# those bytes lose it, in both texts alike.
_IGNORED = bytes(byte for byte in range(128) if not bytes([byte]).isalnum()) + (
    "‘’“”„«»–—…\N{NO-BREAK SPACE}".encode()
)


def overlap_shares(train: Iterable[bytes], held_out: Mapping[str, bytes]) -> dict[str, float]:
    """For each held-out text, the share of its letters that lie in a run found in `train`.

    `train` comes in blocks that may break anywhere. Memory follows `held_out` alone.
    """
    runs = {name: _every_run(_letters(text)) for name, text in held_out.items()}
    wanted = _HashSet(np.concatenate(list(runs.values())))
    is_found = np.zeros(len(wanted.hashes), dtype=bool)
    for hashes in _streamed_runs(train):
        is_found[wanted.find(hashes)[1]] = True
    found = _HashSet(wanted.hashes[is_found])
    return {name: _covered(found.find(hashes)[0], len(hashes)) for name, hashes in runs.items()}


class _HashSet:
    """Sorted hashes, behind a table of their top bits that turns away most others at a glance."""

    def __init__(self, hashes: Hashes) -> None:
        self.hashes = np.sort(hashes)
        bits = len(hashes).bit_length() + 3
        self._shift = np.uint64(64 - bits)
        self._maybe = np.zeros(1 << bits, dtype=bool)
        self._maybe[self._slots(self.hashes)] = True

    def find(self, hashes: Hashes) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Where the members among `hashes` are: in `hashes`, and in this set."""
        candidates = np.flatnonzero(self._maybe[self._slots(hashes)])
        candidates = candidates[np.argsort(hashes[candidates])]  # a sorted search stays in cache
        places = np.searchsorted(self.hashes, hashes[candidates]).clip(max=len(self.hashes) - 1)
        is_member = self.hashes[places] == hashes[candidates]
        return candidates[is_member], places[is_member]

    def _slots(self, hashes: Hashes) -> NDArray[np.int64]:
        return (hashes >> self._shift).view(np.int64)


def _letters(text: bytes) -> bytes:
    return text.translate(_LOWER_CASE, _IGNORED)


def _aligned_runs(letters: bytes) -> Hashes:
    """The hash of the run that starts at every eighth byte."""
    words = np.frombuffer(letters, dtype="<u8", count=len(letters) // 8)
    hashes = np.zeros(max(0, len(words) - _WORDS + 1), dtype=np.uint64)
    for index in range(_WORDS):
        hashes += words[index : index + len(hashes)]
        hashes *= _MULTIPLIER
    return hashes


def _every_run(letters: bytes) -> Hashes:
    hashes = np.empty(max(0, len(letters) - RUN_BYTES + 1), dtype=np.uint64)
    for shift in range(8):
        hashes[shift::8] = _aligned_runs(letters[shift:])
    return hashes


def _streamed_runs(blocks: Iterable[bytes]) -> Iterator[Hashes]:
    letters = b""
    for block in blocks:
        letters += _letters(block)
        hashes = _aligned_runs(letters)
        letters = letters[8 * len(hashes) :]
        yield hashes


def _covered(starts: NDArray[np.intp], run_count: int) -> float:
    """The share of a text of `run_count` runs that is covered by the runs at `starts`."""
    size = run_count + RUN_BYTES - 1
    return int(np.diff(np.sort(starts), append=size).clip(max=RUN_BYTES).sum()) / size
