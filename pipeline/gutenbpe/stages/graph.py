"""The table of stages: the source of dvc.yaml, the order, the provenance chain and the clean-up.

A new stage is `stages/NAME.py`, with a `run(ws, params)`, and an entry in STAGES. `make graph` then
writes the repository's dvc.yaml again.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from gutenbpe.provenance import shipped
from gutenbpe.workspace.params import Params
from gutenbpe.workspace.paths import PLACEHOLDER, SPLITS
from gutenbpe.workspace.paths import Workspace as W

ITEM = "{item}"
"""In a path, stands for the name of the item that the stage is running for."""
ALL_PARAMS = "*"
_FOR_THE_CARD = ["files.license", "files.origin"]


@dataclass(frozen=True)
class Each:
    """Makes a stage run once for each item of a list or mapping in params.yaml."""

    key: str
    """The list or mapping. A run depends on its own item alone."""
    names: Callable[[Params], list[str]]
    """What DVC calls the items, in the order of params.yaml."""
    loop: Mapping[str, Any]
    """The loop, as dvc.yaml spells it."""
    name_in_dvc: str = "${key}"
    sources: Callable[[Params], list[str]] = lambda params: []
    """The user's files or folders that the items name."""
    source_in_dvc: str | None = None


@dataclass(frozen=True)
class Stage:
    """Paths start at the workspace's root, and one without a suffix is a folder."""

    params: Sequence[str] = ()
    """The sections or keys that have a say in what it writes. params.yaml may lack them."""
    ignores: Sequence[str] = ()
    """Keys within those that have none. A key of a list stands for that of each item."""
    deps: Sequence[str] = ()
    outs: Sequence[str] = ()
    """Outputs that DVC's cache holds."""
    metrics: Sequence[str] = ()
    """Outputs that git holds and `dvc metrics` shows."""
    reports: Sequence[str] = ()
    """Other outputs that git holds."""
    each: Each | None = None
    names_release: bool = False
    """Whether it writes gutenbpe's version and fingerprints, and so follows them."""

    @property
    def outputs(self) -> list[str]:
        return [*self.outs, *self.metrics, *self.reports]

    def items(self, params: Params) -> list[str] | None:
        """What it runs once for each of, or None for a stage that simply runs once."""
        return self.each.names(params) if self.each else None


STAGES = {
    "download": Stage(params=["books"], deps=[W.pins_file, W.guesses_file], outs=[W.raw_dir]),
    "strip": Stage(
        params=["books", "strip"],
        deps=[W.raw_dir, W.pins_file, W.guesses_file],
        outs=[W.clean_dir, W.records_dir, f"{W.files_dir}/{PLACEHOLDER}"],
    ),
    "files": Stage(
        each=Each(
            "files",
            names=lambda params: [f"file{position}" for position in range(len(params.files))],
            loop={"matrix": {"file": "${files}"}},
            sources=lambda params: [entry.path for entry in params.files],
            source_in_dvc="${item.file.path}",
        ),
        ignores=_FOR_THE_CARD,
        outs=[f"{W.files_dir}/{ITEM}.json"],
    ),
    "curate": Stage(
        params=["books", "curate.unwrap", "curate.markup", "split.heading", "split.headings"],
        deps=[W.clean_dir, W.records_dir, W.pins_file],
        outs=[W.curated_dir],
    ),
    "split": Stage(
        params=["curate", "split", "files", "train.normalizer"],
        ignores=_FOR_THE_CARD,
        deps=[W.clean_dir, W.curated_dir, W.files_dir],
        outs=[W.splits_dir, f"{W.baselines_dir}/{PLACEHOLDER}"],
    ),
    "train": Stage(
        params=["train"],
        deps=[
            *(f"{W.splits_dir}/train.{kind}" for kind in ("txt", "index.jsonl", "groups.json")),
            W.base_link,
        ],
        outs=[W.tokenizer, W.training],
    ),
    "encode": Stage(deps=[W.splits_dir, W.tokenizer], outs=[W.tokens_dir]),
    "shards": Stage(params=["encode"], deps=[W.tokenizer, W.tokens_dir], outs=[W.shards_dir]),
    "report": Stage(
        params=["ngram", "files", "train.mix"],
        ignores=_FOR_THE_CARD,
        deps=[W.clean_dir, W.files_dir, W.splits_dir, W.tokenizer, W.training, W.tokens_dir],
        metrics=[W.metrics],
        reports=[W.report],
    ),
    # It ships a record of the stages that lead to it, and so depends on what they read and write.
    "export": Stage(
        params=shipped.PARAMS,
        deps=[W.tokenizer, W.report, W.template_link, W.base_link],
        outs=[W.export_dir],
        names_release=True,
    ),
    "baseline": Stage(
        each=Each(
            "sweep.baselines",
            names=lambda params: list(params.sweep.baselines),
            loop={"foreach": "${sweep.baselines}"},
            sources=lambda params: list(params.sweep.baselines.values()),
            source_in_dvc="${item}",
        ),
        params=["ngram"],
        deps=[W.splits_dir],
        outs=[f"{W.baselines_dir}/{ITEM}.json"],
    ),
    "sweep": Stage(
        params=["sweep", "ngram", "train", "files"],
        ignores=["train.vocab_size", *_FOR_THE_CARD],
        deps=[W.splits_dir, W.baselines_dir, W.base_link],
        outs=[W.sweep_tokenizer, W.sweep_details],
        reports=[W.sweep, W.plots_dir],
    ),
    # It records the stages above it, and so also depends on all that they read and write.
    "provenance": Stage(
        params=[ALL_PARAMS], ignores=["probe"], reports=[W.provenance, W.intoto], names_release=True
    ),
    "page": Stage(
        deps=[
            *(W.tokenizer, W.training, W.tokens_dir, W.baselines_dir, W.sweep_details),
            *(W.splits_dir, W.report, W.sweep, W.provenance),
        ],
        outs=[W.page],
    ),
    "probe": Stage(
        each=Each(
            "probe.vocab_sizes",
            names=lambda params: [str(size) for size in params.probe.vocab_sizes],
            loop={"foreach": "${probe.vocab_sizes}"},
            name_in_dvc="${item}",
        ),
        params=["probe", "train"],
        ignores=["probe.vocab_sizes", "train.vocab_size"],
        deps=[W.splits_dir, W.base_link],
        metrics=[f"{W.probe_dir}/{ITEM}.json"],
    ),
}

