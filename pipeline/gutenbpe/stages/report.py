"""The report stage: the figures of the workspace's own tokenizer."""

import hashlib
import operator
from collections import Counter
from collections.abc import Callable
from typing import Any

from gutenbpe.analysis import vocabulary
from gutenbpe.analysis.checks import HIGH_OVERLAP, overlap_shares
from gutenbpe.analysis.ngram import texts_of
from gutenbpe.analysis.scores import Texts, measure, metrics_of
from gutenbpe.bpe import formats
from gutenbpe.bpe.codec import Codec
from gutenbpe.common.errors import warn
from gutenbpe.common.files import read_blocks, sha256_file, write_json
from gutenbpe.common.parallel import ordered_map
from gutenbpe.corpus.splits import SEPARATOR, Entry
from gutenbpe.stages import scoring
from gutenbpe.workspace.params import Params
from gutenbpe.workspace.paths import SPLITS, Workspace

MAX_STORIES = 1000
OTHER_SOURCES = "(others)"

_SHOWN_OTHERWISE = ("version", "unique_chunks", "merge_counts")
"""Of the keys of training.json."""


def run(ws: Workspace, params: Params) -> None:
    metrics, details = _build(ws, params)
    write_json(ws.metrics, metrics)
    write_json(ws.report, metrics | details)


def build_report(ws: Workspace, params: Params) -> dict[str, Any]:
    """What report.json would hold. Nothing is written."""
    metrics, details = _build(ws, params)
    return metrics | details


def _build(ws: Workspace, params: Params) -> tuple[dict[str, Any], dict[str, Any]]:
    model = formats.load(ws.tokenizer)
    training = scoring.read_output(ws.training)
    stories = StorySizes()
    texts = scoring.read_texts(ws, params, stories.add)
    samples = texts.encoded(Codec(model))

    def score() -> tuple[dict[str, Any], dict[str, Any]]:
        tallies = {split: scoring.tally_token_file(ws, split, model) for split in SPLITS}
        rare_tokens = vocabulary.rare_tokens(model, tallies["train"].counts)
        return measure(samples, tallies, texts), rare_tokens

    jobs: list[Callable[[], Any]] = [score, lambda: corpus_sha256(ws, params)]
    (scores, rare_tokens), corpus = ordered_map(operator.call, jobs)
    groups = {
        group: {"bytes": sizes, **scores["groups"][group]}
        for group, sizes in texts.group_bytes.items()
    }
    details = {
        "merges": len(model.merges),
        "eot_id": model.eot_id,
        "unique_train_chunks": training["unique_chunks"],
        "training": {key: training[key] for key in training if key not in _SHOWN_OTHERWISE},
        "first_merges": vocabulary.first_merges(model, training["merge_counts"]),
        "longest_tokens": vocabulary.longest_tokens(model),
        "rare_tokens": rare_tokens,
        "split_bytes": {split: ws.split_text(split).stat().st_size for split in SPLITS},
        "story_bytes": stories.sizes(),
        "groups": groups,
        "make_up": scoring.check_make_up(params, texts),
        "overlap": _overlap(ws, texts),
        "ngram": scoring.describe_samples(params, texts),
        "val_blocks": scores["val_blocks"],
        "corpus_sha256": corpus,
        "train_sha256": model.train_sha256,
        "artifact_sha256": sha256_file(ws.tokenizer),
    }
    if params.files or params.train.base:
        _remove_token_texts(details)
    return {"version": scoring.REPORT_VERSION, **metrics_of(scores)}, details


def _remove_token_texts(details: dict[str, Any]) -> None:
    """Git holds the report, and a token of private text may be a password or a whole sentence.

    A merge's ids go too, since the first 256 ids are the bytes themselves.
    """
    del details["longest_tokens"]
    for merge in details["first_merges"]:
        del merge["pair"], merge["ids"]
    for rare in details["rare_tokens"]["worst"]:
        del rare["token"]


class StorySizes:
    """The bytes of each section of a book, and of each group of the user's text.

    Git holds the report, so it names no file in a folder. It also stays small: past MAX_STORIES,
    sections are summed by book, and the sources past that many are summed as one.
    """

    def __init__(self) -> None:
        self._sections: Counter[tuple[str, str]] = Counter()
        self._sources: Counter[str] = Counter()

    def add(self, entry: Entry) -> None:
        source = entry.source if entry.is_book else entry.group
        if len(self._sections) <= MAX_STORIES:
            self._sections[source, entry.name] += entry.bytes
        is_listed = source in self._sources or len(self._sources) < MAX_STORIES
        self._sources[source if is_listed else OTHER_SOURCES] += entry.bytes

    def sizes(self) -> dict[str, int]:
        if len(self._sections) > MAX_STORIES:
            return dict(self._sources)
        sizes: Counter[str] = Counter()
        for (source, name), size in self._sections.items():
            label = f"{source}/{name}" if name and len(self._sources) > 1 else name or source
            sizes[label] += size
        return dict(sizes)


def _overlap(ws: Workspace, texts: Texts) -> dict[str, float]:
    held_out = {s: SEPARATOR.join(texts_of(each.sample)) for s, each in texts.held_out.items()}
    found = overlap_shares(ws.split_text("train"), held_out)
    shares = {split: round(share, 4) for split, share in found.items()}
    if max(shares.values()) >= HIGH_OVERLAP:
        amounts = " and ".join(f"{share:.1%} of the {name} text" for name, share in shares.items())
        warn(
            f"high overlap: {amounts} also occur in train, so the held-out figures look better "
            "than they are; `curate.duplicates: drop` removes copies, and `near` also near copies "
            "of your own documents. What those share otherwise, as a system prompt, is never cut"
        )
    return shares


def corpus_sha256(ws: Workspace, params: Params) -> str:
    """Of the books' bodies, then the manifests of the user's files. For one book, its own hash."""
    digest = hashlib.sha256()
    for path in [*map(ws.clean, ws.clean_ebooks()), *map(ws.manifest, range(len(params.files)))]:
        for block in read_blocks(path):
            digest.update(block)
    return digest.hexdigest()
