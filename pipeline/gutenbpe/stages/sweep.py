"""The sweep stage: the figures at each size and for each baseline, and the size to build.

It takes the training options from the file that the train stage wrote, and not from params.yaml, so
they always go with that stage's chunk counts.
"""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gutenbpe.analysis.ngram import EncodedSamples
from gutenbpe.analysis.recommendation import Shape, costs, recommend
from gutenbpe.analysis.scores import Scores, Texts, measure, metrics_of
from gutenbpe.analysis.tally import Counts, Tally, is_prefix
from gutenbpe.analysis.vocabulary import Cut, cut_passages
from gutenbpe.bpe import formats, patterns
from gutenbpe.bpe.codec import Codec
from gutenbpe.bpe.core import native
from gutenbpe.bpe.limits import MAX_VOCAB_SIZE
from gutenbpe.bpe.model import Model
from gutenbpe.bpe.train.base import Base, SizeError
from gutenbpe.bpe.train.counting import read_counts
from gutenbpe.bpe.train.options import TrainOptions
from gutenbpe.bpe.train.training import can_reuse_counts
from gutenbpe.common.errors import GutenbpeError, warn
from gutenbpe.common.files import read_json, write_bytes, write_json
from gutenbpe.common.parallel import ordered_map
from gutenbpe.stages import scoring
from gutenbpe.stages.train import base_of, models_at, stored_options
from gutenbpe.workspace.params import Params
from gutenbpe.workspace.paths import Workspace, hold_open, keep_only

_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


class _Encoded(NamedTuple):
    """All that one size's tokenizer makes of the splits."""

    size: int
    tallies: Mapping[str, Tally]
    samples: EncodedSamples
    cuts: Mapping[str, Cut]


def run(ws: Workspace, params: Params) -> None:
    texts = scoring.read_texts(ws, params)
    baselines = _score_baselines(ws, params.sweep.baselines, texts)
    options = stored_options(ws, max(params.sweep.vocab_sizes, default=MAX_VOCAB_SIZE))
    base = base_of(ws, options)
    allowed = [size for size in sorted(params.sweep.vocab_sizes) if not base or _allows(base, size)]
    models = models_at(ws, options, allowed, base)
    measured = ordered_map(
        lambda each: (each.size, measure(each.samples, each.tallies, texts) | {"cuts": each.cuts}),
        _encode_each(ws, options, models, texts),
        size=lambda each: len(each.samples.fitted),  # Very large samples then go one at a time.
    )
    sizes = {str(size): scores for size, scores in sorted(measured)}
    shape = asdict(params.sweep.model)

    unmerged = Model.from_merges(patterns.resolve(options.pattern), [])
    formats.save(models[max(models)] if models else unmerged, ws.sweep_tokenizer)
    write_json(ws.sweep_details, _details(sizes))
    _write_tables(ws, sizes, baselines, texts, shape)
    summary = {
        "version": scoring.REPORT_VERSION,
        "recommendation": recommend(sizes.values(), baselines, shape),
        **{size: metrics_of(scores) for size, scores in sizes.items()},
        "baselines": {name: metrics_of(scores) for name, scores in baselines.items()},
        "make_up": scoring.make_up(params, options.mix, texts),
        "groups": {group: _group(group, sizes, baselines, texts) for group in texts.group_bytes},
        "ngram": scoring.describe_samples(params, texts),
    }
    write_json(ws.sweep, summary)


def _allows(base: Base, size: int) -> bool:
    """Warn of a size that the base cannot take. A default size may be one, so the run goes on."""
    try:
        base.check_size(size)
    except SizeError as error:
        warn(f"the sweep leaves out {size} ids: {error}")
        return False
    return True


