"""Which split each piece of text goes to: by name, or by seeded hash."""

import hashlib
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate

from gutenbpe.common.errors import GutenbpeError

_DRAWS_REMEMBERED = 500
_SEEDS_TRIED = 200


class Fractions:
    """Deals text out by a hash of its own key, so that other text never moves it."""

    def __init__(
        self, fractions: Mapping[str, float], seed: int, replay: Iterable[str] = ()
    ) -> None:
        self._replay = iter(replay)
        self.by_path: list[str] = []
        """Each result of `deal_by_path` so far."""
        self._fractions = fractions
        self._splits = list(fractions)
        self._bounds = list(accumulate(fractions.values()))[:-1]
        self._salt = seed.to_bytes(8, "big")
        self._draws: list[tuple[bytes, int]] = []

    def deal(self, key: bytes, count: int = 1) -> list[str]:
        """A split for each of the `count` parts of one thing, such as the chapters of a book.

        The parts are shuffled and then spaced evenly, so that each split gets its share to
        within one part. Hashing each alone would leave one in four 12-chapter books out of a
        split of 0.1.
        """
        key = hashlib.sha256(key).digest()
        if len(self._draws) < _DRAWS_REMEMBERED:
            self._draws.append((key, count))
        return self._deal(key, count)

    def deal_by_path(self, key: bytes, count: int = 1) -> list[str]:
        """The same for a key that holds a file's path.

        An export holds no path, so it records these results, and its rebuild replays them.
        """
        splits = [next(self._replay, split) for split in self.deal(key, count)]
        self.by_path += splits
        return splits

    def filled(self, splits: list[str]) -> list[str]:
        """Give each empty split the last part of the fullest one, while that has one to spare."""
        for empty in self._splits:
            [(fullest, count)] = Counter(splits).most_common(1)
            if empty not in splits and count > 1:
                splits[max(at for at, split in enumerate(splits) if split == fullest)] = empty
        return splits

    def seed_that_fills(self) -> int | None:
        """A seed that would have left no split empty, if one is soon found."""
        if sum(count for _, count in self._draws) > 10 * _DRAWS_REMEMBERED:
            return None
        for seed in range(_SEEDS_TRIED):
            other = Fractions(self._fractions, seed)
            filled = {split for draw in self._draws for split in other._deal(*draw)}
            if len(filled) == len(self._splits):
                return seed
        return None

    def _deal(self, key: bytes, count: int) -> list[str]:
        start = self._uniform(key)
        places = [0]
        if count != 1:
            places = sorted(range(count), key=lambda part: self._uniform(b"%b%d" % (key, part)))
        return [self._splits[bisect_right(self._bounds, (at + start) / count)] for at in places]

    def _uniform(self, key: bytes) -> float:
        return int.from_bytes(hashlib.sha256(self._salt + key).digest()[:6], "big") / (1 << 48)


class Names:
    """Looks text up in each split's list of names, and notices the names that nothing has."""

    def __init__(self, names: Mapping[str, Iterable[str]]) -> None:
        self._owners = {name: split for split, listed in names.items() for name in listed}
        self._used: set[str] = set()

    def of_sections(self, ebook: str, sections: Sequence[str], *, alone: bool) -> list[str | None]:
        """`1661/I` names a section, as `I` does in a lone book, and `1661` the rest of the book."""
        rest = None if alone and ebook in sections else self.of(ebook)
        return [self.of(f"{ebook}/{name}", *([name] if alone else [])) or rest for name in sections]

    def of(self, *spellings: str) -> str | None:
        """The split that lists one of these names for the same thing."""
        listed = {name: self._owners[name] for name in spellings if name in self._owners}
        self._used.update(listed)
        if len(set(listed.values())) > 1:
            places = " and ".join(f"{name} in split.{split}" for name, split in listed.items())
            raise GutenbpeError(f"one section is in two splits, as {places}; keep one")
        return next(iter(listed.values()), None)

    def unused(self) -> dict[str, str]:
        """Each name that was never looked up, with the split that lists it."""
        return {name: split for name, split in self._owners.items() if name not in self._used}


def numbered(names: Iterable[str]) -> list[str]:
    """Tell repeats apart.

    >>> numbered(["I", "II", "I"])
    ['I', 'II', 'I (2)']
    """
    seen: Counter[str] = Counter()
    unique = []
    for name in names:
        seen[name] += 1
        unique.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return unique
