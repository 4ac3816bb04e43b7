"""The dealt documents, set aside in a scratch file so that workers can read any part of them."""

import pickle
from array import array
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from gutenbpe.corpus.document import Document
from gutenbpe.corpus.spans import Numbers, Spans
from gutenbpe.corpus.splits.dealing import Dealt
from gutenbpe.parallel.reading import FileSpan

BATCH_BYTES = 2 << 20
_DETAILS_AT_ONCE = 1000


class Origin(NamedTuple):
    """What a document shares with the ones beside it."""

    split: str
    source: str
    name: str
    """The name of a book's section. It is empty for the user's text."""
    fixed_in: str | None
    """The split that its entry or its data set gives it."""


class Draft:
    """The text of all documents, end to end. A place in a draft is a byte offset in that text.

    Copies are sought among its `texts`: the sections of books, and the user's records and files.
    A long file that was dealt out as many passages is one text. There may be millions of
    documents, so memory holds only a few numbers for each.
    """

    def __init__(self, dealt: Dealt, folder: Path) -> None:
        self.path = folder / "text"
        self._details = folder / "details"
        self.origins: list[Origin] = []
        with open(self.path, "wb", BATCH_BYTES) as text, open(self._details, "wb") as details:
            columns = map(np.asarray, self._write(dealt, text, details))
        sizes, self.origin_numbers, self.lines, continues = columns
        self.file = FileSpan.of(self.path)
        ends = np.cumsum(sizes)
        self.documents: Spans = np.column_stack([ends - sizes, ends])
        self._is_first = continues == 0
        is_last = np.roll(self._is_first, -1)
        self.texts: Spans = np.column_stack([self.documents[self._is_first, 0], ends[is_last]])
        self.is_book = self.of_each_text(lambda origin: bool(origin.name), bool)

    def document_at(self, places: Numbers) -> Numbers:
        return np.searchsorted(self.documents.ravel(), places, side="right") // 2

    def text_at(self, places: Numbers) -> Numbers:
        return np.searchsorted(self.texts.ravel(), places, side="right") // 2

    def of_each_document(self, value: Callable[[Origin], Any], dtype: type) -> Any:
        """An array of something that a document's origin decides."""
        return np.fromiter(map(value, self.origins), dtype)[self.origin_numbers]

    def of_each_text(self, value: Callable[[Origin], Any], dtype: type) -> Any:
        return self.of_each_document(value, dtype)[self._is_first]

    def is_in(self, split: str) -> Any:
        """Whether each document is in this split."""
        return self.of_each_document(lambda origin: origin.split == split, bool)

    def read_spans(self, spans: Spans) -> Iterator[Iterable[bytes]]:
        """The blocks of each span. Those of a long one are read only when they are taken."""
        with open(self.path, "rb") as file:
            for start, end in rows_of(*spans.T):
                file.seek(start)
                is_short = end - start <= BATCH_BYTES
                yield [file.read(end - start)] if is_short else self.file.part(start, end)

    def read(self) -> Dealt:
        """The documents again, in their order."""
        texts = self.read_spans(self.documents)
        with open(self._details, "rb") as details:
            while batch := pickle.load(details):
                for split, source, *rest in batch:
                    yield split, Document(source, next(texts), *rest)

    def _write(self, dealt: Dealt, text: BinaryIO, details: BinaryIO) -> tuple["array[int]", ...]:
        sizes, origins, lines, continues = array("q"), array("I"), array("q"), array("B")
        numbers: dict[tuple[str, str, str, str | None], int] = {}
        batch = []
        for split, document in dealt:
            if not (size := sum(map(text.write, document.blocks))):
                continue
            source, name = document.source, document.name
            key = split, source, name, document.split
            if (number := numbers.get(key)) is None:
                number = numbers[key] = len(self.origins)
                self.origins.append(Origin(*key))
            sizes.append(size)
            origins.append(number)
            lines.append(document.line)
            continues.append(document.continues)
            batch.append((split, source, document.group, document.row, document.source_map, name))
            if len(batch) == _DETAILS_AT_ONCE:
                pickle.dump(batch, details)
                batch = []
        pickle.dump(batch, details)
        pickle.dump([], details)
        return sizes, origins, lines, continues


def rows_of(*columns: Any) -> Iterator[tuple[Any, ...]]:
    """The rows of some arrays as Python's numbers, which are too large to make all at once."""
    step = 1 << 14
    for start in range(0, len(columns[0]), step):
        yield from zip(*(column[start : start + step].tolist() for column in columns), strict=True)
