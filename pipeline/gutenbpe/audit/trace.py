"""From a token back to the book, section and line that it came from."""

import sys
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gutenbpe.bpe import formats
from gutenbpe.bpe.codec import Codec
from gutenbpe.common.errors import GutenbpeError
from gutenbpe.common.files import stable_read
from gutenbpe.corpus.document import Position
from gutenbpe.corpus.splits import SEPARATOR, Entry, read_index, read_span
from gutenbpe.gutenberg.record import RECORD_VERSION, line_in_download
from gutenbpe.stages.provenance import read_facts
from gutenbpe.tokens.tokenfiles import BLOCK_TOKENS, read_layout, read_range, token_blocks
from gutenbpe.workspace.paths import SPLITS, Workspace

# Finds a token in a document that the tokenizer changes before it encodes it, as NFC does.


def find_source(
    codec: Codec, document: Iterable[bytes], offset: int, token: bytes
) -> tuple[int, bytes] | None:
    """Where the token's characters start in the document, and their bytes there.

    `offset` counts the bytes of the tokens before it. The document's end has no characters, and
    None means that the token is not at that offset.
    """
    splitter = codec.splitter(())

    def spell(token_id: int) -> bytes:
        return codec.model.names[token_id].encode()

    passed = 0
    for piece in (piece for batch in splitter.batches([document]) for piece in batch.pieces):
        spelled = splitter.spelled(piece, spell)
        if offset < len(spelled):
            if not spelled.startswith(token, offset):
                return None
            starts, ends = splitter.aligned(piece, spell)
            text, start = bytes(piece).decode(), starts[offset]
            # A composed character is aligned with its first part, so go on to the next one.
            stop = offset + len(token)
            end = max(ends[stop - 1], starts[stop]) if stop < len(spelled) else len(text)
            source = text[start:end]
            return passed + len(text[:start].encode()), source.encode()
        offset -= len(spelled)
        passed += len(piece)
    return None if offset else (passed, b"")


# Finding tokens in a stream of ids, and taking a merged token apart.

MAX_TREE_NODES = 400
"""A token of a million bytes has two million nodes, which nobody would read."""


@dataclass
class Node:
    id: int
    text: str
    rank: int | None
    """Of the merge that made it, from 0. None for a byte or a special token."""
    parts: list["Node"] = field(default_factory=list)
    """Its two halves. Empty for a merged token only where the tree was cut short."""


def spell(token: bytes) -> str:
    """Text for a token, which may be part of a character."""
    return token.decode(errors="backslashreplace")


def merge_tree(
    token_id: int, tokens: Mapping[int, bytes], merges: Mapping[int, tuple[int, Sequence[int]]]
) -> Node:
    """`merges` gives each merged id's rank and pair. Breadth first, so a cut spares the top."""

    def node(node_id: int) -> Node:
        return Node(node_id, spell(tokens[node_id]), merges.get(node_id, (None,))[0])

    root = node(token_id)
    waiting, size = deque([root]), 1
    while waiting and size + 2 <= MAX_TREE_NODES:
        parent = waiting.popleft()
        if parent.rank is not None:
            parent.parts = [node(part) for part in merges[parent.id][1]]
            waiting += parent.parts
            size += 2
    return root


def occurrences(blocks: Iterable[NDArray[Any]], token_id: int, limit: int) -> tuple[int, list[int]]:
    """How often an id occurs, and its first `limit` positions."""
    count = start = 0
    first: list[int] = []
    for block in blocks:
        found = np.flatnonzero(block == token_id)
        first += (found[: limit - len(first)] + start).tolist()
        count += found.size
        start += block.size
    return count, first


# From a token back to the book, section and line that it came from.

CONTEXT_BYTES = 80


@dataclass(frozen=True)
class Place:
    """Where the token at one position came from."""

    split: str
    position: int
    id: int
    text: str
    separator: bool
    """A separator has no source. The rest then describes the end of the document before it."""
    ebook: int | None
    title: str | None
    section: str | None
    file: str
    """The download, or the user's file."""
    line: int
    """Of `file`, from 1, where the token's first byte is. For Parquet, the row."""
    line_in_record: int | None
    before: str
    after: str
    """With `before`, the text around the token that is from the same line of `file`."""


