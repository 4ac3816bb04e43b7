"""Published tokenizers as tokenizer.json files, for the benchmark."""

import shutil
import sys
from base64 import b64decode
from pathlib import Path

import tokenizers
from huggingface_hub import hf_hub_download

from benchmarks.contenders import EOT
from gutenbpe import Tokenizer
from gutenbpe.bpe.formats.tables import to_alphabet
from gutenbpe.bpe.patterns import BUILT_IN, PUBLISHED

_HUB = {"gpt2": "openai-community/gpt2", "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct"}
_PACKAGED = Path(sys.prefix) / "published"


def tokenizer_json(family: str, o200k_ranks: Path, folder: Path) -> Path:
    """Put the family's file in `folder`, unless an earlier run did."""
    path = folder / "tokenizer.json"
    if path.exists():
        return path
    folder.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    if family in _HUB:
        shutil.copyfile(hf_hub_download(_HUB[family], path.name), partial)
    else:
        ranks, pattern = {
            "o200k": (o200k_ranks, "o200k"),
            "llama3": (_PACKAGED / "llama_models/llama3/tokenizer.model", "gpt4"),
            "qwen": (_PACKAGED / "qwen_agent/utils/qwen.tiktoken", "qwen"),
        }[family]
        _converted(ranks, BUILT_IN[pattern], is_qwen=family == "qwen").save(str(partial))
    return partial.rename(path)


def _converted(path: Path, expression: str, *, is_qwen: bool) -> tokenizers.Tokenizer:
    """As their makers' files are: Qwen's lists one merge for each token, and the others all."""
    lines = map(bytes.split, path.read_bytes().splitlines())
    ranks = {to_alphabet(b64decode(token)): int(rank) for token, rank in lines}
    if is_qwen:
        pairs = Tokenizer.load(path, pattern=expression).byte_merges
        merges = [(to_alphabet(a), to_alphabet(b)) for a, b in pairs]
    else:
        merges = [
            pair for token in sorted(ranks, key=ranks.__getitem__) for pair in _splits(token, ranks)
        ]
    tok = tokenizers.Tokenizer(tokenizers.models.BPE(ranks, merges, ignore_merges=not is_qwen))
    if is_qwen:
        tok.normalizer = tokenizers.normalizers.NFC()
    pre = tokenizers.pre_tokenizers
    split = pre.Split(tokenizers.Regex(PUBLISHED.get(expression, expression)), "isolated")
    bytewise = pre.ByteLevel(add_prefix_space=False, use_regex=False)
    tok.pre_tokenizer = pre.Sequence([split, bytewise])
    tok.decoder = tokenizers.decoders.ByteLevel()
    tok.add_special_tokens([EOT])
    return tok


def _splits(token: str, ranks: dict[str, int]) -> list[tuple[str, str]]:
    cuts = ((token[:at], token[at:]) for at in range(1, len(token)))
    pairs = [(a, b) for a, b in cuts if a in ranks and b in ranks]
    return sorted(pairs, key=lambda pair: (ranks[pair[0]], ranks[pair[1]]))
