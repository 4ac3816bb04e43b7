"""Writing Markdown in which other people's text can form no link, tag or other markup."""

import re
from collections.abc import Iterable, Sequence

from gutenbpe.common.terminal import printable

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
