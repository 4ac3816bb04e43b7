"""The sweep stage: the figures at several sizes, and the one size to recommend."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any, NamedTuple

from gutenbpe.analysis.choice import NOTE, best_sizes
from gutenbpe.analysis.passages import Cut, cut_passages
from gutenbpe.analysis.recommendation import Shape, costs, recommend
from gutenbpe.analysis.scores.bits import EncodedSamples
from gutenbpe.analysis.scores.counting import Tally, is_prefix
from gutenbpe.analysis.scores.measures import Scores, Texts, measure, metrics_of
from gutenbpe.analysis.tables import csv_bytes, flatten
from gutenbpe.bpe import formats
from gutenbpe.bpe.codec import Codec
from gutenbpe.bpe.model import Model
from gutenbpe.bpe.pretokenize import patterns
from gutenbpe.common.files import write_bytes, write_json
from gutenbpe.parallel.ordered import ordered_map
from gutenbpe.stages import scoring
from gutenbpe.stages.sizes import models_at
from gutenbpe.workspace.params import Params
from gutenbpe.workspace.paths import Workspace


class _Encoded(NamedTuple):
    """All that one size's tokenizer makes of the splits."""

    size: int
    tallies: Mapping[str, Tally]
    samples: EncodedSamples
    cuts: Mapping[str, Cut]


def run(ws: Workspace, params: Params) -> None:
    baselines = {name: _read_baseline(ws, name) for name in sorted(params.sweep.baselines)}
    texts = scoring.read_texts(ws, params)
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
        "best": best_sizes({int(size): scores for size, scores in sizes.items()}),
        "note": NOTE,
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


def _read_baseline(ws: Workspace, name: str) -> Scores:
    scores = scoring.read_output(ws.baseline(name))
    del scores["version"]
    return scores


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
