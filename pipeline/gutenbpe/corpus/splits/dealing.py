"""Deals books' sections and the user's documents out to the splits, by either rule."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, count, islice
from pathlib import Path

from gutenbpe.common.errors import GutenbpeError, warn
from gutenbpe.corpus.document import Document
from gutenbpe.corpus.splits.index import SEPARATOR
from gutenbpe.corpus.splits.ledger import Ledger
from gutenbpe.corpus.splits.passages import cut_passages
from gutenbpe.corpus.splits.rules import Fractions, Names
from gutenbpe.corpus.splits.stories import Stories
from gutenbpe.userfiles.kinds import suffix_of

# A text file past these sizes is cut into passages. Source files, in a folder, should stay whole.
LONG_FILE_BYTES = 64 << 10
LONG_FILE_IN_FOLDER_BYTES = 4 << 20
MAX_PASSAGE_BYTES = 1 << 20
PASSAGES_PER_DEAL = 20
MOST_LISTED = 40
_STORY_SUFFIXES = ("", ".txt", ".text", ".raw", ".train", ".valid", ".val", ".dev", ".test")
"""Of the files in which <|endoftext|> parts documents. In code or Markdown it is only mentioned."""

Dealt = Iterator[tuple[str, Document]]
"""Each document, after the name of its split."""


class Dealer:
    def __init__(self, rule: Names | Fractions, *, books: int, keep_whole: bool) -> None:
        """With `keep_whole`, fractions put all of a book or a text file in one split."""
        self.rule = rule
        self.ledger = Ledger()
        """It is told of the text that goes to no split."""
        self._books = books
        self._keep_whole = keep_whole
        self._found: list[str] = []
        self._left_out: list[str] = []

    def deal_book(self, sections: Sequence[Document], *, is_only_source: bool) -> Dealt:
        """A book that is the corpus's only source fills every split, if it has the sections."""
        ebook, names = sections[0].source, [section.name for section in sections]
        key = f"ebook {ebook}".encode()
        splits: Sequence[str | None]
        if isinstance(self.rule, Names):
            splits = self.rule.of_sections(ebook, names, alone=self._books == 1)
        elif self._keep_whole:
            splits = self.rule.deal(key) * len(names)
        elif is_only_source:
            splits = self.rule.filled(self.rule.deal(key, len(names)))
        else:
            splits = self.rule.deal(key, len(names))
        for split, section in zip(splits, sections, strict=True):
            label = section.name if self._books == 1 else f"{ebook}/{section.name}"
            if len(self._found) <= MOST_LISTED:
                self._found.append(label)
            if split is None:
                self._left_out.append(label)
                size = sum(map(len, section.blocks))
                self.ledger.drop("unnamed_section", ebook, size, section.name)
            else:
                yield split, section

    def deal_files(
        self,
        documents: Iterable[Document],
        path: str,
        root: Path,
        kind: str,
        split: str | None = None,
    ) -> Dealt:
        """The documents of the file or folder at `path`. It and their sources lead from `root`.

        Given a `split`, all go there. Otherwise a document that has a split of its own goes to
        that, unless the rule names its file. None of these is cut into passages.
        """
        long = LONG_FILE_IN_FOLDER_BYTES if (root / path).is_dir() else LONG_FILE_BYTES
        for document in documents:
            if split is not None:
                self._refuse_other_split(document.source, split)
                self._refuse_other_split(path, split)
                document.split = split
            if document.is_record:
                yield self._split_of(document, path, b"".join(document.blocks)), document
            elif kind == "text" or suffix_of(document.source) not in _STORY_SUFFIXES:
                yield from self._deal_text(document, path, document.source, _size(document), long)
            else:
                yield from self._deal_stories(Stories(document), path, long)

    def _refuse_other_split(self, name: str, split: str) -> None:
        if isinstance(self.rule, Names) and (named := self.rule.of(name)) not in (None, split):
            raise GutenbpeError(
                f"split.{named} names {name}, but its entry in `files` has `split: {split}`; "
                "keep one"
            )

    def _deal_stories(self, stories: Stories, path: str, long: int) -> Dealt:
        for number, story in enumerate(stories):
            size = _size(story)
            if stories.separators and size <= long:
                # As a record, so that the same documents fall alike in either form.
                story.blocks = [text := b"".join(story.blocks)]
                if text.strip():
                    yield self._split_of(story, path, text), story
                else:
                    self.ledger.drop("empty", story.source, len(text))
            else:
                key = f"{story.source} story {number}" if number else story.source
                yield from self._deal_text(story, path, key, size, long)
        self.ledger.drop("separator", stories.source, stories.separators * len(SEPARATOR))

    def _deal_text(self, document: Document, path: str, key: str, size: int, long: int) -> Dealt:
        if isinstance(self.rule, Names) or document.split:
            yield self._split_of(document, path, b""), document
        elif size > long and not self._keep_whole:
            yield from _deal_passages(document, key, size, self.rule)
        elif size:
            yield self.rule.deal_by_path(key.encode())[0], document

    def _split_of(self, document: Document, path: str, key: bytes) -> str:
        """A record's key is its text, so that copies share a split and their order is free."""
        if isinstance(self.rule, Fractions):
            return document.split or self.rule.deal(key)[0]
        # The file's own name wins over its folder's. Unnamed text is for training.
        of_file, of_entry = self.rule.of(document.source), self.rule.of(path)
        return of_file or document.split or of_entry or "train"

    def check_names(self) -> None:
        """Once all is dealt: refuse names that nothing has, and warn of sections in no split."""
        if isinstance(self.rule, Names) and (unused := self.rule.unused()):
            missing = some([f"{name} (split.{split})" for name, split in unused.items()])
            hint = "With several books, write EBOOK/NAME. " if self._books > 1 else ""
            found = some(self._found)
            known = f"The sections are {found}" if found else "Name a path of `files`"
            raise GutenbpeError(f"no section or file is named {missing}. {hint}{known}")
        if self._left_out:
            warn(f"no split names {some(self._left_out)}, so that text is left out")


def _size(document: Document) -> int:
    """Its bytes, counted only as far as they have a say in a passage's size. It keeps them."""
    rest, head, size = iter(document.blocks), [], 0
    while size < 2 * PASSAGES_PER_DEAL * MAX_PASSAGE_BYTES:
        if (block := next(rest, None)) is None:
            break
        head.append(block)
        size += len(block)
    document.blocks = chain(iter(head), rest)  # an iterator lets go of its list when it ends
    return size


def _deal_passages(document: Document, key: str, size: int, rule: Fractions) -> Dealt:
    passages = cut_passages(
        document.blocks, min(size // (2 * PASSAGES_PER_DEAL), MAX_PASSAGE_BYTES)
    )
    for number in count():
        if not (hand := list(islice(passages, PASSAGES_PER_DEAL))):
            return
        splits = rule.deal_by_path(f"{key} {number}".encode(), len(hand))
        for split, (start, text) in zip(splits, hand, strict=True):
            yield split, document.part(start, text)


def some(names: list[str]) -> str:
    return ", ".join(names[:MOST_LISTED]) + (" and more" if names[MOST_LISTED:] else "")
