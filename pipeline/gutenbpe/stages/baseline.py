"""The baseline stage: someone else's tokenizer, scored on this workspace's splits."""

from pathlib import Path

from gutenbpe.analysis.scores import measure
from gutenbpe.analysis.vocabulary import cut_passages
from gutenbpe.bpe import formats
from gutenbpe.bpe.codec import Codec
from gutenbpe.bpe.model import Model
from gutenbpe.common.errors import GutenbpeError
from gutenbpe.common.files import read_json, write_json
from gutenbpe.stages import scoring
from gutenbpe.workspace.params import Params
from gutenbpe.workspace.paths import Workspace


def run(ws: Workspace, params: Params, item: str) -> None:
    file = params.sweep.baselines[item]
    try:
        model = _load(ws.root / file)
    except GutenbpeError as error:
        raise GutenbpeError(f"sweep.baselines.{item}: {error}") from None
    codec, texts = Codec(model), scoring.read_texts(ws, params)
    (tallies,) = scoring.encode_and_tally(ws, codec)
    scores = measure(texts.encoded(codec), tallies, texts)
    scores["cuts"] = cut_passages(codec, texts.passages)
    write_json(ws.baseline(item), {"version": scoring.VERSION, "file": file, **scores})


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
