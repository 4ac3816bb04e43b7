"""Progress bars, and printing text that may come from anyone."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# Progress bars, shown on a terminal once the work has taken a second.


@contextmanager
def progress(
    label: str, total: int | None = None, unit: str = "B"
) -> Iterator[Callable[[int], object]]:
    """Yield a function that advances the bar by so many units."""
    if sys.stderr is None or not sys.stderr.isatty():
        yield lambda amount: None
        return
    from tqdm import tqdm

    with tqdm(desc=label, total=total, unit=unit, unit_scale=True, delay=1, leave=False) as bar:
        yield bar.update


# Printing text that came from a book, a file name or someone else's provenance.


def printable(text: str) -> str:
    """Spell out control characters, which could redraw the terminal or forge a line of output."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
