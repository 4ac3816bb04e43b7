"""Scores two tokenizers on a sample of each group that neither was trained on."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np

from gutenbpe.analysis import checks
from gutenbpe.analysis.scores import score_by_group
from gutenbpe.analysis.statistics import ratio
from gutenbpe.bpe.core import native
from gutenbpe.bpe.model import Model
from gutenbpe.common.files import sha256_file, stable_read
from gutenbpe.common.pools import FileSpan
from gutenbpe.corpus.document import cut_passages
from gutenbpe.corpus.readers.options import ReadOptions
from gutenbpe.corpus.readers.reader import Reader
from gutenbpe.corpus.spans import Spans, as_spans, merged, sizes, without
from gutenbpe.corpus.splits import Entry, read_documents, read_index
from gutenbpe.diff.sides import Side
from gutenbpe.gutenberg.catalog import language_code
from gutenbpe.provenance.record import Provenance
from gutenbpe.provenance.shipped import has_placeholders
from gutenbpe.stages import scoring
from gutenbpe.workspace.listing import input_files
from gutenbpe.workspace.paths import Workspace

# An even sample of each group's text, taken in one pass and in bounded memory.

SAMPLE_BYTES = 4_000_000
_PASSAGE_BYTES = 4096
_SCRAP_BYTES = 256


class Piece(NamedTuple):
    """A document, or a part of one, in whole characters."""

    group: str
    text: bytes
    pool: int = 0
    """Which of several collections it came from."""


class _Passage(NamedTuple):
    text: bytes
    pool: int
    opens_document: bool


class Sampler:
    """Keeps every passage until it is full, and from then on thins out the largest group."""

    def __init__(self) -> None:
        self.strides: dict[str, int] = defaultdict(lambda: 1)
        """Of each group, one passage in so many is kept."""
        self._kept: dict[str, list[_Passage]] = defaultdict(list)
        self._met: Counter[str] = Counter()
        self._bytes: Counter[str] = Counter()
        self._total = 0

    def add(self, group: str, blocks: Iterable[bytes], pool: int = 0) -> None:
        """One document."""
        for number, (_, text) in enumerate(cut_passages(blocks, _PASSAGE_BYTES)):
            self._met[group] += 1
            if (self._met[group] - 1) % self.strides[group] == 0:
                self._kept[group].append(_Passage(text, pool, not number))
                self._bytes[group] += len(text)
                self._total += len(text)
                if self._total > SAMPLE_BYTES:
                    self._thin_out(self._bytes.most_common(1)[0][0])

    def pieces(self) -> list[Piece]:
        """A group that was never thinned out has its documents whole."""
        parts: list[tuple[str, list[bytes], int]] = []
        for group, passages in self._kept.items():
            for text, pool, opens_document in passages:
                if self.strides[group] == 1 and not opens_document:
                    parts[-1][1].append(text)
                elif opens_document or len(text) > _SCRAP_BYTES:  # too short to be recognised
                    parts.append((group, [text], pool))
        return [Piece(group, b"".join(texts), pool) for group, texts, pool in parts]

    def _thin_out(self, group: str) -> None:
        if len(self._kept[group]) > 1:
            self.strides[group] *= 2
            self._kept[group] = self._kept[group][::2]
            self._bytes[group] = sum(len(passage.text) for passage in self._kept[group])
            self._total = self._bytes.total()


# Takes out of a sample whatever a split also holds, by the search that gives `overlap`.

_UNSEEN_EDGE = checks.STRIDE - 1
"""The letters at either end of a shared passage that the search may miss."""


def without_split(pieces: list[Piece], ws: Workspace, split: str) -> list[Piece]:
    """Less the split's documents, and each line that shares a run of 48 letters with it."""
    pieces = _without_documents(pieces, ws, split)
    if not pieces:
        return []
    letters = [native.keep_letters(piece.text) for piece in pieces]
    bloom = checks.empty_filter(sum(map(len, letters)))
    for each in letters:
        native.add_runs(each, bloom)
    file = FileSpan.of(ws.split_text(split))
    blocks = checks.blocks_of(file, as_spans([0, len(file)]))
    found = checks.RunSet(checks.hashes_passing(blocks, bloom, checks.EVERY_EIGHTH))
    return [
        piece._replace(text=text)
        for piece, each in zip(pieces, letters, strict=True)
        for text in _other_lines(piece.text, len(each), found.covered(each))
    ]


