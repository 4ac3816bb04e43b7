"""Reads `train.base`, from just the files that DVC and the provenance hash."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

from gutenbpe.bpe import differences
from gutenbpe.bpe.formats.reading import noting_files
from gutenbpe.bpe.model import Model
from gutenbpe.bpe.train.base_file import load_base
from gutenbpe.bpe.train.options import TrainOptions
from gutenbpe.common.errors import GutenbpeError, warn
from gutenbpe.stages.links import require_base
from gutenbpe.workspace.listing import names_under
from gutenbpe.workspace.paths import Workspace

_NO_IDS = ("roles.", "chat_template")
"""The settings that a config may add without changing the ids of any text."""


def read_base(ws: Workspace, name: str, options: TrainOptions) -> Model:
    """A tokenizer.json is read with the configs beside it only if its folder is named."""
    path = require_base(ws, name)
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
