"""Whether the held-out text is a fair test: its groups' shares, and its overlap with train."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from gutenbpe.analysis.statistics import ratio
from gutenbpe.bpe.core import native
from gutenbpe.common.parallel import ordered_map
from gutenbpe.common.pools import FileSpan
from gutenbpe.corpus.spans import FileParts, Spans, as_spans, in_blocks, merged, sizes
from gutenbpe.corpus.splits import SEPARATOR

# Whether val holds the groups in the shares that the tokenizer was trained on.

FAR = 0.1
"""The share of val that would have to change groups for it to match."""
LARGE_SHARE = 0.05
"""A group this large on one side is far off too, if it has under half of that on the other."""

_NAMED_GROUPS = 3


def compare_make_up(
    group_bytes: Mapping[str, Mapping[str, int]],
    mix: Mapping[str, float],
    set_aside: Collection[str],
) -> dict[str, Any]:
    """Val's shares against those of the mix, or of train where there is none.

    `set_aside` has the groups of entries that were put in val whole. Those of them that train
    lacks are there to be scored and not to resemble it, so they count on neither side.
    """
    val = {group: sizes["val"] for group, sizes in group_bytes.items()}
    train = {group: sizes["train"] for group, sizes in group_bytes.items()}
    aside = [group for group in val if group in set_aside and val[group] and not train[group]]
    compared = [group for group in val if group not in aside]
    wanted, found = _shares(_mixed(train, mix), compared), _shares(val, compared)
    gaps = {group: abs(wanted[group] - found[group]) for group in compared if any(found.values())}
    distance = ratio(math.fsum(gaps.values()), 2)
    far_off = [group for group in gaps if _is_far_off(wanted[group], found[group])]
    furthest = sorted(gaps, key=lambda group: (group not in far_off, -gaps[group]))
    return {
        "against": "train.mix" if mix else "train",
        "mix": {group: share for group, share in wanted.items() if mix and share},
        "distance": distance,
        "is_far": distance >= FAR or bool(far_off),
        "furthest": [
            {"group": group, "training": wanted[group], "val": found[group]}
            for group in furthest[:_NAMED_GROUPS]
            if gaps[group]
        ],
        "evaluation_only": aside,
        "evaluation_only_share": ratio(sum(val[group] for group in aside), sum(val.values())),
    }


def make_up_warning(make_up: Mapping[str, Any]) -> str | None:
    if not make_up["is_far"]:
        return None
    against = make_up["against"]
    shares = "; ".join(
        f"{each['group']} is {each['training']:.1%} of {against} and {each['val']:.1%} of val"
        for each in make_up["furthest"]
    )
    way_out = (
        "the mix weights training alone, so go by each group's own figures"
        if against == "train.mix"
        else "go by each group's own figures, or try another split.seed or a larger split.val"
    )
    return (
        f"val's make-up is far from that of {against} ({shares}), so the overall figures are "
        f"not those of the text that was trained for; {way_out}"
    )


def _mixed(train: Mapping[str, int], mix: Mapping[str, float]) -> dict[str, float]:
    """The groups that the mix does not name share what it leaves, by their size."""
    others = {group: size for group, size in train.items() if size and group not in mix}
    for_a_byte = max(1 - math.fsum(mix.values()), 0) / max(sum(others.values()), 1)
    return {group: size * for_a_byte for group, size in others.items()} | dict(mix)


def _shares(amounts: Mapping[str, float], groups: list[str]) -> dict[str, float]:
    total = math.fsum(amounts.get(group, 0) for group in groups)
    return {group: ratio(amounts.get(group, 0), total) for group in groups}


def _is_far_off(wanted: float, found: float) -> bool:
    low, high = sorted((wanted, found))
    return high >= LARGE_SHARE and low < high / 2


# Finds the runs of 48 letters, about eleven English words, that two texts share.
#
# Both are cut down to their letters and digits, in lower case, so that two editions match however
# they are wrapped and quoted. Every run of one text goes into a Bloom filter. The other text
# streams
# past it, and only its runs that pass are kept. It is enough to try every eighth: that finds every
# shared passage of 55 letters, and misses at most 7 at either end of it.

RUN_LETTERS = native.RUN_LETTERS
BLOCK_BYTES = 2 << 20
EVERY_EIGHTH = 8

Hashes = NDArray[np.uint64]
Result = TypeVar("Result")

_BITS_PER_RUN = 24
_MOST_FILTER_BYTES = 128 << 20
_UNSORTED_HASHES = 1 << 23


class Block(NamedTuple):
    """A part of a text, with what is needed to see the runs that start in it."""

    text: FileParts
    letters_before: int
    letters_after: bytes

    def letters(self) -> bytes:
        return native.keep_letters(self.text.read()) + self.letters_after


def blocks_of(file: FileSpan, spans: Spans) -> list[Block]:
    """Reads the text that these spans of a file make, so that each block can be searched alone."""
    parts = [FileParts.within(file, block) for block in in_blocks(merged(spans), BLOCK_BYTES)]
    measured = list(ordered_map(_measure, parts, size=len, may_use_cluster=True))
    blocks, before, after = [], sum(count for count, _ in measured), b""
    for part, (count, head) in zip(reversed(parts), reversed(measured), strict=True):
        before -= count
        blocks.append(Block(part, before, after))
        after = (head + after)[: RUN_LETTERS - 1]
    return blocks[::-1]


def empty_filter(runs: int) -> Hashes:
    """For so many runs. Past some 40 million, more of the others pass it."""
    return np.zeros(min(runs * _BITS_PER_RUN // 8, _MOST_FILTER_BYTES) // 8 + 1, dtype=np.uint64)


def hashes_passing(blocks: Iterable[Block], bloom: Hashes, stride: int) -> Hashes:
    """Of the text's runs at every `stride` letters: all that the filter holds, and a few more."""
    return _distinct(_each_block(partial(_hashes_passing, bloom, stride), blocks))