def _without_documents(pieces: list[Piece], ws: Workspace, split: str) -> list[Piece]:
    """A short record has no run to be found by."""
    lengths, found = {len(piece.text) for piece in pieces}, set()
    with stable_read(ws.split_text(split)) as file:
        for entry in read_index(ws.split_index(split)):
            if entry.bytes in lengths:
                file.seek(entry.offset)
                found.add(_digest(file.read(entry.bytes)))
    return [piece for piece in pieces if _digest(piece.text) not in found]


def _digest(text: bytes) -> bytes:
    return hashlib.blake2b(text, digest_size=12).digest()


def _other_lines(text: bytes, letters: int, covered: Spans) -> Iterator[bytes]:
    """Of a text that is mostly shared, none: the rest is likely the same text with other markup."""
    if not len(covered):
        yield text
    elif 2 * sizes(covered).sum() <= letters:
        widened = merged((covered + np.array([-_UNSEEN_EDGE, _UNSEEN_EDGE])).clip(0, letters))
        ends = (widened - [0, 1]).ravel().astype(np.uint64)
        places = as_spans(np.frombuffer(native.place_letters(text, ends), dtype=np.int64))
        lines = [
            (text.rfind(b"\n", 0, first) + 1, text.find(b"\n", last) + 1 or len(text))
            for first, last in places.tolist()
        ]
        for start, end in without(as_spans([0, len(text)]), as_spans(lines)).tolist():
            yield text[start:end]


# Chooses the text to score on: a sample of each group that neither side was trained on.


@dataclass(frozen=True)
class HeldOut:
    pieces: list[Piece]
    strides: Mapping[str, int]
    """A group's pieces stand for so many times as much text."""
    left_out_share: float
    """Of the text on offer, for having been trained on."""


def of_splits(
    workspaces: Sequence[Workspace], training: Sequence[Workspace], sides: Sequence[Side]
) -> HeldOut:
    """From the val split of each workspace. Test stays unscored, for a final figure."""
    pools = distinct(workspaces, "val")
    sampler, ruled_out = Sampler(), 0
    for pool, ws in enumerate(pools):
        group_of, may_be_seen = _grouping(ws, sides), _seen_by_record(ws, sides)
        documents = read_documents(ws.split_text("val"), ws.split_index("val"))
        for entry, text in zip(read_index(ws.split_index("val")), documents, strict=True):
            if may_be_seen(entry):
                ruled_out += entry.bytes
            else:
                sampler.add(group_of(entry), [text] if isinstance(text, bytes) else text, pool)
    sample = sampler.pieces()
    first = [piece for piece in sample if not piece.pool]
    # Text that both sides hold out counts once.
    second = without_split([piece for piece in sample if piece.pool], pools[0], "val")
    return _unseen(first + second, sampler.strides, training, ruled_out)


def of_files(paths: Sequence[Path], reading: ReadOptions, training: Sequence[Workspace]) -> HeldOut:
    """From the user's own text, with each path as a group."""
    sampler = Sampler()
    for path in dict.fromkeys(paths):
        for text in Reader.of_paths([path], reading, input_files).texts():
            sampler.add(path.as_posix(), text.blocks)
    return _unseen(sampler.pieces(), sampler.strides, training, 0)


def distinct(workspaces: Sequence[Workspace], split: str) -> list[Workspace]:
    """Of two that have the same text in this split, only the first."""
    paths = [ws.split_text(split) for ws in workspaces]
    is_same_size = len(paths) == 2 and paths[0].stat().st_size == paths[1].stat().st_size
    if is_same_size and sha256_file(paths[0]) == sha256_file(paths[1]):
        return [workspaces[0]]
    return list(workspaces)


def _unseen(
    sample: list[Piece], strides: Mapping[str, int], training: Sequence[Workspace], ruled_out: int
) -> HeldOut:
    def size(pieces: Iterable[Piece]) -> int:
        return sum(len(piece.text) * strides[piece.group] for piece in pieces)

    unseen = sample
    for ws in training:
        unseen = without_split(unseen, ws, "train")
    return HeldOut(unseen, strides, 1 - size(unseen) / max(size(sample) + ruled_out, 1))


