"""The sweep stage: the figures at each size and for each baseline, and the size to build."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

from gutenbpe.analysis.ngram import EncodedSamples
from gutenbpe.analysis.recommendation import Shape, costs, recommend
from gutenbpe.analysis.scores import Scores, Tally, Texts, is_prefix, measure, metrics_of
from gutenbpe.analysis.vocabulary import Cut, cut_passages
from gutenbpe.bpe import formats, patterns
from gutenbpe.bpe.codec import Codec
from gutenbpe.bpe.editing import truncate
from gutenbpe.bpe.model import Model
from gutenbpe.bpe.train.base import Base, SizeError
from gutenbpe.common.errors import GutenbpeError, warn
from gutenbpe.common.files import read_json, write_bytes, write_json
from gutenbpe.common.parallel import ordered_map
from gutenbpe.stages import scoring
from gutenbpe.stages.train import base_of, train_split
from gutenbpe.workspace.params import Params
from gutenbpe.workspace.paths import PLACEHOLDER, Workspace, hold_open, keep_only

# CSV files that DVC can plot and that a spreadsheet opens without running anything.

_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def flatten(metrics: Mapping[str, Any]) -> dict[str, Any]:
    """`{"n_tokens": {"val": 7}}` as `{"n_tokens_val": 7}`. Vega would read a dot as nesting."""
    row = {}
    for name, value in metrics.items():
        if isinstance(value, Mapping):
            row.update({f"{name}_{split}": figure for split, figure in value.items()})
        else:
            row[name] = value
    return row


def csv_bytes(rows: Sequence[Mapping[str, Any]], first_columns: Iterable[str]) -> bytes:
    """The rows as CSV. `first_columns` head even a table with no rows."""
    columns = list(dict.fromkeys([*first_columns, *(name for row in rows for name in row)]))
    lines = io.StringIO()
    # Quoting every string keeps it one cell, also where the spreadsheet splits at semicolons.
    writer = csv.writer(lines, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([_inert(row.get(name)) for name in columns] for row in rows)
    return f"{','.join(columns)}\n{lines.getvalue()}".encode()


def _inert(value: Any) -> Any:
    """A leading apostrophe tells a spreadsheet that a cell is text, and not a formula."""
    if isinstance(value, str) and (value[:1].isspace() or value.startswith(_FORMULA_STARTS)):
        return f"'{value}"
    return value


# The tokenizer at each of several sizes, for the sweep.


def models_at(ws: Workspace, params: Params, sizes: list[int]) -> dict[int, Model]:
    """For each size, what the train stage would build. It is smaller if the merges run out."""
    base = base_of(ws, params)
    sizes = [size for size in sizes if not base or _allows(base, size)]
    if not sizes:
        return {}
    expression = base.start.pattern if base else patterns.resolve(params.train.pattern)
    if params.train.superwords or patterns.is_wide(expression):
        # The second phase starts at another merge for each size, so none is part of another.
        return {size: train_split(ws, params, size, base).model for size in sizes}
    if base:
        return _from_base(ws, params, base, sizes)
    largest = train_split(ws, params, max(sizes)).model
    return {
        size: truncate(largest, size) if size < largest.vocab_size else largest for size in sizes
    }


def _from_base(ws: Workspace, params: Params, base: Base, sizes: list[int]) -> dict[int, Model]:
    """The text is counted once, and the base is then pruned or extended to each size."""
    largest = train_split(ws, params, max(sizes), base)

    def resized(size: int) -> Model:
        return base.resized(largest.counts, replace(params.train, vocab_size=size))[0]

    return {size: largest.model if size == max(sizes) else resized(size) for size in sizes}


def _allows(base: Base, size: int) -> bool:
    """Default sizes may be too small for a base with many specials, which should not stop a run."""
    try:
        base.check_size(size)
    except SizeError as error:
        warn(f"the sweep leaves out {size} ids: {error}")
        return False
    return True


# The sweep stage: the figures at several sizes, and the one size to recommend.


class _Encoded(NamedTuple):
    """All that one size's tokenizer makes of the splits."""

    size: int
    tallies: Mapping[str, Tally]
    samples: EncodedSamples
    cuts: Mapping[str, Cut]


