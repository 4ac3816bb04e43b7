"""What transformers' byte-level classes assume where a folder's files don't say."""

from collections.abc import Mapping
from typing import NamedTuple

from gutenbpe.bpe.limits import EOT
from gutenbpe.bpe.model import Model
from gutenbpe.bpe.pretokenize import patterns


class TokenizerClass(NamedTuple):
    roles: Mapping[str, str]
    model_types: tuple[str, ...]
    """Those for which a model's config.json picks this class."""
    pattern: str = "gpt2"
    normalizer: str = "none"
    before: tuple[str, ...] = ()
    after: tuple[str, ...] = ()

    def can_run(self, model: Model) -> bool:
        """The class reads only the vocabulary and merges, and puts its own steps around them."""
        cuts = [step for step in patterns.steps(model.pattern) if step != patterns.PREFIX_SPACE]
        same_steps = (cuts, model.normalizer) == (
            [patterns.BUILT_IN[self.pattern]],
            self.normalizer,
        )
        return same_steps and not model.whole_chunks


_GPT2_ROLES = dict.fromkeys(("bos", "eos", "unk"), EOT)
_ROBERTA_ROLES = {"bos": "<s>", "eos": "</s>", "sep": "</s>", "cls": "<s>"} | {
    role: f"<{role}>" for role in ("unk", "pad", "mask")
}
_ROBERTA = TokenizerClass(
    _ROBERTA_ROLES, ("roberta", "bart", "longformer"), before=("<s>",), after=("</s>",)
)
_GPT2 = TokenizerClass(_GPT2_ROLES, ("gpt2", "gpt_neo", "gptj", "opt"))
_CLASSES = {
    "GPT2Tokenizer": _GPT2,
    "CodeGenTokenizer": _GPT2,
    "GPTNeoXTokenizer": TokenizerClass(
        _GPT2_ROLES | {"pad": "<|padding|>"}, ("gpt_neox",), normalizer="nfc"
    ),
    "RobertaTokenizer": _ROBERTA,
    "BartTokenizer": _ROBERTA,
    "LongformerTokenizer": _ROBERTA,
    "Qwen2Tokenizer": TokenizerClass(
        dict.fromkeys(("eos", "unk", "pad"), EOT), ("qwen2", "qwen3"), "qwen", "nfc"
    ),
    "WhisperTokenizer": TokenizerClass(
        _GPT2_ROLES,
        ("whisper",),
        before=("<|startoftranscript|>", "<|notimestamps|>"),
        after=(EOT,),
    ),
}
FORCING_THEIR_CLASS = ("qwen2", "qwen3_5", "qwen3_5_moe", "qwen3_5_moe_text", "qwen4_exp")
"""The model types beside which `AutoTokenizer` overrules the class that the config names."""


def named(name: object) -> TokenizerClass | None:
    return _CLASSES.get(name.removesuffix("Fast")) if isinstance(name, str) else None


def for_model_type(model_type: object) -> TokenizerClass | None:
    return next((each for each in _CLASSES.values() if model_type in each.model_types), None)