@dataclass(frozen=True)
class Token:
    id: int
    text: str
    special: bool
    unmerged: bool
    """Whether it is a token of the base that no merge makes."""
    tree: Node
    count_when_merged: int | None
    """Of its pair. Later merges take some of these, so it is more than its count in train.

    None for a token that was not learned here, such as a byte or one of the base.
    """
    counts: dict[str, int]
    places: list[Place]


def trace_position(ws: Workspace, split: str, position: int) -> Place:
    return next(_Tracer(ws).places(split, [position]))


def trace_token(ws: Workspace, token_id: int, limit: int) -> Token:
    """A token's history, its count in each split, and its first `limit` places in each."""
    tracer = _Tracer(ws)
    model = tracer.model
    if token_id not in tracer.tokens:
        raise GutenbpeError(
            f"{ws.tokenizer} has no token {token_id}; its ids are 0 to {model.vocab_size - 1}"
        )
    merges = dict(zip(model.merge_ids, enumerate(model.merges), strict=True))
    tree = merge_tree(token_id, tracer.tokens, merges)
    counts = {}
    places: list[Place] = []
    for split in SPLITS:
        counts[split], first = occurrences(token_blocks(_built(ws.tokens(split))), token_id, limit)
        places += tracer.places(split, first)
    training = read_facts(_built(ws.training))
    of_the_base = [None] * training.get("base", {}).get("merges_kept", 0)
    merge_counts = of_the_base + training.get("merge_counts", [])
    if len(merge_counts) != len(model.merges):
        raise _out_of_step(ws.training, ws.tokenizer)
    when_merged = None if tree.rank is None else merge_counts[tree.rank]
    special = token_id not in model.tokens
    unmerged = token_id in model.extra_tokens
    return Token(token_id, tree.text, special, unmerged, tree, when_merged, counts, places)


