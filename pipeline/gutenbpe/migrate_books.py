"""Recovers what release 0.1.0 guessed about a book, since it wrote no guesses.yaml."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import count

_MOST_PLACES = 30  # at each end of a body
_MOST_INNER_CUTS = 4

_Lines = Sequence[tuple[int, int]]


def sections_from_index(index: Iterable[tuple[str, int, int]], body: bytes) -> dict[str, int]:
    """Return each section's first line in the body, from the entries of the splits' indexes.

    An entry is a name, a first line and a size. Text that no split named becomes "unnamed N".
    """
    starts = {line: (name, size) for name, line, size in index}
    names = {line: name for line, (name, _) in starts.items()}
    sizes = [len(line) + 1 for line in body.split(b"\n")[:-1]]
    spare_names = (f"unnamed {number}" for number in count(1))
    for end, (_, left) in sorted(starts.items()):
        while left > 0:
            end, left = end + 1, left - sizes[end - 1]
        if end <= len(sizes) and end not in starts:
            names[end] = next(spare_names)
    return {names[line]: line for line in sorted(names)}


def encodings_once_guessed(encoding: str) -> Iterator[str]:
    """Yield today's guess, and then how release 0.1.0 read any file that was not Unicode."""
    yield encoding
    fallbacks = ("windows-1252", "utf-8 with stray windows-1252 bytes")
    if encoding in fallbacks or not encoding.startswith("utf-"):
        yield from (other for other in fallbacks if other != encoding)


def lines_once_kept(lines: Sequence[str], kept: _Lines, credits: _Lines, pin: str) -> list[int]:
    """Return the numbers of the lines that have the hash `pin`, or none if they aren't found.

    Release 0.1.0 knew fewer of Project Gutenberg's additions, so its body is today's `kept` lines
    with some of today's `credits` put back.
    """
    top, bottom = kept[0][0], kept[-1][1]
    inner = tuple(cut for cut in credits if top < cut[0] < bottom)
    singles = [(cut,) for cut in inner[:_MOST_INNER_CUTS] + inner[-1:]]
    for cuts in dict.fromkeys([(), *singles, inner]):
        ranges = sorted({*kept, *credits}.difference(cuts))
        numbers = [n for first, last in ranges for n in range(first, min(last, len(lines)) + 1)]
        # A body began and ended at a line of text, or else at the marker.
        starts = [n for n in numbers if n < top and lines[n - 1].strip()][:_MOST_PLACES]
        below = [n for n in numbers if n > bottom and lines[n - 1].strip()][-_MOST_PLACES:]
        ends = {bottom, *numbers[-1:], *below}
        for start in dict.fromkeys([top, ranges[0][0], ranges[0][0] + 1, *starts]):
            digest, taken = hashlib.sha256(), [n for n in numbers if n >= start]
            for size, number in enumerate(taken, 1):
                digest.update(f"{lines[number - 1]}\n".encode())
                if number in ends and digest.hexdigest() == pin:
                    return taken[:size]
    return []
