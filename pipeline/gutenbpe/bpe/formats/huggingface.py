"""Hugging Face's `tokenizer.json` and its folder: written as version 1.0, read as 1.0 or 2.0.

The file describes a pipeline of steps. Those of byte-level BPE are read, and every other step that
could change an id is refused by name. What changes no id is kept in the model's `settings`.

A folder may still hold files of an earlier tokenizer, which some loaders prefer to its
tokenizer.json. A save writes those again, or refuses if it cannot.
"""

from contextlib import suppress
from pathlib import Path
from typing import Any

from gutenbpe.bpe import patterns
from gutenbpe.bpe.editing import timestamps_note
from gutenbpe.bpe.formats import hf_config, hf_steps, shared, tables, tiktoken
from gutenbpe.bpe.formats.hf_steps import Step, byte_level, json_bytes, refusal, steps_of, type_of
from gutenbpe.bpe.formats.shared import Export, brief, field, is_json_file, joined_notes, number
from gutenbpe.bpe.model import Model
from gutenbpe.common.errors import GutenbpeError, check_version

FILE_NAME = "tokenizer.json"

_NEWEST_VERSION = 2
_FOR_MISSING_BYTES = {"unk_token": None, "fuse_unk": False, "byte_fallback": False}


def parse(document: Step, path: Path) -> Model:
    """Read the file, with the configs beside it if it is named tokenizer.json."""
    major = number(field(document, "version", str, "1").partition(".")[0])
    check_version(major, _NEWEST_VERSION, "the Hugging Face tokenizer")
    beside = hf_config.read(path.parent) if path.name == FILE_NAME else hf_config.Config()
    return assemble(document, beside)


def assemble(document: Step, beside: hf_config.Config) -> Model:
    """Build the model from a parsed tokenizer.json and from what its folder's configs say."""
    bpe = document["model"]
    _check_model(bpe)
    normalizer = _read_normalizer(document)
    hf_steps.check_byte_level(document)
    for step in steps_of(document, "decoder"):
        if step.get("type") != "ByteLevel":
            raise refusal(f"the decoder {type_of(step)}")
    template = hf_steps.read_post_processor(document.get("post_processor"))

    own, stated = hf_steps.read_added_tokens(document)
    tokens = beside.joined_with(own)
    vocab_length = tables.vocab_length(bpe)
    ids = hf_steps.numbered(tokens, stated, tables.ids_in_vocab(bpe, list(tokens)), vocab_length)
    model = tables.from_bpe(bpe, ids)
    aliases, alias_ids = hf_config.take_aliases(beside, ids)
    model = model.having(
        pattern=_with_configured_space(hf_steps.read_pre_tokenizer(document, model), beside),
        normalizer=normalizer,
        template=template,
        **hf_steps.as_fields(tokens | aliases, ids | alias_ids),
    )
    if patterns.PREFIX_SPACE in patterns.steps(model.pattern):
        beside.options.pop("add_prefix_space", None)  # the pattern says it
    return model.having(**beside.fields(_to_keep(document, model, vocab_length)))


def render(model: Model, path: Path) -> Export:
    model, names_note = hf_config.without_aliases(model)
    note = joined_notes(names_note, hf_steps.decoding_note(model), timestamps_note(model))
    kept = model.settings.get("tokenizer", {})
    document = {
        "version": "1.0",
        "truncation": kept.get("truncation"),
        "padding": _padding(model, field(kept, "padding", dict, {})),
        "added_tokens": [
            {"id": i, **entry} for i, entry in hf_steps.write_added_tokens(model).items()
        ],
        "normalizer": {"type": "NFC"} if model.normalizer == "nfc" else None,
        "pre_tokenizer": hf_steps.write_pre_tokenizer(model, kept.get("pre_tokenizer")),
        "post_processor": hf_steps.write_post_processor(model, kept.get("post_processor")),
        "decoder": byte_level(use_regex=True),
        "model": {
            "type": "BPE",
            "dropout": None,
            "continuing_subword_prefix": None,
            "end_of_word_suffix": None,
            **{key: kept.get(key, default) for key, default in _FOR_MISSING_BYTES.items()},
            "ignore_merges": model.whole_chunks,
            "vocab": _vocab(model, kept.get("vocab_length")),
            "merges": tables.write_merges(model),
        },
    }
    file = path if is_json_file(path) else path / FILE_NAME
    files = {file: json_bytes(document)}
    if file.name == FILE_NAME:
        files |= hf_config.write(model, file.parent) | _rewritten_files(model, file.parent)
        return Export(files, joined_notes(note, hf_config.forced_class_note(model, file.parent)))
    advice = "for transformers.AutoTokenizer, save to a folder instead"
    if model.all_roles.keys() - {"eos"} or model.chat_template is not None:
        advice = f"this file holds no roles and no chat template; {advice}"
    return Export(files, joined_notes(advice, note))


