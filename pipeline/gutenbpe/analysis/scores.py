"""The figures that judge a tokenizer, in all and by group. docs/vocabulary-size.md defines them."""

import io
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gutenbpe.analysis.ngram import Cost, Documents, EncodedSamples, HeldOut, separator_bytes
from gutenbpe.analysis.statistics import log2, ratio
from gutenbpe.bpe.codec import Codec, Encoded
from gutenbpe.bpe.core import native
from gutenbpe.bpe.model import Model
from gutenbpe.bpe.splitter import Text
from gutenbpe.corpus.splits import Run

# How often each id occurs in a split, and how many tokens each of its groups takes.

Counts = NDArray[np.int64]
"""How often each id occurs."""

_MAY_DIFFER_IN_A_PREFIX = ("merges", "merge_ids", "byte_ids", "special_tokens", "train_sha256")


class Tally(NamedTuple):
    counts: Counts
    """With the separators between documents."""
    by_group: dict[str, int]
    """The tokens of each group's documents, without them."""


def count_words(document: bytes | Iterable[bytes]) -> int:
    """The runs between ASCII whitespace, wherever the document's blocks break."""
    if isinstance(document, bytes):
        return native.count_words(document)
    words, in_word = 0, False
    for block in filter(None, document):
        words += native.count_words(block) - (in_word and not block[:1].isspace())
        in_word = not block[-1:].isspace()
    return words


def count_ids(blocks: Iterable[NDArray[Any]], vocab_size: int) -> Counts:
    """An id outside the vocabulary is raised as an IndexError."""
    counts = np.zeros(vocab_size, dtype=np.int64)
    for ids in blocks:
        native.count_ids(ids, counts)
    return counts


def tally_of_token_file(
    model: Model, counts: Counts, offsets: NDArray[Any], runs: Sequence[Run]
) -> Tally:
    """`offsets` has each document's first token."""
    separator = int(model.eot_id is not None)
    firsts = list(accumulate((run.documents for run in runs), initial=0))[:-1]
    edges = [*offsets[firsts].tolist(), int(counts.sum()) + separator]
    by_group: Counter[str] = Counter()
    for run, tokens in zip(runs, np.diff(edges).tolist(), strict=True):
        by_group[run.group] += tokens - separator * run.documents
    return Tally(counts, dict(by_group))


def tally_by_encoding(
    codec: Codec, documents: Iterable[Text], runs: Sequence[Run], prefixes: Sequence[Model] = ()
) -> list[Tally]:
    """The documents' tally under the codec's model, and then under each of its `prefixes`.

    Merges apply in order, so undoing the last ones gives what the first ones alone would make.
    One encoding therefore serves every prefix.
    """
    large = codec.model
    merges = list(large.merges) if prefixes else []
    lengths = [np.ones(large.vocab_size, np.int64)]
    lengths += [_folded_lengths(merges, small, large.vocab_size) for small in prefixes]
    total = np.zeros(large.vocab_size, np.int64)
    by_group: list[Counter[str]] = [Counter() for _ in lengths]
    batches = codec.encode_documents(documents, separator=None)
    for run, counts in zip(runs, _counts_by_run(batches, runs, large.vocab_size), strict=False):
        total += counts
        for tokens, length in zip(by_group, lengths, strict=True):
            tokens[run.group] += int(counts @ length)

    histograms = [total, *(_folded_counts(total, merges, small) for small in prefixes)]
    separators = max(sum(run.documents for run in runs) - 1, 0)
    for model, counts in zip([large, *prefixes], histograms, strict=True):
        if model.eot_id is not None:
            counts[model.eot_id] += separators
    return [Tally(*pair) for pair in zip(histograms, map(dict, by_group), strict=True)]


def is_prefix(small: Model, large: Model) -> bool:
    """Whether `small` encodes just as `large` would with only its first merges."""
    others = (each.name for each in fields(large) if each.name not in _MAY_DIFFER_IN_A_PREFIX)
    return (
        all(getattr(small, name) == getattr(large, name) for name in others)
        and not (large.whole_chunks or large.added_tokens)
        and small.is_standard
        and large.is_standard
        and list(small.merges) == list(large.merges)[: len(small.merges)]
    )


