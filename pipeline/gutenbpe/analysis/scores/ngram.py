"""Interpolated Kneser-Ney n-gram models over token ids.

An n-gram is one integer, with its tokens as digits. So counting is a sort, the context of `key`
is `key // base`, and its last k tokens are `key % base**k`.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gutenbpe.analysis.scores.exact import sum_log2
from gutenbpe.common.errors import GutenbpeError

DISCOUNT = 0.75

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]


class KneserNey:
    """The highest order counts occurrences, each lower one counts the different tokens that come
    before an n-gram, and below them all lies the uniform distribution over the vocabulary.
    """

    def __init__(self, ids: NDArray[Any], vocab_size: int, order: int) -> None:
        self._vocab_size, self._order = vocab_size, order
        # Digit 0 stands for every id that was never seen, and for the time before the text.
        seen = np.zeros(vocab_size, dtype=bool)
        seen[ids] = True
        self._digits = (np.cumsum(seen) * seen).astype(np.int32)
        self._base = int(seen.sum()) + 1
        if self._base**order > np.iinfo(np.int64).max:
            raise GutenbpeError(
                f"the n-gram sample holds {self._base - 1} different tokens, too many for a model "
                f"of order {order}; lower ngram.sample_bytes"
            )
        self._levels: list[_Level] = []
        keys = self._ngrams(ids)[order - 1 :]
        for length in range(order, 0, -1):
            keys, counts = _count(keys)
            if len(keys):
                self._levels.insert(0, _Level(keys, counts, self._base, length))
            keys = keys % self._base ** (length - 1)

    def bits(self, ids: NDArray[Any]) -> float:
        """The cost of coding the whole of `ids`, first tokens included."""
        keys, repeats = _count(self._ngrams(ids))
        probabilities = np.full(len(keys), 1 / self._vocab_size)
        for level in self._levels:
            probabilities = level.interpolate(keys, probabilities)
        return -sum_log2(np.repeat(probabilities, repeats))

    def _ngrams(self, ids: NDArray[Any]) -> Ints:
        """The n-gram that ends at each position."""
        digits = np.pad(self._digits[ids], (self._order - 1, 0))
        keys = np.zeros(len(ids), dtype=np.int64)
        for start in range(self._order):
            keys *= self._base
            keys += digits[start : start + len(ids)]
        return keys


class _Level:
    """The counts of the n-grams of one length, and their sums by context."""

    def __init__(self, keys: Ints, counts: Ints, base: int, length: int) -> None:
        self._keys, self._counts, self._base, self._length = keys, counts, base, length
        self._contexts, self._followers = _runs(keys // base)
        self._totals = np.add.reduceat(counts, np.cumsum(self._followers) - self._followers)

    def interpolate(self, ngrams: Ints, lower: Floats) -> Floats:
        """The probability of each n-gram's last token, given that under the next lower level."""
        keys = ngrams % self._base**self._length
        gram, gram_seen = _find(self._keys, keys)
        context, context_seen = _find(self._contexts, keys // self._base)
        kept = np.where(gram_seen, self._counts[gram] - DISCOUNT, 0.0)
        freed = DISCOUNT * self._followers[context]
        return np.where(context_seen, (kept + freed * lower) / self._totals[context], lower)


def _count(keys: Ints) -> tuple[Ints, Ints]:
    """Like `numpy.unique` with counts, but it sorts `keys` in place to halve the memory."""
    keys.sort()
    return _runs(keys)


def _runs(keys: Ints) -> tuple[Ints, Ints]:
    """The different values of a sorted array, and how often each occurs."""
    is_first = np.ones(len(keys), dtype=bool)
    is_first[1:] = keys[1:] != keys[:-1]
    starts = np.flatnonzero(is_first)
    return keys[starts], np.diff(starts, append=len(keys))


def _find(table: Ints, keys: Ints) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    places = np.minimum(np.searchsorted(table, keys), len(table) - 1)
    return places, table[places] == keys