def _check_model(bpe: Step) -> None:
    if bpe.get("type", "BPE") != "BPE":
        raise refusal(f"the model type {type_of(bpe)}")
    if "type" not in bpe and "merges" not in bpe:  # old files don't state their type
        kind = "WordPiece" if "continuing_subword_prefix" in bpe else "Unigram or WordLevel"
        raise refusal(f"a {kind} model")
    for key in ("dropout", "continuing_subword_prefix", "end_of_word_suffix"):
        if bpe.get(key):
            raise refusal(f"the model's {key}, {brief(bpe[key])}")


def _read_normalizer(document: Step) -> str:
    steps = steps_of(document, "normalizer")
    for step in steps:
        if step.get("type") != "NFC":
            raise refusal(f"the normalizer {type_of(step)}")
    return "nfc" if steps else "none"


def _with_configured_space(expression: str, beside: hf_config.Config) -> str:
    """Add or drop the prefix space as the config says, for a class that builds its own steps."""
    wanted = beside.options.get("add_prefix_space")
    if beside.tokenizer_class is None or wanted is None:
        return expression
    cuts = [step for step in patterns.steps(expression) if step != patterns.PREFIX_SPACE]
    if wanted:
        in_byte_level = cuts[-1:] == [patterns.BUILT_IN["gpt2"]]
        cuts.insert(len(cuts) - in_byte_level, patterns.PREFIX_SPACE)
    return patterns.in_turn(cuts)


def _to_keep(document: Step, model: Model, vocab_length: int) -> dict[str, Any]:
    """Collect what the file says and the model has no field for, so that `render` can repeat it."""
    kept = {
        "truncation": field(document, "truncation", dict, {}),
        "padding": field(document, "padding", dict, {}),
        "pre_tokenizer": hf_steps.has_steps_after_byte_level(document)
        and document["pre_tokenizer"],
        "post_processor": hf_steps.in_version_1(document.get("post_processor"), model),
        "vocab_length": model.ordinary_size <= vocab_length <= max(model.names, default=-1)
        and vocab_length,
        **{key: document["model"].get(key) for key in _FOR_MISSING_BYTES},
    }
    return {key: value for key, value in kept.items() if value}


def _padding(model: Model, kept: Step) -> Step | None:
    """The padding that was loaded, with the model's present pad token and its id."""
    if not kept:
        return None
    text = model.roles.get("pad", kept.get("pad_token"))
    if not isinstance(text, str) or text not in model.named_tokens:
        return kept
    return {**kept, "pad_id": model.named_tokens[text], "pad_token": text}


def _vocab(model: Model, length: object) -> dict[str, int]:
    """The `vocab` to write. It lists the added tokens too, or tokenizers would renumber them.

    If the loaded file listed only `length` entries and no id is skipped, the later ones stay out.
    """
    entries = tables.write_vocab(model)
    if type(length) is int and length >= model.ordinary_size and len(entries) == model.vocab_size:
        return {text: token_id for text, token_id in entries.items() if token_id < length}
    return entries


def _rewritten_files(model: Model, folder: Path) -> dict[Path, bytes]:
    """New bytes for a vocab.json, merges.txt or added_tokens.json that gives other ids.

    A file of such a name that is no part of a byte-level tokenizer is the user's, and stays.
    """
    _check_tekken(model, folder / "tekken.json")
    files = {}
    vocab, merges = folder / "vocab.json", folder / "merges.txt"
    unlisted = {text: token_id for token_id, text in sorted(model.names.items())}
    if listed := _read_vocab(vocab):
        unlisted = {text: i for text, i in unlisted.items() if text not in listed}
        if listed | unlisted != tables.write_vocab(model):
            files[vocab], unlisted = tables.vocab_file(model), {}
    with suppress(GutenbpeError):
        text = _read_text(merges)
        is_ours = text.startswith("#version") or (listed and merges.is_file())
        if is_ours and tables.read_merges(text) != model.byte_merges:
            files[merges] = tables.merges_file(model)
    return files | hf_config.rewritten_added_ids(unlisted, folder)


def _read_vocab(path: Path) -> dict[str, int]:
    """Read a vocab.json. The result is empty unless its tokens are in GPT-2's alphabet."""
    with suppress(GutenbpeError):
        document = shared.parse_json(_read_text(path))
        if isinstance(document, dict) and type(document.get(tables.to_alphabet(b" "))) is int:
            return document
    return {}


def _check_tekken(model: Model, path: Path) -> None:
    """Refuse to save beside another tokenizer's tekken.json.

    For a Mistral model, transformers loads that file first, and we cannot write one.
    """
    if not path.is_file():
        return
    with suppress(GutenbpeError):
        document = tables.read_json(shared.read_file(path))
        if isinstance(document, dict) and isinstance(document.get("config"), dict):
            theirs = tiktoken.parse_tekken(document)
            if (theirs.tokens, theirs.vocab_size) == (model.tokens, model.vocab_size):
                return
    raise GutenbpeError(
        f"the older {path} is another tokenizer, and Mistral's models would be given that one; "
        "remove it, or save to another folder"
    )


def _read_text(path: Path) -> str:
    return shared.decode(shared.read_file(path)) if path.is_file() else ""