def _counts_by_run(
    batches: Iterable[Encoded], runs: Sequence[Run], vocab_size: int
) -> Iterator[Counts]:
    next_firsts = accumulate(run.documents for run in runs)
    next_first = next(next_firsts, 0)
    counts = np.zeros(vocab_size, np.int64)
    documents = tokens = 0  # before this batch
    for batch in batches:
        start = 0
        while next_first < documents + len(batch.starts):
            end = int(batch.starts[next_first - documents]) - tokens
            native.count_ids(batch.ids[start:end], counts)
            yield counts
            counts, start, next_first = np.zeros_like(counts), end, next(next_firsts)
        native.count_ids(batch.ids[start:], counts)
        documents += len(batch.starts)
        tokens += len(batch.ids)
    yield counts


def _folded_lengths(merges: list[tuple[int, int]], small: Model, vocab_size: int) -> Counts:
    """How many tokens of `small` each id stands for."""
    lengths = [1] * (256 + len(small.merges))
    for left, right in merges[len(small.merges) :]:
        lengths.append(lengths[left] + lengths[right])
    return np.pad(lengths, (0, vocab_size - len(lengths)))


def _folded_counts(counts: Counts, merges: list[tuple[int, int]], small: Model) -> Counts:
    """Each token that `small` lacks hands its count to its two parts."""
    folded = counts[: 256 + len(merges)].tolist()
    for left, right in reversed(merges[len(small.merges) :]):
        count = folded.pop()
        folded[left] += count
        folded[right] += count
    return np.pad(folded, (0, small.vocab_size - len(folded)))


# A tokenizer's figures for each group of documents.


def score_by_group(
    model: Model, groups: Mapping[str, Sequence[bytes]], fitted: Sequence[bytes] = ()
) -> dict[str, dict[str, Any]]:
    """Any tokenizer's figures on each group's documents, as the report defines them.

    Bits per byte need other documents for the n-gram models to be `fitted` on. A group with no
    text is left out.

    >>> model = Model.from_merges("", [(97, 98)])
    >>> score_by_group(model, {"even": [b"abab", b"ab"], "odd": [b"aba"]})["odd"]
    {'bytes': 3, 'n_tokens': 2, 'bytes_per_token': 1.5}
    """
    texts: list[bytes] = []
    runs: list[Run] = []
    for group, documents in groups.items():
        if filled := list(filter(None, documents)):
            start, size = runs[-1].end if runs else 0, sum(map(len, filled))
            runs.append(Run(group, len(filled), start, start + size, size))
            texts += filled
    codec = Codec(model)
    tokens = tally_by_encoding(codec, texts, runs)[0].by_group
    costs = {}
    if fitted:
        sizes = np.array(list(map(len, texts)), np.int64)
        text = Documents(io.BytesIO(b"".join(texts)), sizes.cumsum() - sizes, sizes, runs)
        costs = (
            EncodedSamples(codec, list(fitted), {"all": text.held_out()}).costs()["all"].by_group
        )
    return {
        run.group: {
            "bytes": run.bytes,
            **group_figures(run.bytes, tokens[run.group], costs.get(run.group)),
        }
        for run in runs
    }


def group_figures(size: int, tokens: int, cost: Cost | None) -> dict[str, Any]:
    """Of one group in one split. Only held-out text has a cost."""
    figures = {"n_tokens": tokens, "bytes_per_token": ratio(size, tokens)}
    return figures | bits_per_byte(cost) if cost else figures


def bits_per_byte(cost: Cost) -> dict[str, float]:
    return {
        "bigram_bpb": ratio(cost.bigram, cost.bytes),
        "trigram_bpb": ratio(cost.trigram, cost.bytes),
    }


# The figures that judge a tokenizer. docs/vocabulary-size.md defines each of them.

HELD_OUT = ("val", "test")
FREQUENT_COUNT = 100

Scores = Mapping[str, Any]
"""What `measure` gives, to which a stage may add the `cuts` of the passages."""

_DETAILS = ("groups", "val_blocks", "cuts")


