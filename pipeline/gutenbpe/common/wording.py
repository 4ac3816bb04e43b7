"""Phrases that many messages share."""

from collections.abc import Iterable


def count_of(number: int, noun: str, plural: str | None = None) -> str:
    """A number with its noun. Give the `plural` where adding an s does not make it.

    >>> count_of(1, "book"), count_of(1200, "book"), count_of(0, "entry", "entries")
    ('1 book', '1,200 books', '0 entries')
    """
    return f"{number:,} {noun if number == 1 else plural or f'{noun}s'}"


def first_few(names: Iterable[object], most: int = 5, separator: str = ", ") -> str:
    """List up to `most` names, and count the rest.

    >>> first_few("ab"), first_few("abcde", 2)
    ('a, b', 'a, b, and 3 more')
    """
    every = list(names)
    rest = [f"and {len(every) - most:,} more"] if len(every) > most else []
    return separator.join([*map(str, every[:most]), *rest])
