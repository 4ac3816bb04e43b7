"""Cuts a text file at `<|endoftext|>`, which is how TinyStories and its like part documents."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from operator import itemgetter

from gutenbpe.corpus.document import Document, SourceMap
from gutenbpe.corpus.splits.index import SEPARATOR


class Stories:
    """The documents in a text file. Each one's blocks must be taken before the next is.

    >>> file = Document("a.txt", [b"one\\n<|endof", b"text|>two"])
    >>> [(story.line, b"".join(story.blocks)) for story in Stories(file)]
    [(1, b'one\\n'), (2, b'two')]
    """

    def __init__(self, file: Document) -> None:
        self._file, self.source = file, file.source
        self.separators = 0
        """How many have been passed."""

    def __iter__(self) -> Iterator[Document]:
        for (_, line), parts in groupby(self._parts(self._file.blocks), itemgetter(0)):
            blocks = map(itemgetter(1), parts)
            yield replace(self._file, blocks=blocks, source_map=SourceMap(line))

    def _parts(self, blocks: Iterable[bytes]) -> Iterator[tuple[tuple[int, int], bytes]]:
        """The text between separators, each part after its story's number and first line."""
        story, line, held = (0, 1), 1, b""
        for block in blocks:
            *ended, rest = (held + block).split(SEPARATOR)
            for text in ended:
                yield story, text
                line += text.count(b"\n")
                self.separators += 1
                story = self.separators, line
            # The next block may finish a separator that starts here.
            start = rest.rfind(SEPARATOR[:1], -len(SEPARATOR))
            held = rest[start:] if start >= 0 else b""
            yield story, rest.removesuffix(held)
            line += rest.count(b"\n") - held.count(b"\n")
        yield story, held
