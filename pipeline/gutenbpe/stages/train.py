"""The train stage: the train split becomes data/bpe.json."""

import os
from collections.abc import Iterable
from dataclasses import asdict, replace
from itertools import chain, repeat
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from gutenbpe.bpe import differences
from gutenbpe.bpe.formats.gutenbpe import dumps
from gutenbpe.bpe.formats.shared import noting_files
from gutenbpe.bpe.limits import EOT
from gutenbpe.bpe.model import Model
from gutenbpe.bpe.splitter import Text
from gutenbpe.bpe.train.base import Base, load_base
from gutenbpe.bpe.train.counting import Grouped, listed
from gutenbpe.bpe.train.options import TrainOptions
from gutenbpe.bpe.train.training import Training, train
from gutenbpe.common.errors import GutenbpeError, warn
from gutenbpe.common.files import write_bytes, write_json
from gutenbpe.corpus.splits import document_spans, read_groups
from gutenbpe.workspace.listing import names_under
from gutenbpe.workspace.params import Params
from gutenbpe.workspace.paths import Workspace

# Reads `train.base`, from just the files that DVC and the provenance hash.

_NO_IDS = ("roles.", "chat_template")
"""The settings that a config may add without changing the ids of any text."""


def read_base(ws: Workspace, name: str, options: TrainOptions) -> Model:
    """A tokenizer.json is read with the configs beside it only if its folder is named."""
    if not (path := ws.root / name).exists():
        raise GutenbpeError(
            f"train.base names {name}, which does not exist; give the path of a tokenizer's file "
            "or folder from the workspace's root, and download a model's files first"
        )
    try:
        with noting_files() as read:
            model = load_base(path, options)
    except GutenbpeError as error:
        raise GutenbpeError(f"train.base: {error}") from None
    hashed = [ws.root / file for file in names_under(ws, name)]
    if not (others := sorted(set(map(Path, read)).difference(hashed))):
        return model
    unread = ", ".join(file.name for file in others)
    if path.is_dir():
        raise GutenbpeError(f"train.base needs {unread}, which .dvcignore must not leave out")
    advice = f"name the folder, {Path(name).parent}, to include {unread}"
    with TemporaryDirectory(prefix="gutenbpe-") as folder:
        (alone := Path(folder, path.name)).symlink_to(os.path.abspath(path))
        try:
            single = load_base(alone, options)
        except GutenbpeError:
            raise GutenbpeError(f"train.base, {name}, is not a whole tokenizer; {advice}") from None
    changed = [each.name for each in differences.settings(model, single)]
    if single.vocab != model.vocab or not all(key.startswith(_NO_IDS) for key in changed):
        raise GutenbpeError(f"train.base, {name}, gives other ids without its configs; {advice}")
    warn(f"train.base names one file, so only that is read; {advice}")
    return single


def base_of_trained(ws: Workspace, name: str, trained: Model) -> Model:
    """The base again, for its tokens. Should it state no pattern, any will do."""
    return read_base(ws, name, TrainOptions(trained.vocab_size, trained.pattern))


# The train split's documents, as training takes them.


def train_documents(ws: Workspace, params: Params) -> Iterable[Text] | Grouped:
    """With their groups, if `train.mix` needs them."""
    documents = document_spans(ws.split_text("train"), ws.split_index("train"))
    if not params.train.mix:
        return documents
    runs = read_groups(ws.split_index("train"))
    groups = {run.group for run in runs}
    _refuse_held_out(ws, set(params.train.mix) - groups, groups)
    names = chain.from_iterable(repeat(run.group, run.documents) for run in runs)
    return Grouped(zip(names, documents, strict=True), groups)


def _refuse_held_out(ws: Workspace, absent: set[str], groups: set[str]) -> None:
    """Training refuses any group that it lacks, but cannot tell that this is the cause."""
    for split in ("val", "test") if absent else ():
        index = ws.split_index(split)
        if index.exists() and (held_out := absent & {run.group for run in read_groups(index)}):
            raise GutenbpeError(
                f"train.mix names {listed(held_out)}, whose text is in {split} and not in train; "
                f"take it out of the mix. The groups in train are {listed(groups)}"
            )


# The train stage: the train split becomes data/bpe.json.

VERSION = 1


def run(ws: Workspace, params: Params) -> None:
    base = base_of(ws, params)
    training = train_split(ws, params, params.train.vocab_size, base)
    facts: dict[str, Any] = {
        "unique_chunks": training.unique_chunks,
        "merge_counts": training.merge_counts,
    }
    if training.superwords:
        facts["superwords"] = training.superwords
    if base:
        kept = len(training.model.merges) - len(training.merge_counts)
        facts["base"] = {"vocab_size": base.model.vocab_size, "merges_kept": kept}
    if training.mix:
        facts["mix"] = training.mix
    write_json(ws.training, {"version": VERSION, **facts})
    write_bytes(ws.tokenizer, dumps(training.model))
    options = asdict(params.train)
    del options["vocab_size"]
    write_json(ws.train_options, {"version": VERSION, "options": options})


def train_split(
    ws: Workspace, params: Params, vocab_size: int, base: Base | None = None
) -> Training:
    """`base` spares reading `train.base` again."""
    documents = train_documents(ws, params)
    options = replace(params.train, vocab_size=vocab_size)
    return train(documents, options, cut_at_specials=False, base=base or base_of(ws, params))


def base_of(ws: Workspace, params: Params) -> Base | None:
    """Documents need a separator, so a base without an eos token is given `<|endoftext|>`."""
    options = params.train
    if options.base is None:
        return None
    model = read_base(ws, options.base, options)
    if model.eot_id is None and "eos" not in options.roles:
        if EOT not in options.special_tokens:
            raise GutenbpeError(
                "train.base has no eos token to put between documents; give that role to a special "
                f"token in train.roles, or add {EOT} to train.special_tokens"
            )
        options = replace(options, roles={**options.roles, "eos": EOT})
    return Base(model, options)
