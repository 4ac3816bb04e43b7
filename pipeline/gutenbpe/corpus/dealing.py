"""Assigns books' sections and the user's documents to the splits, by name or by seeded hash."""

import hashlib
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, chain, count, groupby, islice
from operator import itemgetter
from pathlib import Path

from gutenbpe.common.errors import GutenbpeError, warn
from gutenbpe.corpus.document import Document, SourceMap, cut_passages
from gutenbpe.corpus.ledger import Ledger
from gutenbpe.corpus.readers.kinds import suffix_of
from gutenbpe.corpus.splits import SEPARATOR

# Which split each piece of text goes to: by name, or by seeded hash.

_DRAWS_REMEMBERED = 500
_SEEDS_TRIED = 200


class Fractions:
    """Deals text out by a hash of its own key, so that other text never moves it."""

    def __init__(
        self, fractions: Mapping[str, float], seed: int, replay: Iterable[str] = ()
    ) -> None:
        self._replay = iter(replay)
        self.by_path: list[str] = []
        """Each result of `deal_by_path` so far."""
        self._fractions = fractions
        self._splits = list(fractions)
        self._bounds = list(accumulate(fractions.values()))[:-1]
        self._salt = seed.to_bytes(8, "big")
        self._draws: list[tuple[bytes, int]] = []

    def deal(self, key: bytes, count: int = 1) -> list[str]:
        """A split for each of the `count` parts of one thing, such as the chapters of a book.

        The parts are shuffled and then spaced evenly, so that each split gets its share to
        within one part. Hashing each alone would leave one in four 12-chapter books out of a
        split of 0.1.
        """
        key = hashlib.sha256(key).digest()
        if len(self._draws) < _DRAWS_REMEMBERED:
            self._draws.append((key, count))
        return self._deal(key, count)

    def deal_by_path(self, key: bytes, count: int = 1) -> list[str]:
        """The same for a key that holds a file's path.

        An export holds no path, so it records these results, and its rebuild replays them.
        """
        splits = [next(self._replay, split) for split in self.deal(key, count)]
        self.by_path += splits
        return splits

    def filled(self, splits: list[str]) -> list[str]:
        """Give each empty split the last part of the fullest one, while that has one to spare."""
        for empty in self._splits:
            [(fullest, count)] = Counter(splits).most_common(1)
            if empty not in splits and count > 1:
                splits[max(at for at, split in enumerate(splits) if split == fullest)] = empty
        return splits

    def seed_that_fills(self) -> int | None:
        """A seed that would have left no split empty, if one is soon found."""
        if sum(count for _, count in self._draws) > 10 * _DRAWS_REMEMBERED:
            return None
        for seed in range(_SEEDS_TRIED):
            other = Fractions(self._fractions, seed)
            filled = {split for draw in self._draws for split in other._deal(*draw)}
            if len(filled) == len(self._splits):
                return seed
        return None

    def _deal(self, key: bytes, count: int) -> list[str]:
        start = self._uniform(key)
        places = [0]
        if count != 1:
            places = sorted(range(count), key=lambda part: self._uniform(b"%b%d" % (key, part)))
        return [self._splits[bisect_right(self._bounds, (at + start) / count)] for at in places]

    def _uniform(self, key: bytes) -> float:
        return int.from_bytes(hashlib.sha256(self._salt + key).digest()[:6], "big") / (1 << 48)


class Names:
    """Looks text up in each split's list of names, and notices the names that nothing has."""

    def __init__(self, names: Mapping[str, Iterable[str]]) -> None:
        self._owners = {name: split for split, listed in names.items() for name in listed}
        self._used: set[str] = set()

    def of_sections(self, ebook: str, sections: Sequence[str], *, alone: bool) -> list[str | None]:
        """`1661/I` names a section, as `I` does in a lone book, and `1661` the rest of the book."""
        rest = None if alone and ebook in sections else self.of(ebook)
        return [self.of(f"{ebook}/{name}", *([name] if alone else [])) or rest for name in sections]

    def of(self, *spellings: str) -> str | None:
        """The split that lists one of these names for the same thing."""
        listed = {name: self._owners[name] for name in spellings if name in self._owners}
        self._used.update(listed)
        if len(set(listed.values())) > 1:
            places = " and ".join(f"{name} in split.{split}" for name, split in listed.items())
            raise GutenbpeError(f"one section is in two splits, as {places}; keep one")
        return next(iter(listed.values()), None)

    def unused(self) -> dict[str, str]:
        """Each name that was never looked up, with the split that lists it."""
        return {name: split for name, split in self._owners.items() if name not in self._used}


def numbered(names: Iterable[str]) -> list[str]:
    """Tell repeats apart.

    >>> numbered(["I", "II", "I"])
    ['I', 'II', 'I (2)']
    """
    seen: Counter[str] = Counter()
    unique = []
    for name in names:
        seen[name] += 1
        unique.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return unique


# Cuts a text file at `<|endoftext|>`, which is how TinyStories and its like part documents.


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


# Deals books' sections and the user's documents out to the splits, by either rule.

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
