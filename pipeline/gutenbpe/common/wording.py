"""Text for people: phrases of messages, progress bars, and escaping for terminals and Markdown."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager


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


# What a renderer would make a link of, even with no brackets round it.
_ADDRESS = r"(?:\w+://|www\.|[\w.+-]+@)[\w./%?=#:+~@-]*"
# An underscore between letters never starts emphasis, so file names stay easy to read.
_MARKUP = r"[\\`*\[\]<>&|~$#]|(?<![^\W_])_|_(?![^\W_])"
_ACTIVE = re.compile(rf"({_ADDRESS})|{_MARKUP}", re.IGNORECASE)
_ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;"}


def one_line(words: str) -> str:
    """Join the lines of a text, and escape its control characters."""
    return printable(" ".join(words.split()))


def text(words: object) -> str:
    r"""Escape a value for use in a table's cell or a heading, or within a line.

    >>> print(text("<b>*A*</b> | my_notes.txt, from https://example.org/a"))
    &lt;b&gt;\*A\*&lt;/b&gt; \| my_notes.txt, from `https://example.org/a`
    """
    return _ACTIVE.sub(_escaped, one_line(str(words)))


def code(words: str) -> str:
    """Put one line of text in a code span, where nothing is a link, a tag or a mention.

    >>> code("@team"), code("`a` ")
    ('`@team`', '`` `a`  ``')
    """
    fence = "`" * (1 + max(map(len, re.findall("`+", words)), default=0))
    padding = " " if words.strip("` ") != words else ""
    return f"{fence}{padding}{words}{padding}{fence}"


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Make a table whose cells are escaped. The headings are Markdown already."""
    cells = ([text(cell) for cell in row] for row in rows)
    return grid([headings, ["---"] * len(headings), *cells])


def grid(rows: Iterable[Sequence[str]]) -> str:
    """Join cells that are Markdown already, with any `|` escaped, into the lines of a table."""
    return "\n".join(f"| {' | '.join(cells)} |" for cells in rows)


def _escaped(match: re.Match[str]) -> str:
    return f"`{match[1]}`" if match[1] else _ENTITIES.get(match[0], f"\\{match[0]}")