def _grouping(ws: Workspace, sides: Sequence[Side]) -> Callable[[Entry], str]:
    """Release 0.1.0 stored no groups, so its text gets those that are the default today."""
    provenance = next((side.provenance for side in sides if side.splits == ws), None)
    if ws.split_groups("val").exists() or not provenance:
        return lambda entry: entry.group
    books = {str(b["gutenberg_ebook"]): language_code(b["language"]) for b in provenance["books"]}

    def group_of(entry: Entry) -> str:
        if entry.is_book:
            return books.get(entry.source, entry.group)
        files = _files_entry(provenance, entry.source)
        return PurePosixPath(files["path"]).as_posix() if files else entry.group

    return group_of


def _seen_by_record(ws: Workspace, sides: Sequence[Side]) -> Callable[[Entry], bool]:
    """For a side whose training text is not at hand, its provenance says what may be in it."""
    records = [side.provenance for side in sides if side.provenance and not side.splits]
    if records:
        val = sha256_file(ws.split_text("val"))
        records = [each for each in records if val not in _held_out_hashes(each)]
    books = [{str(b["gutenberg_ebook"]): b["split"] for b in each["books"]} for each in records]

    def may_be_seen(entry: Entry) -> bool:
        if entry.is_book:
            splits = (each[entry.source] for each in books if entry.source in each)
            return any(
                entry.name in split["train"] or entry.name not in split["val"] + split["test"]
                for split in splits
            )
        entries = [_files_entry(each, entry.source) for each in records]
        # An export has no paths, so any of its entries may be this file.
        entries += (
            e for each in records if has_placeholders(each) for e in each["params"]["files"]
        )
        return any(files and files.get("split") not in ("val", "test") for files in entries)

    return may_be_seen


def _held_out_hashes(provenance: Provenance) -> set[str | None]:
    written = provenance["stages"].get("split", {}).get("outputs", {})
    return {written.get(f"{Workspace.splits_dir}/{split}.txt") for split in ("val", "test")}


def _files_entry(provenance: Provenance, source: str) -> dict[str, Any] | None:
    entries = provenance["params"].get("files", ())
    return next((e for e in entries if PurePosixPath(source).is_relative_to(e["path"])), None)


# Both tokenizers' figures on the same held-out text.

FITTED_BYTES = 8_000_000


@dataclass(frozen=True)
class Figures:
    n_tokens: int
    bytes_per_token: float
    trigram_bpb: float | None
    """None without training text to fit the trigram model on."""


@dataclass(frozen=True)
class Row:
    bytes: int
    a: Figures
    b: Figures


@dataclass(frozen=True)
class Scores:
    all: Row
    """Each group counts by its size before sampling."""
    groups: dict[str, Row]
    """The largest first."""
    left_out_share: float


def scores(a: Model, b: Model, held_out: HeldOut, training: Sequence[Workspace]) -> Scores:
    fitted = _to_fit_on(training)
    texts = defaultdict(list)
    for piece in held_out.pieces:
        texts[piece.group].append(piece.text)
    sides = [score_by_group(model, texts, fitted) for model in (a, b)]

    def row(weights: Mapping[str, int]) -> Row:
        size = sum(sides[0][group]["bytes"] for group in weights)
        return Row(size, _figures(sides[0], weights), _figures(sides[1], weights))

    weights = {group: held_out.strides[group] for group in texts}
    order = sorted(weights, key=lambda group: (-weights[group] * sides[0][group]["bytes"], group))
    groups = {group: row({group: 1}) for group in order}
    return Scores(row(weights), groups, round(held_out.left_out_share, 4))


def _to_fit_on(training: Sequence[Workspace]) -> list[bytes]:
    """One text for both trigram models: some of one train split, and of what the other adds."""
    texts: list[bytes] = []
    for ws in training:
        sample = scoring.sample(ws, "train", FITTED_BYTES // len(training))
        pieces = [Piece("", text) for text in sample]
        if texts:
            pieces = without_split(pieces, training[0], "train")
        texts += (piece.text for piece in pieces)
    return texts


def _figures(by_group: Mapping[str, Mapping[str, Any]], weights: Mapping[str, int]) -> Figures:
    """Of these groups together."""
    groups = [(by_group[group], weight) for group, weight in weights.items()]
    size = sum(each["bytes"] * weight for each, weight in groups)
    tokens = sum(each["n_tokens"] * weight for each, weight in groups)
    bits_per_byte = None
    if all("trigram_bpb" in each for each, _ in groups):
        bits = sum(each["trigram_bpb"] * each["bytes"] * weight for each, weight in groups)
        bits_per_byte = ratio(bits, size)
    return Figures(sum(each["n_tokens"] for each, _ in groups), ratio(size, tokens), bits_per_byte)