class _Tracer:
    def __init__(self, ws: Workspace) -> None:
        self.ws = ws
        self.model = formats.load(_built(ws.tokenizer))
        self.tokens = self.model.vocab
        self._codec = Codec(self.model)
        spelled = [self.tokens.get(id_, b"") for id_ in range(self.model.vocab_size)]
        self._sizes = np.array([len(token) for token in spelled])

    def places(self, split: str, positions: Sequence[int]) -> Iterator[Place]:
        """`positions` ascend, so one pass over the index and the tokens serves them all."""
        path, text = _built(self.ws.tokens(split)), _built(self.ws.split_text(split))
        documents = self._documents(split)
        with stable_read(path) as file:
            layout = read_layout(file, path)
            end = cursor = 0
            for position in positions:
                if not layout.length:
                    raise GutenbpeError(f"{split} has no tokens; give another split")
                if not 0 <= position < layout.length:
                    raise GutenbpeError(
                        f"{split} has {layout.length} tokens, so there is no position {position}; "
                        f"give one from 0 to {layout.length - 1}"
                    )
                while position >= end:
                    entry, cursor, end = next(documents)
                    offset, passed, at = 0, 0, Position()
                while cursor < position:
                    count = min(BLOCK_TOKENS, position - cursor)
                    ids = self._known(read_range(file, path, layout, cursor, count), path)
                    cursor, offset = cursor + count, offset + int(self._sizes[ids].sum())
                token_id = int(self._known(read_range(file, path, layout, position, 1), path)[0])
                found, source = self._in_text(split, entry, offset, self.tokens[token_id])
                # A separator counts as being where the last byte of its document is.
                start, stop = (entry.offset + min(n, entry.bytes - 1) for n in (passed, found))
                for block in read_span(text, start, stop):
                    at = at.after(block)
                passed = found
                yield self._place(split, position, token_id, entry, found, source, at)

    def _in_text(self, split: str, entry: Entry, offset: int, token: bytes) -> tuple[int, bytes]:
        """A token's offset and bytes in the stored document, given its offset among the tokens."""
        if not self._codec.splitter(()).changes_text:
            return offset, token
        path = self.ws.split_text(split)
        document = read_span(path, entry.offset, entry.offset + entry.bytes)
        if found := find_source(self._codec, document, offset, token):
            return found[0], found[1] or token
        raise _out_of_step(self.ws.tokens(split), f"{self.ws.tokenizer} and {path}")

    def _documents(self, split: str) -> Iterator[tuple[Entry, int, int]]:
        """Each document with its first token, and the end of the separator that follows it."""
        index, offsets = _built(self.ws.split_index(split)), _built(self.ws.offsets(split))
        starts = (start for block in token_blocks(offsets) for start in block.tolist())
        start = next(starts, None)
        for entry in read_index(index):
            if start is None:
                break
            end = next(starts, None)
            yield entry, start, sys.maxsize if end is None else end
            start = end
        raise _out_of_step(offsets, index)

    def _known(self, ids: NDArray[Any], path: Path) -> NDArray[Any]:
        if ids.min() < 0 or ids.max() >= self.model.vocab_size:
            raise _out_of_step(path, self.ws.tokenizer)
        return ids

    def _place(
        self,
        split: str,
        position: int,
        token_id: int,
        entry: Entry,
        offset: int,
        source: bytes,
        at: Position,
    ) -> Place:
        token = self.tokens[token_id]
        separator = offset == entry.bytes
        # The split's text has one separator, whichever token has the eos role.
        in_text = SEPARATOR if separator and token_id == self.model.eot_id else source
        before, after = self._context(split, entry, offset, in_text)
        if separator:
            before = before.removesuffix(b"\n")
        for seam in entry.source_map.starts()[1:]:  # the text's line may be several of the source
            if seam.line == at.line and seam <= at:
                before = before[max(0, len(before) - at.column + seam.column) :]
            elif seam.line == at.line:
                after = after[: max(0, seam.column - at.column - len(in_text))]
        ebook = title = None
        file, line = entry.source, entry.source_map.line_at(at)
        if entry.is_book:
            ebook = int(entry.source)
            record = read_facts(_built(self.ws.record(ebook)), RECORD_VERSION)
            if not (line := line_in_download(record, line) or 0):
                raise _out_of_step(self.ws.record(ebook), self.ws.split_index(split))
            title, file = record.get("title"), self.ws.relative(self.ws.raw(ebook))
        return Place(
            split=split,
            position=position,
            id=token_id,
            text=spell(token),
            separator=separator,
            ebook=ebook,
            title=title,
            section=entry.name or None,
            file=file,
            line=entry.row or line,
            line_in_record=line if entry.is_record else None,
            before=before.rpartition(b"\n")[2].decode(errors="ignore"),
            after="" if b"\n" in token else after.partition(b"\n")[0].decode(errors="ignore"),
        )

    def _context(self, split: str, entry: Entry, offset: int, token: bytes) -> tuple[bytes, bytes]:
        """The text around a token. Finding the token there shows that the files belong together."""
        path = _built(self.ws.split_text(split))
        with stable_read(path) as file:
            lead = min(offset, CONTEXT_BYTES)
            file.seek(entry.offset + offset - lead)
            before = file.read(lead)
            if offset > entry.bytes or file.read(len(token)) != token:
                raise _out_of_step(self.ws.tokens(split), f"{self.ws.tokenizer} and {path}")
            return before, file.read(max(0, min(CONTEXT_BYTES, entry.bytes - offset - len(token))))


def _built(path: Path) -> Path:
    if not path.is_file():
        raise GutenbpeError(f"{path} is missing; run `dvc repro` or `dvc pull` first")
    return path


def _out_of_step(path: Path, other: Path | str) -> GutenbpeError:
    return GutenbpeError(
        f"{path} does not belong with {other}; `gutenbpe audit` says what has changed, "
        "and `dvc repro` repairs it"
    )