def _encode_each(
    ws: Workspace, options: TrainOptions, models: Mapping[int, Model], texts: Texts
) -> Iterator[_Encoded]:
    """Encode the splits once for a model and all the smaller ones that are prefixes of it."""
    pending = sorted(models, reverse=True)
    while pending:
        largest, *smaller = pending
        prefixes = [size for size in smaller if is_prefix(models[size], models[largest])]
        pending = [size for size in smaller if size not in prefixes]
        codec = Codec(models[largest])
        known = _train_counts(ws, options, codec.model)
        tallies = scoring.encode_and_tally(ws, codec, [models[size] for size in prefixes], known)
        for size, tally in zip([largest, *prefixes], tallies, strict=True):
            codec = codec if size == largest else Codec(models[size])
            yield _Encoded(size, tally, texts.encoded(codec), cut_passages(codec, texts.passages))


def _train_counts(ws: Workspace, options: TrainOptions, model: Model) -> Counts | None:
    """Count the ids in train by merging each distinct chunk once, where that is exact.

    A mix weights the chunks' counts, and a base may have tokens that no merge makes.
    """
    if options.mix or options.base or not can_reuse_counts(options, None):
        return None
    chunks, _ = read_counts(ws.chunk_counts)
    counts = native.count_tokens(chunks, model.table, {})
    return np.pad(np.array(counts, np.int64), (0, model.vocab_size - len(counts)))


def _score_baselines(ws: Workspace, files: Mapping[str, str], texts: Texts) -> dict[str, Scores]:
    """Score each baseline, and store all of its figures under data/ for the page."""
    baselines: dict[str, Scores] = {}
    for name, file in sorted(files.items()):
        try:
            codec = Codec(_load_baseline(ws.root / file))
            (tallies,) = scoring.encode_and_tally(ws, codec)
        except GutenbpeError as error:
            raise GutenbpeError(f"sweep.baselines.{name}: {error}") from None
        scores = measure(texts.encoded(codec), tallies, texts)
        baselines[name] = {"file": file, **scores, "cuts": cut_passages(codec, texts.passages)}
        write_json(ws.baseline(name), {"version": scoring.VERSION, **baselines[name]})
    keep_only(ws.baselines_dir, map(ws.baseline, files))
    if not files:
        hold_open(ws.baselines_dir)
    return baselines


def _load_baseline(path: Path) -> Model:
    """Load a baseline. DVC and the provenance hash only `path`, so that must hold all of it."""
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
    """Gather what only the page needs of each size. It quotes the text, so git does not hold it."""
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
        figures = _flatten(metrics_of(scores)) | costs(scores, shape)
        del figures["val_sha256"]  # A spreadsheet would take some hashes for numbers.
        return figures

    curves = list(map(row, sizes.values()))
    write_bytes(ws.plots_dir / "sweep.csv", csv_bytes(curves, ["vocab_size"]))
    rows = [{"name": name, **row(scores)} for name, scores in baselines.items()]
    write_bytes(ws.plots_dir / "baselines.csv", csv_bytes(rows, ["name"]))
    tokenizers = [*(("", scores) for scores in sizes.values()), *baselines.items()]
    rows = [
        {"group": group, "baseline": name, "vocab_size": scores["vocab_size"]}
        | _flatten({"bytes": split_bytes, **scores["groups"][group]})
        for group, split_bytes in texts.group_bytes.items()
        for name, scores in tokenizers
    ]
    write_bytes(ws.plots_dir / "groups.csv", csv_bytes(rows, ["group", "baseline", "vocab_size"]))


def _flatten(metrics: Mapping[str, Any]) -> dict[str, Any]:
    """Turn `{"n_tokens": {"val": 7}}` into `{"n_tokens_val": 7}`. Vega reads a dot as nesting."""
    row = {}
    for name, value in metrics.items():
        if isinstance(value, Mapping):
            row.update({f"{name}_{split}": figure for split, figure in value.items()})
        else:
            row[name] = value
    return row


def csv_bytes(rows: Sequence[Mapping[str, Any]], first_columns: Iterable[str]) -> bytes:
    """Write rows as CSV that DVC can plot, and that a spreadsheet opens without running anything.

    `first_columns` head even a table with no rows.
    """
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