def run(ws: Workspace, params: Params) -> None:
    texts = scoring.read_texts(ws, params)
    files = dict(sorted(params.sweep.baselines.items()))
    baselines = {name: _score_baseline(ws, name, file, texts) for name, file in files.items()}
    hold_open(ws.baselines_dir)
    keep_only(ws.baselines_dir, [ws.baselines_dir / PLACEHOLDER, *map(ws.baseline, files)])
    models = models_at(ws, params, sorted(params.sweep.vocab_sizes))
    measured = ordered_map(
        lambda each: (each.size, measure(each.samples, each.tallies, texts) | {"cuts": each.cuts}),
        _encode_each(ws, models, texts),
        size=lambda each: len(each.samples.fitted),  # very large samples then go one at a time
    )
    sizes = {str(size): scores for size, scores in sorted(measured)}
    shape = asdict(params.sweep.model)

    unmerged = Model.from_merges(patterns.resolve(params.train.pattern), [])
    formats.save(models[max(models)] if models else unmerged, ws.sweep_tokenizer)
    write_json(ws.sweep_details, _details(sizes))
    _write_tables(ws, sizes, baselines, texts, shape)
    summary = {
        "version": scoring.REPORT_VERSION,
        "recommendation": recommend(sizes.values(), baselines, shape),
        **{size: metrics_of(scores) for size, scores in sizes.items()},
        "baselines": {name: metrics_of(scores) for name, scores in baselines.items()},
        "make_up": scoring.check_make_up(params, texts),
        "groups": {group: _group(group, sizes, baselines, texts) for group in texts.group_bytes},
        "ngram": scoring.describe_samples(params, texts),
    }
    write_json(ws.sweep, summary)


def _encode_each(ws: Workspace, models: Mapping[int, Model], texts: Texts) -> Iterator[_Encoded]:
    """The splits are encoded once for a model and all the smaller ones that are prefixes of it."""
    pending = sorted(models, reverse=True)
    while pending:
        largest, *smaller = pending
        prefixes = [size for size in smaller if is_prefix(models[size], models[largest])]
        pending = [size for size in smaller if size not in prefixes]
        codec = Codec(models[largest])
        tallies = scoring.encode_and_tally(ws, codec, [models[size] for size in prefixes])
        for size, tally in zip([largest, *prefixes], tallies, strict=True):
            codec = codec if size == largest else Codec(models[size])
            yield _Encoded(size, tally, texts.encoded(codec), cut_passages(codec, texts.passages))


def _score_baseline(ws: Workspace, name: str, file: str, texts: Texts) -> Scores:
    try:
        codec = Codec(_load(ws.root / file))
    except GutenbpeError as error:
        raise GutenbpeError(f"sweep.baselines.{name}: {error}") from None
    (tallies,) = scoring.encode_and_tally(ws, codec)
    scores = {"file": file, **measure(texts.encoded(codec), tallies, texts)}
    scores["cuts"] = cut_passages(codec, texts.passages)
    write_json(ws.baseline(name), {"version": scoring.VERSION, **scores})
    return scores


def _load(path: Path) -> Model:
    """Only `path` is hashed, by DVC and in the provenance, so it must hold the whole tokenizer."""
    if not path.exists():
        raise GutenbpeError(f"{path} does not exist; name a tokenizer's file or folder")
    if _is_bare_vocabulary(path):
        raise GutenbpeError(f"{path} holds no merges; name the folder that holds both files")
    try:
        return formats.load(path)
    except GutenbpeError as error:
        raise GutenbpeError(
            f"{error}. If it only lacks a pattern, `gutenbpe convert` can add one"
        ) from None


def _is_bare_vocabulary(path: Path) -> bool:
    try:
        content = read_json(path) if path.is_file() else None
    except GutenbpeError:
        return False
    return isinstance(content, dict) and {type(value) for value in content.values()} == {int}


def _details(sizes: Mapping[str, Scores]) -> dict[str, Any]:
    """What only the page needs of each size reached. Git does not hold it."""
    reached = {
        str(scores["vocab_size"]): {key: scores[key] for key in ("val_blocks", "cuts")}
        for scores in sizes.values()
    }
    return {"version": scoring.VERSION, "sizes": reached}


def _group(
    group: str, sizes: Mapping[str, Scores], baselines: Mapping[str, Scores], texts: Texts
) -> dict[str, Any]:
    return {
        "bytes": texts.group_bytes[group],
        "sizes": {size: scores["groups"][group] for size, scores in sizes.items()},
        "baselines": {name: scores["groups"][group] for name, scores in baselines.items()},
    }


def _write_tables(
    ws: Workspace,
    sizes: Mapping[str, Scores],
    baselines: Mapping[str, Scores],
    texts: Texts,
    shape: Shape,
) -> None:
    def row(scores: Scores) -> dict[str, Any]:
        figures = flatten(metrics_of(scores)) | costs(scores, shape)
        del figures["val_sha256"]  # a spreadsheet would take some for numbers
        return figures

    curves = list(map(row, sizes.values()))
    write_bytes(ws.plots_dir / "sweep.csv", csv_bytes(curves, ["vocab_size"]))
    rows = [{"name": name, **row(scores)} for name, scores in baselines.items()]
    write_bytes(ws.plots_dir / "baselines.csv", csv_bytes(rows, ["name"]))
    tokenizers = [*(("", scores) for scores in sizes.values()), *baselines.items()]
    rows = [
        {"group": group, "baseline": name, "vocab_size": scores["vocab_size"]}
        | flatten({"bytes": split_bytes, **scores["groups"][group]})
        for group, split_bytes in texts.group_bytes.items()
        for name, scores in tokenizers
    ]
    write_bytes(ws.plots_dir / "groups.csv", csv_bytes(rows, ["group", "baseline", "vocab_size"]))
