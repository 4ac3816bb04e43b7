"""Cuts a body into its sections, as its outline says."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

from gutenbpe.corpus.curate.outline import Outline
from gutenbpe.corpus.document import Document, SourceMap
from gutenbpe.corpus.splits.rules import numbered

_STRIDE = 4096


def cut_sections(body: bytes, outline: Outline) -> tuple[list[Document], dict[str, int]]:
    """The sections with the marks applied, and the bytes that they lack for each reason."""
    names, lines = zip(*outline.sections, strict=True)
    if outline.has_marks:
        from gutenbpe.corpus.curate import edits  # numpy takes longer than a small run

        plain = edits.without_markup(body, outline)
        joined = edits.unwrapped(plain, outline)
        parts = joined.parts(lines)
        dropped = {
            "front_matter": int(joined.starts[lines[0] - 1]),
            "markup": len(body) - len(plain.text),
            "unwrapping": len(plain.text) - len(joined.text),
        }
    else:
        starts = list(_offsets(body, lines))
        bounds = pairwise([*starts, len(body)])
        parts = ((body[a:b], SourceMap(line)) for (a, b), line in zip(bounds, lines, strict=True))
        dropped = {"front_matter": starts[0]}
    sections = [
        Document(str(outline.ebook), [text], outline.group, source_map=source_map, name=name)
        for (text, source_map), name in zip(parts, numbered(names), strict=True)
    ]
    return sections, dropped


def _offsets(text: bytes, lines: Iterable[int]) -> Iterator[int]:
    """Where each of these lines begins. They rise, and count from 1.

    >>> list(_offsets(b"one\\n" * 3000, [1, 2, 2500]))
    [0, 4, 9996]
    """
    offset = 0
    for passed, line in pairwise([1, *lines]):
        left = line - passed
        while offset < len(text) and (breaks := text.count(b"\n", offset, offset + _STRIDE)) < left:
            offset, left = offset + _STRIDE, left - breaks
        block = text[offset : offset + _STRIDE]
        offset += len(block) - len(block.split(b"\n", left)[-1])
        yield offset
