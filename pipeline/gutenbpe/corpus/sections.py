"""Cutting a body into its chapters or stories."""

import time
from dataclasses import dataclass
from itertools import accumulate

from gutenbpe.common.errors import GutenbpeError

EXPRESSION_SECONDS = 10.0  # for one book


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    line: int  # in the body, from 1
    start: int  # character offsets in the body
    end: int


def find_sections(body: str, heading: str = "auto") -> list[Section]:
    """Cut a body at its headings."""
    lines = body.split("\n")
    starts = [(0, "1", "")] if heading == "auto" else _matching_lines(lines, heading)
    lengths = [0, *accumulate(map(len, lines))]
    offsets = [lengths[index] + index for index, _, _ in starts] + [len(body)]
    return [
        Section(name, title, index + 1, offsets[at], offsets[at + 1])
        for at, (index, name, title) in enumerate(starts)
    ]


def _matching_lines(lines: list[str], expression: str) -> list[tuple[int, str, str]]:
    import regex

    try:
        pattern = regex.compile(expression)
    except regex.error as error:
        raise GutenbpeError(f"the heading expression {expression!r} is invalid: {error}") from None
    deadline = time.monotonic() + EXPRESSION_SECONDS
    starts = []
    for index, line in enumerate(lines):
        if found := pattern.search(line, timeout=max(deadline - time.monotonic(), 0.001)):
            starts.append((index, (pattern.groups and found[1]) or found[0], line.strip()))
    return starts