class RunSet:
    """Some runs, to look for among all those of a text."""

    def __init__(self, hashes: Hashes) -> None:
        """The hashes ascend."""
        self._hashes = hashes
        self._bloom = empty_filter(len(hashes))
        native.add_hashes(hashes, self._bloom)

    def covered(self, letters: bytes) -> Spans:
        """The letters that lie in one of the runs."""
        hashes, starts = _passing(letters, 1, self._bloom)
        order = np.argsort(hashes)  # a sorted search stays in cache
        places = np.searchsorted(self._hashes, hashes[order]).clip(max=len(self._hashes) - 1)
        found = starts[order[self._hashes[places] == hashes[order]]].astype(np.int64)
        return merged(np.column_stack([found, found + RUN_LETTERS]))


def _each_block(work: Callable[[Block], Result], blocks: Iterable[Block]) -> Iterator[Result]:
    return ordered_map(work, blocks, size=lambda block: len(block.text), may_use_cluster=True)


def _measure(text: FileParts) -> tuple[int, bytes]:
    letters = native.keep_letters(text.read())
    return len(letters), letters[: RUN_LETTERS - 1]


def _passing(letters: bytes, stride: int, bloom: Hashes) -> tuple[Hashes, Hashes]:
    hashes, starts = native.runs_passing(letters, stride, bloom)
    return np.frombuffer(hashes, dtype=np.uint64), np.frombuffer(starts, dtype=np.uint64)


def _hashes_passing(bloom: Hashes, stride: int, block: Block) -> Hashes:
    letters = block.letters()[-block.letters_before % stride :]
    return _sorted_set([_passing(letters, stride, bloom)[0]])


def _distinct(batches: Iterable[Hashes]) -> Hashes:
    """Repeats go along the way, since a text may be one passage over and over."""
    held, unsorted = [np.empty(0, dtype=np.uint64)], 0
    for batch in batches:
        held.append(batch)
        unsorted += len(batch)
        if unsorted > max(_UNSORTED_HASHES, len(held[0])):
            held, unsorted = [_sorted_set(held)], 0
    return _sorted_set(held)


def _sorted_set(batches: list[Hashes]) -> Hashes:
    """As `np.unique`, whose hash table is many times slower than a sort."""
    hashes = np.concatenate(batches)
    hashes.sort()
    is_new = np.ones(len(hashes), dtype=bool)
    is_new[1:] = hashes[1:] != hashes[:-1]
    return hashes[is_new]


# How much of a held-out text also occurs in the training text.

HIGH_OVERLAP = 0.05
_NO_LETTER = b" "


def overlap_shares(train: Path, held_out: Mapping[str, bytes]) -> dict[str, float]:
    """For each held-out text, the share of its letters that lie in a run found in `train`.

    No run crosses from one held-out document into the next. Memory follows `held_out` alone.
    """
    texts = {
        name: _NO_LETTER.join(map(native.keep_letters, text.split(SEPARATOR)))
        for name, text in held_out.items()
    }
    bloom = empty_filter(sum(map(len, texts.values())))
    for letters in texts.values():
        native.add_runs(letters, bloom)
    file = FileSpan.of(train)
    blocks = blocks_of(file, as_spans([0, len(file)]))
    found = RunSet(hashes_passing(blocks, bloom, EVERY_EIGHTH))
    return {
        name: int(sizes(found.covered(letters)).sum())
        / max(len(letters) - letters.count(_NO_LETTER), 1)
        for name, letters in texts.items()
    }
