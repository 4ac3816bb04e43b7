"""Bits per byte under n-gram models, on samples of the text in which no tokenizer has a say."""

import math
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, chain, pairwise
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gutenbpe.bpe.codec import Codec
from gutenbpe.bpe.core import native
from gutenbpe.bpe.model import EOT, Model
from gutenbpe.corpus.splits import Run

# The cost of token ids under Kneser-Ney bigram and trigram models. native/ngram.hpp has those.


class Stream(NamedTuple):
    """Ids to score as one text, whose first have no context."""

    ids: NDArray[Any]
    ends: Sequence[int]
    """Where its parts end. The last one ends with `ids`."""


class Bits(NamedTuple):
    """The cost of each part of a stream."""

    bigram: list[float]
    trigram: list[float]


def ngram_bits(fitted: NDArray[Any], streams: Sequence[Stream], vocab_size: int) -> list[Bits]:
    gap = np.array([vocab_size])
    arrays, edges = [gap, gap, fitted], [2 + len(fitted)]
    for ids, ends in streams:
        arrays += [gap, ids]
        start = edges[-1] + 1
        edges += [start + end for end in ends]
    text = np.concatenate(arrays, dtype=np.uint32, casting="unsafe")
    bigram, trigram = native.ngram_bits(text, vocab_size, edges)
    firsts = accumulate((len(stream.ends) for stream in streams), initial=0)
    return [Bits(bigram[first:end], trigram[first:end]) for first, end in pairwise(firsts)]


# Fixed samples of a text, chosen by byte position so that no tokenizer has a say in them.

WINDOW_BYTES = 8192
HELD_OUT_BYTES = 2_000_000
_GROUP_BYTES = (4096, 65_536)
"""The least and the most that a group is scored on by a sample of its own."""

Span = tuple[int, int]
"""Byte offsets: the first, and one past the last."""
Numbers = NDArray[np.int64]


class Piece(NamedTuple):
    """A document, or the part of one that lies in a window, in whole UTF-8 characters."""

    group: str
    text: bytes


class HeldOut(NamedTuple):
    """What the n-gram models are scored on, of one split."""

    sample: list[Piece]
    small_groups: list[Piece]
    """More of the groups that the sample holds too little of."""