CONTENTS: dict[str, Callable[[W, Params], list[Path]]] = {
    W.raw_dir: lambda ws, params: [*map(ws.raw, _ebooks(params))],
    W.clean_dir: lambda ws, params: [*map(ws.clean, _ebooks(params))],
    W.records_dir: lambda ws, params: [*map(ws.record, _ebooks(params))],
    W.curated_dir: lambda ws, _: [ws.outlines, ws.curation],
    W.splits_dir: lambda ws, params: [
        *(at(s) for s in SPLITS for at in (ws.split_text, ws.split_index, ws.split_groups)),
        ws.ledger,
        *([ws.duplicates] if params.curate.duplicates != "keep" else []),
        *([ws.dealt_by_path] if params.files else []),
    ],
    W.tokens_dir: lambda ws, _: [at(s) for s in SPLITS for at in (ws.tokens, ws.offsets)],
}
"""The files that these folders must hold. Any other output folder holds what is found in it."""

PLOTS = {
    "bits_per_byte": (["bigram_bpb_val", "trigram_bpb_val"], "bits per byte"),
    "bytes_per_token": (["bytes_per_token_train", "bytes_per_token_val"], "bytes"),
    "tokens_per_word": (["tokens_per_word_val"], None),
    "shares": (["frequent_token_share", "used_id_share_val"], "share"),
    "renyi_efficiency": (["renyi_efficiency_val"], None),
}
"""What `dvc plots` draws against the vocabulary's size: the sweep's columns, and the axis label."""


def recorded_stages(*, only_shipped: bool = False) -> dict[str, Stage]:
    """The stages that the provenance records, or the export's part of it, in running order."""
    names = list(STAGES)
    recorded = shipped.STAGES if only_shipped else names[: names.index("provenance")]
    return {name: STAGES[name] for name in recorded}


def deps_of(name: str) -> list[str]:
    """What a stage reads, apart from its plan and the user's files."""
    deps = list(STAGES[name].deps)
    if name in ("export", "provenance"):
        for stage in recorded_stages(only_shipped=name == "export").values():
            deps += [*stage.deps, *map(place_of, stage.outputs)]
    return [dep for dep in dict.fromkeys(deps) if str(PurePosixPath(dep).parent) not in deps]


def place_of(output: str) -> str:
    """The file or folder that an output takes up. Items share one folder."""
    path = PurePosixPath(output)
    return str(path.parent) if ITEM in output or path.name == PLACEHOLDER else output


def places(*, cached_only: bool = False) -> dict[str, str]:
    """The files and folders that a run replaces, each with the stage that fills it."""
    owners = {W.plan_dir: "plan"}
    for name, stage in STAGES.items():
        owners |= dict.fromkeys(map(place_of, stage.outs if cached_only else stage.outputs), name)
    return owners


def item_files(ws: W, params: Params, folder: str) -> list[Path] | None:
    """The outputs of the items that share a folder. None for a path that is no such folder."""
    for stage in STAGES.values():
        for output in stage.outputs:
            if ITEM in output and place_of(output) == folder:
                return [ws.at(output.replace(ITEM, item)) for item in stage.items(params) or ()]
    return None


def is_folder(path: str) -> bool:
    return "." not in PurePosixPath(path).name


def _ebooks(params: Params) -> list[int]:
    return sorted(book.ebook for book in params.books)
