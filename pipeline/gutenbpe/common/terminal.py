"""Progress bars, and printing text that may come from anyone."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress(
    label: str, total: int | None = None, unit: str = "B"
) -> Iterator[Callable[[int], object]]:
    """Yield a function that advances a bar, which shows on a terminal after the first second."""
    if sys.stderr is None or not sys.stderr.isatty():
        yield lambda amount: None
        return
    from tqdm import tqdm

    with tqdm(desc=label, total=total, unit=unit, unit_scale=True, delay=1, leave=False) as bar:
        yield bar.update


def printable(text: str) -> str:
    """Escape control characters, which could redraw the terminal or forge a line of output."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
