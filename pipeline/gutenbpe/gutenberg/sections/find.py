"""Cutting a body into its chapters or stories."""

import time
from dataclasses import dataclass
from itertools import accumulate
from typing import TYPE_CHECKING

from gutenbpe.common.errors import GutenbpeError
from gutenbpe.common.expressions import compile_expression

if TYPE_CHECKING:
    import regex

EXPRESSION_SECONDS = 10.0
"""How long a user's heading expression may take over one book."""


@dataclass(frozen=True)
class Section:
    """`body[start:end]`, which begins on `line` of the body, counted from 1.

    That is `heading_line` too, except for a first section that holds text above its heading.
    """

    name: str
    title: str
    line: int
    start: int
    end: int
    heading_line: int


def find_sections(body: str, heading: str = "auto") -> list[Section]:
    r"""Cut a body at the lines that match `heading`, or with "auto" where a reader would.

    >>> [s.name for s in find_sections("Title\nI. One\ntext\nII. Two\n", r"^([IVX]+)\. ")]
    ['I', 'II']
    """
    lines = body.split("\n")
    if heading == "auto":
        found, first_line = _found_headings(body, lines)
    else:
        found = _matching_lines(lines, heading)
        first_line = _first_text_line(lines, [index for index, _, _ in found]) if found else 0
    return _cut(body, lines, found, first_line)


def _cut(
    body: str, lines: list[str], found: list[tuple[int, str, str]], first_line: int
) -> list[Section]:
    starts = [first_line, *(index for index, _, _ in found[1:])]
    lengths = [0, *accumulate(map(len, lines))]
    offsets = [lengths[index] + index for index in starts] + [len(body)]
    return [
        Section(name, title, starts[at] + 1, offsets[at], offsets[at + 1], index + 1)
        for at, (index, name, title) in enumerate(found)
    ]


def compile_heading(expression: str) -> "regex.Pattern[str]":
    """Compile a user's heading expression, or say what is wrong with it."""
    problem = "it is empty; use 'auto' to have the headings found"
    if expression:
        try:
            return compile_expression(expression, multiply_counts=True)
        except GutenbpeError as error:
            problem = str(error)
    raise GutenbpeError(f"the heading expression {expression!r} is not valid: {problem}")


def _found_headings(body: str, lines: list[str]) -> tuple[list[tuple[int, str, str]], int]:
    """Return each heading's line, name and title, and the line where the first section begins."""
    from gutenbpe.gutenberg.sections.choose import find_outline

    if not (text := body.lstrip()):
        return [], 0
    outline = find_outline(lines)
    if not outline.headings:
        title = " ".join(text[:200].partition("\n")[0].split())
        return [(body.count("\n", 0, len(body) - len(text)), "1", title)], 0
    named = zip(outline.headings, outline.names, strict=True)
    return [(heading.line, name, heading.title) for heading, name in named], outline.first_line


def _first_text_line(lines: list[str], headings: list[int]) -> int:
    from gutenbpe.gutenberg.sections.headings import Layout
    from gutenbpe.gutenberg.sections.titles import find_contents, first_text_line, heading_keys

    layout = Layout(lines)
    return first_text_line(
        layout, find_contents(layout), headings[0], heading_keys(layout, headings)
    )


def _matching_lines(lines: list[str], expression: str) -> list[tuple[int, str, str]]:
    pattern = compile_heading(expression)
    deadline = time.monotonic() + EXPRESSION_SECONDS
    found = []
    for index, line in enumerate(lines[:-1] if lines[-1] == "" else lines):
        try:
            if (remaining := deadline - time.monotonic()) <= 0:
                raise TimeoutError
            match = pattern.search(line, timeout=remaining)
        except (TimeoutError, MemoryError):
            raise GutenbpeError(
                f"the heading expression {expression!r} took more than {EXPRESSION_SECONDS:g} "
                f"seconds, and had reached line {index + 1}; simplify it, above all any repeat "
                "inside a repeat"
            ) from None
        if match:
            name = match[1] if pattern.groups else None
            found.append((index, match[0] if name is None else name, line.strip()))
    return found
