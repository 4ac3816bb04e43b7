"""The files of an older tokenizer in a folder, which some loaders prefer to its tokenizer.json."""

from contextlib import suppress
from pathlib import Path

from gutenbpe.bpe.formats import alphabet, reading, tables, tekken
from gutenbpe.bpe.formats.hf import config
from gutenbpe.bpe.model import Model
from gutenbpe.common.errors import GutenbpeError


def renewed(model: Model, folder: Path) -> dict[Path, bytes]:
    """Those of vocab.json, merges.txt and added_tokens.json that give other ids than `model`.

    A file of such a name that is no part of a byte-level tokenizer is the user's, and stays.
    """
    _check_tekken(model, folder / "tekken.json")
    files = {}
    vocab, merges = folder / "vocab.json", folder / "merges.txt"
    unlisted = {text: token_id for token_id, text in sorted(model.names.items())}
    if listed := _read_vocab(vocab):
        unlisted = {text: i for text, i in unlisted.items() if text not in listed}
        if listed | unlisted != alphabet.write_vocab(model):
            files[vocab], unlisted = alphabet.vocab_file(model), {}
    with suppress(GutenbpeError):
        text = _read_text(merges)
        is_ours = text.startswith("#version") or (listed and merges.is_file())
        if is_ours and alphabet.read_merges(text) != model.byte_merges:
            files[merges] = alphabet.merges_file(model)
    return files | config.renewed_added_ids(unlisted, folder)


def _read_vocab(path: Path) -> dict[str, int]:
    """Empty unless the file gives ids to tokens in GPT-2's alphabet, in which a space is `Ġ`."""
    with suppress(GutenbpeError):
        document = reading.parse_json(_read_text(path))
        if isinstance(document, dict) and type(document.get(alphabet.spell(b" "))) is int:
            return document
    return {}


def _check_tekken(model: Model, path: Path) -> None:
    """Beside a Mistral model, transformers loads a tekken.json first. We cannot write one."""
    if not path.is_file():
        return
    with suppress(GutenbpeError):
        document = tables.read_json(reading.read_file(path))
        if isinstance(document, dict) and isinstance(document.get("config"), dict):
            theirs = tekken.parse(document)
            if (theirs.tokens, theirs.vocab_size) == (model.tokens, model.vocab_size):
                return
    raise GutenbpeError(
        f"the older {path} is another tokenizer, and Mistral's models would be given that one; "
        "remove it, or save to another folder"
    )


def _read_text(path: Path) -> str:
    return reading.decode(reading.read_file(path)) if path.is_file() else ""
