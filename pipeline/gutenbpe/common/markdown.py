"""Markdown in which other people's text stays text."""

import re
from collections.abc import Iterable, Sequence

# What a renderer would make a link of, even with no brackets round it.
_ADDRESS = r"(?:\w+://|www\.|[\w.+-]+@)[\w./%?=#:+~@-]*"
# An underscore between letters never starts emphasis, so file names stay easy to read.
_MARKUP = r"[\\`*\[\]<>&|~$#]|(?<![^\W_])_|_(?![^\W_])"
_ACTIVE = re.compile(rf"({_ADDRESS})|{_MARKUP}", re.IGNORECASE)
_ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;"}


def one_line(words: str) -> str:
    """With control characters spelled out."""
    spaced = " ".join(words.split())
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in spaced)


def text(words: object) -> str:
    r"""For a table's cell or a heading, or within a line.

    >>> print(text("<b>*A*</b> | my_notes.txt, from https://example.org/a"))
    &lt;b&gt;\*A\*&lt;/b&gt; \| my_notes.txt, from `https://example.org/a`
    """
    return _ACTIVE.sub(_defused, one_line(str(words)))


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [headings, ["---"] * len(headings), *([text(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _defused(match: re.Match[str]) -> str:
    return f"`{match[1]}`" if match[1] else _ENTITIES.get(match[0], f"\\{match[0]}")
