"""The settings in Hugging Face's files that gutenbpe does not run, but transformers does."""

from collections.abc import Iterator
from typing import Any

from gutenbpe.bpe.differences import SettingDifference
from gutenbpe.bpe.formats.hf_steps import steps_of
from gutenbpe.bpe.model import Model

# What transformers notes of itself, and what a Model's own fields say already.
_NO_EFFECT = {
    *("backend", "is_local", "local_files_only", "name_or_path", "model_input_names"),
    *("pre_tokenizer", "post_processor", "vocab_length", "model_specific_special_tokens"),
    *("extra_special_tokens", "additional_special_tokens", "special_tokens_map_file"),
}
_PLAIN_CLASSES = ("PreTrainedTokenizerFast", "TokenizersBackend")
_DEFAULTS = {
    "model_max_length": int(1e30),
    "padding_side": "right",
    "truncation_side": "right",
    "errors": "replace",
}
_KNOWN = {
    *_DEFAULTS,
    *("truncation", "padding", "unk_token", "fuse_unk", "byte_fallback", "tokenizer_class"),
    *("add_prefix_space", "add_bos_token", "add_eos_token", "split_special_tokens", "auto_map"),
    *("clean_up_tokenization_spaces", "fast_tokenizer_files", "chat_templates", "pair_template"),
}


def differences(expected: Model, found: Model) -> tuple[list[SettingDifference], list[str]]:
    """Those that differ and have an effect, and the names of others, whose effect is unknown."""
    old, new = dict(_stated(expected)), dict(_stated(found))
    names = [name for name in old | new if old.get(name) != new.get(name)]
    known = [SettingDifference(n, old.get(n), new.get(n)) for n in names if n in _KNOWN]
    return known, [name for name in names if name not in _KNOWN]


def _stated(model: Model) -> Iterator[tuple[str, Any]]:
    """Without the defaults, which transformers writes out when it saves."""
    kept = model.settings
    others = {"chat_templates": kept.get("chat_templates"), "pair_template": _pair_template(model)}
    for part in (kept.get("config", {}), kept.get("tokenizer", {}), others):
        for name, value in part.items():
            if name == "tokenizer_class":
                value = value not in _PLAIN_CLASSES and str(value).removesuffix("Fast")
            if value and name not in _NO_EFFECT and value != _DEFAULTS.get(name):
                yield name, value


def _pair_template(model: Model) -> list[Any] | None:
    """The tokens put round two texts, where one gets none. Others have too many spellings."""
    if any(model.template):
        return None
    steps = steps_of(model.settings.get("tokenizer", {}), "post_processor")
    pairs = (step["pair"] for step in steps if isinstance(step.get("pair"), list))
    return [piece for pair in pairs for piece in pair if "SpecialToken" in str(piece)]