@dataclass(frozen=True)
class Documents:
    """The documents in an open file: where each starts, its size, and the runs of their groups."""

    file: BinaryIO
    starts: Numbers
    sizes: Numbers
    runs: Sequence[Run]

    def sample(self, limit: int) -> list[Piece]:
        """At most `limit` bytes, evenly spread over the file."""
        windows = spread_windows(self.runs[-1].end if self.runs else 0, limit)
        run_ends = np.cumsum([run.documents for run in self.runs])
        return [
            Piece(self.runs[int(run_ends.searchsorted(number, "right"))].group, text)
            for number, text in self._read(self.starts, self.sizes, self.starts, windows)
        ]

    def held_out(self) -> HeldOut:
        sample = self.sample(HELD_OUT_BYTES)
        sampled: Counter[str] = Counter()
        for group, text in sample:
            sampled[group] += len(text)
        least, most = _GROUP_BYTES
        enough = min(most, max(least, HELD_OUT_BYTES // max(len(self._numbers), 1)))
        small_groups = []
        for group, numbers in self._numbers.items():
            size = sum(int(self.sizes[part].sum()) for part in numbers)
            if sampled[group] < min(size, enough):
                texts = self._read_group(group, spread_windows(size, enough))
                small_groups += [Piece(group, text) for text in texts]
        return HeldOut(sample, small_groups)

    def opening(self, group: str, size: int) -> bytes:
        """A group's first bytes. Short documents are joined by blank lines."""
        return b"\n\n".join(self._read_group(group, [(0, size)]))

    @cached_property
    def _numbers(self) -> dict[str, list[slice]]:
        """Which documents each group has."""
        numbers = defaultdict(list)
        ends = accumulate(run.documents for run in self.runs)
        for run, end in zip(self.runs, ends, strict=True):
            numbers[run.group].append(slice(end - run.documents, end))
        return dict(numbers)

    def _read_group(self, group: str, windows: list[Span]) -> list[bytes]:
        """The windows lie over the group's documents as if those stood end to end."""
        starts = np.concatenate([self.starts[part] for part in self._numbers[group]])
        sizes = np.concatenate([self.sizes[part] for part in self._numbers[group]])
        return [text for _, text in self._read(starts, sizes, sizes.cumsum() - sizes, windows)]

    def _read(
        self, starts: Numbers, sizes: Numbers, places: Numbers, windows: list[Span]
    ) -> Iterator[tuple[int, bytes]]:
        """What the windows show of each document, if the documents began at `places`."""
        for left, right in windows:
            first = max(int(places.searchsorted(left, "right")) - 1, 0)
            for number in range(first, int(places.searchsorted(right))):
                place = int(places[number])
                start, end = max(left - place, 0), min(right - place, int(sizes[number]))
                self.file.seek(int(starts[number]) + start)
                if text := self.file.read(max(end - start, 0)).decode(errors="ignore").encode():
                    yield number, text


def spread_windows(size: int, limit: int) -> list[Span]:
    """The whole text if it fits `limit`, or else evenly spread windows that add up to no more."""
    if size <= limit:
        return [(0, size)]
    count = -(-limit // WINDOW_BYTES)
    starts = (size * index // count for index in range(count))
    return [(start, start + limit // count) for start in starts]


def texts_of(pieces: Sequence[Piece]) -> list[bytes]:
    return [piece.text for piece in pieces]


# What held-out text costs under the n-gram models: in all, by group, and by block.
#
# A sample is cut into blocks at byte positions, so every tokenizer is scored on the same ones, and
# the bootstrap can pair them.

BLOCKS = 50
_LEAST_BLOCK_BYTES = 256
_LONGEST_WORD_BYTES = 64


class Cost(NamedTuple):
    """The size of some text, and its bits under each model."""

    bytes: int
    bigram: float
    trigram: float


class SplitCost(NamedTuple):
    whole: Cost
    by_group: dict[str, Cost]
    blocks: list[Cost]


class _Part(NamedTuple):
    """Where a stretch of one group and one block starts: in which piece, and how far in."""

    piece: int
    offset: int
    block: int


class _EncodedSample(NamedTuple):
    pieces: Sequence[Piece]
    parts: Sequence[_Part]
    stream: Stream


class EncodedSamples:
    """One tokenizer's ids for the text that the models are fitted on, and for each held-out one."""

    def __init__(self, codec: Codec, fitted: list[bytes], held_out: Mapping[str, HeldOut]) -> None:
        self.model = codec.model
        self.fitted = encode_documents(codec, fitted)
        token_bytes = _token_bytes(self.model)
        self._splits = list(held_out)
        self._samples = []
        for pieces in chain.from_iterable(held_out.values()):
            parts = _parts(pieces)
            stream = _stream(codec, pieces, parts, token_bytes)
            self._samples.append(_EncodedSample(pieces, parts, stream))

    def costs(self) -> dict[str, SplitCost]:
        """Fits and scores the models, on the calling thread alone and without the GIL."""
        streams = [sample.stream for sample in self._samples]
        bits = ngram_bits(self.fitted, streams, self.model.vocab_size)
        found = (
            _sum_parts(self.model, sample.pieces, sample.parts, each)
            for sample, each in zip(self._samples, bits, strict=True)
        )
        costs = {}
        for split in self._splits:
            sample, small_groups = next(found), next(found)
            costs[split] = sample._replace(by_group=sample.by_group | small_groups.by_group)
        return costs


def encode_documents(codec: Codec, documents: list[bytes]) -> NDArray[Any]:
    """The documents as one array, with separators as in the token files."""
    batches = codec.encode_documents(documents, separator=codec.model.eot_id)
    return codec.join(batch.ids for batch in batches)


def stored_bytes(model: Model, documents: list[bytes]) -> int:
    """The bytes that `encode_documents` stands for in a split's text, before any normalizer."""
    return sum(map(len, documents)) + separator_bytes(model) * max(len(documents) - 1, 0)


def separator_bytes(model: Model) -> int:
    """The separator has one spelling in a split, so the name of the eos token moves no score."""
    return 0 if model.eot_id is None else len(EOT)


def _parts(pieces: Sequence[Piece]) -> list[_Part]:
    """A part starts with each block, and wherever the group changes."""
    places = list(accumulate((len(piece.text) for piece in pieces), initial=0))
    count = min(BLOCKS, places[-1] // _LEAST_BLOCK_BYTES)
    block_starts = []
    for place in (places[-1] * block // count for block in range(1, count)):
        number = bisect_right(places, place) - 1
        offset = place - places[number]
        # Most tokenizers start a token at a space, and then none straddles two blocks.
        space = pieces[number].text.find(b" ", offset, offset + _LONGEST_WORD_BYTES)
        block_starts.append((number, max(offset, space)))
    group_starts = [
        (number, 0)
        for number, piece in enumerate(pieces)
        if not number or piece.group != pieces[number - 1].group
    ]
    starts = sorted({*block_starts, *group_starts})
    return [_Part(*start, bisect_right(block_starts, start)) for start in starts]


def _token_bytes(model: Model) -> NDArray[np.int64]:
    lengths = np.zeros(model.vocab_size, np.int64)
    lengths[list(model.tokens)] = list(map(len, model.tokens.values()))
    lengths[list(model.names)] = [len(text.encode()) for text in model.names.values()]
    return lengths


def _stream(
    codec: Codec, pieces: Sequence[Piece], parts: Sequence[_Part], token_bytes: NDArray[np.int64]
) -> Stream:
    """A token belongs to the part in which it ends, and a separator to the part before it."""
    separator = codec.model.eot_id
    batches = list(codec.encode_documents(texts_of(pieces), separator=separator))
    ids = codec.join(batch.ids for batch in batches)
    starts = [start for batch in batches for start in batch.starts.tolist()]
    ends = [*(start - (separator is not None) for start in starts[1:]), len(ids)]
    spelled = np.concatenate([[0], token_bytes[ids].cumsum()])

    def first_token(part: _Part) -> int:
        start, end = (int(spelled[edges[part.piece]]) for edges in (starts, ends))
        # A normalizer may have changed the piece's length.
        place = start + part.offset * (end - start) // len(pieces[part.piece].text)
        return int(spelled.searchsorted(place, "right")) - 1

    return Stream(ids, [*map(first_token, parts[1:]), len(ids)])


def _sum_parts(
    model: Model, pieces: Sequence[Piece], parts: Sequence[_Part], bits: Bits
) -> SplitCost:
    between = separator_bytes(model)
    places = list(accumulate((len(piece.text) + between for piece in pieces), initial=0))
    edges = [*(places[part.piece] + part.offset for part in parts), places[-1] - between]
    sizes = (end - start for start, end in pairwise(edges))
    costs = list(map(Cost, sizes, bits.bigram, bits.trigram))
    by_group, by_block = defaultdict(list), defaultdict(list)
    for part, cost in zip(parts, costs, strict=True):
        by_group[pieces[part.piece].group].append(cost)
        by_block[part.block].append(cost)
    return SplitCost(
        _total(costs),
        {group: _total(each) for group, each in by_group.items()},
        list(map(_total, by_block.values())),
    )


def _total(costs: Iterable[Cost]) -> Cost:
    sizes, bigram, trigram = zip(Cost(0, 0, 0), *costs, strict=True)
    return Cost(sum(sizes), math.fsum(bigram), math.fsum(trigram))