@dataclass(frozen=True)
class Texts:
    """What the measures need of the splits, beyond their token counts."""

    fitted: list[bytes]
    """The sample of train that the n-gram models are fitted on."""
    held_out: Mapping[str, HeldOut]
    """An empty split is left out, here and in `words`."""
    words: Mapping[str, int]
    group_bytes: Mapping[str, Mapping[str, int]]
    """For each group, largest first, the bytes of its documents in each split."""
    passages: Mapping[str, Mapping[str, str]]
    """For each group, a `text` and the `split` that it is from."""
    val_sha256: str

    def encoded(self, codec: Codec) -> EncodedSamples:
        return EncodedSamples(codec, self.fitted, self.held_out)


def measure(samples: EncodedSamples, tallies: Mapping[str, Tally], texts: Texts) -> dict[str, Any]:
    """Every metric of one tokenizer, as measure -> split -> value, and then the details."""
    model, held_out = samples.model, list(texts.held_out)
    counts = {split: tallies[split].counts for split in ("train", *held_out)}
    tokens = {split: int(row.sum()) for split, row in counts.items()}
    used = {split: int(np.count_nonzero(row)) for split, row in counts.items()}
    sizes = {split: _split_bytes(model, counts[split], texts, split) for split in counts}
    costs = samples.costs()

    def of_group(group: str) -> dict[str, Any]:
        figures = {}
        for split, size in texts.group_bytes[group].items():
            if size:
                cost = costs[split].by_group.get(group) if split in costs else None
                figures[split] = group_figures(size, tallies[split].by_group[group], cost)
        return _by_measure(figures)

    return {
        "vocab_size": model.vocab_size,
        "n_tokens": tokens,
        "bytes_per_token": {split: ratio(sizes[split], tokens[split]) for split in counts},
        "unused_ids": {split: model.vocab_size - used[split] for split in counts},
        **_by_measure({split: bits_per_byte(costs[split].whole) for split in held_out}),
        "frequent_token_share": frequent_share(counts["train"][list(set(model.merge_ids))]),
        "tokens_per_word": {split: ratio(tokens[split], texts.words[split]) for split in held_out},
        "used_id_share": {split: ratio(used[split], model.vocab_size) for split in counts},
        "renyi_efficiency": {
            split: round(renyi_efficiency(counts[split]), 4) for split in held_out
        },
        "val_sha256": texts.val_sha256[:8],
        "groups": {group: of_group(group) for group in texts.group_bytes},
        "val_blocks": {
            "bytes": [block.bytes for block in costs["val"].blocks],
            "bits": [round(block.trigram) for block in costs["val"].blocks],
        },
    }


def metrics_of(scores: Scores) -> dict[str, Any]:
    """Without the details, so that it fits on a screen."""
    return {key: value for key, value in scores.items() if key not in _DETAILS}


def frequent_share(counts: Counts) -> float:
    """The share of these tokens that were seen often enough to learn; all, if there are none."""
    return ratio(int((counts >= FREQUENT_COUNT).sum()), len(counts)) if len(counts) else 1.0


def renyi_efficiency(counts: Counts) -> float:
    """Rényi entropy of order 2.5, over the logarithm of the whole vocabulary's size."""
    shares = counts[counts > 0] / counts.sum()
    if len(shares) < 2:
        return 0.0
    # A square root is rounded alike on every machine, and a power is not.
    moment = math.fsum((shares * shares * np.sqrt(shares)).tolist())
    return log2(moment) / (1 - 2.5) / log2(len(counts))


def _split_bytes(model: Model, counts: Counts, texts: Texts, split: str) -> int:
    separators = 0 if model.eot_id is None else int(counts[model.eot_id])
    documents = sum(sizes[split] for sizes in texts.group_bytes.values())
    return documents + separator_bytes(model) * separators


def _by_measure(by_split: Mapping[str, Mapping[str, Any]]) -> dict[str, dict[str, Any]]:
    turned: dict[str, dict[str, Any]] = {}
    for split, figures in by_split.items():
        for name, value in figures.items():
            turned.setdefault(name, {})[split] = value
    return turned
