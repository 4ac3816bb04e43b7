"""GPT-2's pair of files: `vocab.json` gives the ids, and `merges.txt` the merges in order."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from gutenbpe.bpe import differences, patterns
from gutenbpe.bpe.formats import hf_config, huggingface, shared, tables
from gutenbpe.bpe.formats.hf_steps import Added
from gutenbpe.bpe.formats.shared import (
    Export,
    is_json_file,
    joined_notes,
    left_out,
    require_merges_suffice,
    require_pattern,
    require_plain,
)
from gutenbpe.bpe.limits import EOT
from gutenbpe.bpe.model import Model, Specials, Template
from gutenbpe.bpe.patterns import BUILT_IN
from gutenbpe.common.errors import GutenbpeError

ByteMerges = list[tuple[bytes, bytes]]

_VOCAB = "vocab.json"


def parse(
    document: Mapping[str, Any], path: Path, expression: str | None, specials: Specials
) -> Model:
    """Read a vocabulary with the merges beside it, and whatever else its folder says of it."""
    merges = _read_merges_beside(path)
    is_transformers = path.name == _VOCAB
    beside = hf_config.read(path.parent) if is_transformers else hf_config.Config()
    if is_transformers and (beside.tokenizer_class or hf_config.files_in(path.parent)):
        beside.mentioned += [Added(text) for text in specials if text in document]
        model = _parse_configured(document, merges, beside)
    else:
        added = hf_config.read_added_ids(path.parent) if is_transformers else {}
        model = _parse_bare({**document, **added}, merges, specials)
    whole = tokenizer_beside(path) if expression is None else None
    if whole is not None and _same_merges(whole, model):
        return whole
    if whole is not None:
        return model.having(pattern=whole.pattern, normalizer=whole.normalizer)
    return model if expression is None else model.having(pattern=expression)


def tokenizer_beside(vocab_path: Path) -> Model | None:
    """Load the tokenizer.json beside a vocab.json, if there is one, for its pattern."""
    path = vocab_path.with_name(huggingface.FILE_NAME)
    if vocab_path.name != _VOCAB or not path.is_file():
        return None
    data = shared.read_file(path)
    with shared.naming(path):
        document = tables.read_json(data)
        is_huggingface = isinstance(document, dict) and isinstance(document.get("model"), dict)
        return huggingface.parse(document, path) if is_huggingface else None


def _parse_bare(document: Mapping[str, Any], merges: ByteMerges, specials: Specials) -> Model:
    """Read a pair with no config. Its special tokens are the entries that no merge makes."""
    model = assemble(BUILT_IN["gpt2"], parse_vocab(document, specials), merges, specials)
    unmade = {text: i for text, i in document.items() if model.extra_tokens.get(i)}
    return model.having(
        special_tokens={**unmade, **model.special_tokens},
        extra_tokens={i: token for i, token in model.extra_tokens.items() if not token},
    )


def _parse_configured(
    document: Mapping[str, Any], merges: ByteMerges, beside: hf_config.Config
) -> Model:
    """Read a pair as transformers does, with the steps of the class that the config names."""
    assumed = beside.tokenizer_class or hf_config.TokenizerClass({}, ())
    written = [[tables.to_alphabet(a), tables.to_alphabet(b)] for a, b in merges]
    bpe = {"vocab": document, "merges": written, "byte_level": True}
    model = huggingface.assemble({"model": bpe}, beside)
    _check_no_merge_is_lost(model)
    before, after = (
        [model.roles.get(role, "")] if beside.options.get(f"add_{role}_token") else []
        for role in ("bos", "eos")
    )
    ids = model.named_tokens
    sides = (assumed.before or before, assumed.after or after)
    steps = [BUILT_IN[assumed.pattern], *patterns.steps(model.pattern)]  # at most a prefix space
    return model.having(
        pattern=patterns.in_turn(reversed(steps) if assumed.pattern == "gpt2" else steps),
        normalizer=assumed.normalizer,
        template=Template(*(tuple(ids[text] for text in side if text in ids) for side in sides)),
    )


def _same_merges(one: Model, other: Model) -> bool:
    return all(
        list(getattr(one, name)) == list(getattr(other, name))
        for name in ("byte_ids", "merges", "merge_ids")
    )


def _read_merges_beside(vocab_path: Path) -> ByteMerges:
    candidates = (_merges_beside(vocab_path), vocab_path.with_name("merges.txt"))
    path = next((each for each in candidates if each.is_file()), None)
    if path is None:
        raise GutenbpeError(
            f"this is a vocabulary with no {candidates[0].name} beside it; {shared.PAIR_HINT}"
        )
    with shared.naming(path):
        return tables.read_merges(shared.decode(shared.read_file(path)))


def parse_vocab(document: object, specials: Specials) -> dict[int, bytes]:
    if not isinstance(document, dict):
        raise GutenbpeError("a vocabulary must be a JSON object that maps each token to its id")
    return tables.read_vocab(document, set(specials))


def assemble(
    expression: str, vocab: Mapping[int, bytes], merges: ByteMerges, specials: Specials
) -> Model:
    """Join a vocabulary and its merges, and refuse them if merges are missing."""
    model = Model.from_vocab(expression, vocab, merges, specials)
    _check_no_merge_is_lost(model)
    return model


def render(model: Model, path: Path) -> Export:
    require_plain(model)
    require_merges_suffice(model)
    require_pattern(model, "gpt2")
    vocab_path = path if is_json_file(path) else path / _VOCAB
    files = {
        vocab_path: tables.vocab_file(model),
        _merges_beside(vocab_path): tables.merges_file(model),
    }
    folder = vocab_path.parent
    if vocab_path.name == _VOCAB:
        files |= hf_config.rewritten_added_ids({}, folder)
        if (folder / huggingface.FILE_NAME).is_file():
            _check_is_the_same(model, vocab_path)
        elif hf_config.configures_vocab(folder):
            files |= hf_config.write(model, folder, "GPT2Tokenizer")
            return Export(files, left_out(model.having(roles={}, chat_template=None)))
        else:
            files |= hf_config.rewritten_chat_templates(model, folder)
    notes = [left_out(model)]
    if model.special_tokens.keys() - {EOT}:  # every tool for this format expects that one
        texts = list(model.special_tokens)
        notes.append(f"the files don't mark special tokens; tell other tools of {texts}")
    return Export(files, joined_notes(*notes))


def _check_is_the_same(model: Model, vocab_path: Path) -> None:
    """Refuse to save beside a tokenizer.json with other ids, which loaders would prefer."""
    with suppress(GutenbpeError):
        older = tokenizer_beside(vocab_path)
        if older and older.vocab == model.vocab and _same_merges(older, model):
            differing = differences.settings(older, model)
            if all(each.name.startswith("roles.") for each in differing):
                return
    raise GutenbpeError(
        f"the older {vocab_path.with_name(huggingface.FILE_NAME)} is another tokenizer, and "
        "loading the folder would give that one; remove it, save as huggingface first, or save to "
        "another folder"
    )


def _check_no_merge_is_lost(model: Model) -> None:
    """Notice merges that stop early, which nothing in their file shows."""
    if (lost := _token_without_its_merge(model)) is not None:
        raise GutenbpeError(
            f"no merge makes the token {lost!r}, so the merges are cut off or belong to another "
            "vocabulary; if it is a special token, name it as one"
        )


def _merges_beside(vocab_path: Path) -> Path:
    if vocab_path.name == "encoder.json":  # the names in OpenAI's release
        return vocab_path.with_name("vocab.bpe")
    stem = vocab_path.stem
    prefix = stem.removesuffix("vocab") if stem.endswith("vocab") else f"{stem}."
    return vocab_path.with_name(f"{prefix}merges.txt")


def _token_without_its_merge(model: Model) -> bytes | None:
    """Find a token that no merge makes, although it joins two ordinary tokens.

    One in brackets is passed over, since it is most likely a special token.
    """
    unmade = model.extra_tokens
    suspects = [
        token
        for _, token in sorted(unmade.items())
        if len(token) < 1000 and token[:1] + token[-1:] not in (b"<>", b"[]")
    ]
    if not suspects:
        return None
    made = {token for token_id, token in model.tokens.items() if token_id not in unmade}
    for token in suspects:
        if any(token[:cut] in made and token[cut:] in made for cut in range(1, len(token))):
            return token
    return None
