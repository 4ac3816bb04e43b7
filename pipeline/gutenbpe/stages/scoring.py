"""What the report, sweep, baseline, probe and page stages read from a workspace."""

from array import array
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from gutenbpe.analysis import scores
from gutenbpe.analysis.checks import compare_make_up, make_up_warning
from gutenbpe.analysis.ngram import Documents, texts_of
from gutenbpe.analysis.scores import HELD_OUT, Counts, Tally, Texts
from gutenbpe.analysis.vocabulary import OPENING_BYTES, choose_passage
from gutenbpe.bpe.codec import Codec
from gutenbpe.bpe.model import Model
from gutenbpe.common.errors import GutenbpeError, check_version, warn
from gutenbpe.common.files import read_json, sha256_file, stable_read
from gutenbpe.corpus.splits import (
    Entry,
    bytes_by_group,
    document_spans,
    read_documents,
    read_groups,
    read_index,
)
from gutenbpe.tokens.tokenfiles import read_tokens, token_blocks
from gutenbpe.workspace.params import Params
from gutenbpe.workspace.paths import SPLITS, Workspace

VERSION = 1
"""Of every file that these stages write, but for the reports below."""
REPORT_VERSION = 2
"""Of report.json, its part metrics.json, and sweep.json. In version 1 they quoted the text."""

Visit = Callable[[Entry], None]


def documents(ws: Workspace, split: str) -> Iterator[bytes | Iterator[bytes]]:
    return read_documents(ws.split_text(split), ws.split_index(split))


def sample(ws: Workspace, split: str, limit: int) -> list[bytes]:
    """At most `limit` bytes of a split."""
    with _opened(ws, split) as text:
        return texts_of(text.sample(limit))


def held_out(ws: Workspace) -> list[str]:
    """The splits to score on. Test may be empty, and then has no figures."""
    return [split for split in HELD_OUT if ws.split_text(split).stat().st_size]


def read_texts(ws: Workspace, params: Params, visit: Visit | None = None) -> Texts:
    """`visit` sees every entry of the indexes, to spare a second reading."""
    with ExitStack() as stack:
        splits = {split: stack.enter_context(_opened(ws, split, visit)) for split in SPLITS}
        group_bytes = _group_bytes(splits)
        return Texts(
            fitted=texts_of(splits["train"].sample(params.ngram.sample_bytes)),
            held_out={split: splits[split].held_out() for split in held_out(ws)},
            words={s: sum(map(scores.count_words, documents(ws, s))) for s in held_out(ws)},
            group_bytes=group_bytes,
            passages=_passages(splits),
            val_sha256=sha256_file(ws.split_text("val")),
        )


def read_passages(ws: Workspace) -> dict[str, dict[str, str]]:
    """A passage of each group. It may be private, so it goes only into files that DVC holds."""
    with ExitStack() as stack:
        return _passages({split: stack.enter_context(_opened(ws, split)) for split in SPLITS})


@contextmanager
def _opened(ws: Workspace, split: str, visit: Visit | None = None) -> Iterator[Documents]:
    starts, sizes = array("q"), array("q")
    for entry in read_index(ws.split_index(split)):
        starts.append(entry.offset)
        sizes.append(entry.bytes)
        if visit:
            visit(entry)
    runs = read_groups(ws.split_index(split))
    with stable_read(ws.split_text(split)) as file:
        yield Documents(file, np.asarray(starts), np.asarray(sizes), runs)


def _group_bytes(splits: Mapping[str, Documents]) -> dict[str, dict[str, int]]:
    sizes: dict[str, dict[str, int]] = {}
    for split, text in splits.items():
        for group, size in bytes_by_group(text.runs).items():
            sizes.setdefault(group, dict.fromkeys(SPLITS, 0))[split] = size
    return dict(sorted(sizes.items(), key=lambda item: (-sum(item[1].values()), item[0])))


def _passages(splits: Mapping[str, Documents]) -> dict[str, dict[str, str]]:
    passages = {}
    for group, sizes in _group_bytes(splits).items():
        split = next(split for split in ("val", "train", "test") if sizes[split])
        text = choose_passage(splits[split].opening(group, OPENING_BYTES))
        passages[group] = {"split": split, "text": text}
    return passages


def describe_samples(params: Params, texts: Texts) -> dict[str, Any]:
    """The size asked for, and how much of each split's documents the n-gram models met."""
    sizes = dict.fromkeys(SPLITS, 0) | {"train": sum(map(len, texts.fitted))}
    for split, scored in texts.held_out.items():
        sizes[split] = sum(len(piece.text) for piece in scored.sample)
    return {"sample_bytes": params.ngram.sample_bytes, "bytes": sizes}


def check_make_up(params: Params, texts: Texts) -> dict[str, Any]:
    """How val's groups compare with those of training. Warns if they are far apart."""
    in_val = (entry for entry in params.files if entry.split == "val")
    set_aside = {entry.group or Path(entry.path).as_posix() for entry in in_val}
    make_up = compare_make_up(texts.group_bytes, params.train.mix, set_aside)
    if warning := make_up_warning(make_up):
        warn(warning)
    return make_up


def count_token_file(ws: Workspace, split: str, vocab_size: int) -> Counts:
    try:
        return scores.count_ids(token_blocks(ws.tokens(split)), vocab_size)
    except IndexError as stranger:
        raise GutenbpeError(
            f"{ws.tokens(split)} holds the id {stranger}, which {ws.tokenizer} lacks; "
            "`dvc repro` encodes the splits again"
        ) from None


def tally_token_file(ws: Workspace, split: str, model: Model) -> Tally:
    counts = count_token_file(ws, split, model.vocab_size)
    offsets, runs = read_tokens(ws.offsets(split)), read_groups(ws.split_index(split))
    if len(offsets) != sum(run.documents for run in runs):
        raise GutenbpeError(
            f"{ws.offsets(split)} is not of the documents in {ws.split_text(split)}; "
            "`dvc repro` encodes the splits again"
        )
    return scores.tally_of_token_file(model, counts, offsets, runs)


def encode_and_tally(
    ws: Workspace, codec: Codec, prefixes: Sequence[Model] = ()
) -> list[dict[str, Tally]]:
    """Each split's tally under a tokenizer that has no token files, and under its prefixes."""
    by_split = [
        scores.tally_by_encoding(
            codec,
            document_spans(ws.split_text(split), ws.split_index(split)),
            read_groups(ws.split_index(split)),
            prefixes,
        )
        for split in SPLITS
    ]
    return [dict(zip(SPLITS, tallies, strict=True)) for tallies in zip(*by_split, strict=True)]


def read_output(path: Path) -> dict[str, Any]:
    """The JSON object that an earlier stage wrote."""
    value = read_json(path)
    if not isinstance(value, dict):
        raise GutenbpeError(f"{path} is damaged; `dvc repro` writes it again")
    is_report = path.parent.name == Workspace.reports_dir
    check_version(value.get("version"), REPORT_VERSION if is_report else VERSION, str(path))
    return value
