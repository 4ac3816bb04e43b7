"""Published tokenizers give the ids of their own libraries, and survive being saved."""

import base64
import json
import shutil
import unicodedata
from functools import cache

import pytest
import tiktoken
import tokenizers

from gutenbpe import GutenbpeError, Tokenizer
from gutenbpe.bpe.patterns import BUILT_IN
from support import published

pytestmark = pytest.mark.slow

hub_folder = cache(published.hub_folder)
LLAMA3 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
RANK_FILES = {
    "llama3": (LLAMA3, {"<|begin_of_text|>": 128000, "<|eot_id|>": 128009}),
    "llama4": (BUILT_IN["o200k"], {"<|begin_of_text|>": 200000}),
    "qwen": (BUILT_IN["qwen"], {"<|endoftext|>": 151643, "<|im_start|>": 151644}),
    "o200k_base": (BUILT_IN["o200k"], {"<|endofprompt|>": 200018, "<|reserved_200018|>": 200018}),
    "whisper-multilingual": (BUILT_IN["gpt2"], {"<|endoftext|>": 50257, "<|en|>": 50259}),
}


@pytest.fixture(scope="module")
def samples(texts):
    return [text[:15_000] for text in texts]


def around(names):
    """Texts with some of the named tokens, beside words, spaces and each other."""
    some = [*list(names)[:25], *list(names)[-5:]]
    return ["".join(some), *(f"a{name}b  {name}  c\n{name}{name} e\u0301" for name in some)]


def ids_or_none(tokenizer, text):
    """None if the text needs a byte that the vocabulary lacks, which tokenizers would drop."""
    try:
        return tokenizer.encode(text, "all", add_special_tokens=True)
    except GutenbpeError:
        assert set(text.encode()) - {t[0] for t in tokenizer.vocab.values() if len(t) == 1}
        return None


@pytest.mark.parametrize("family", ["roberta", "whisper", "smollm2", "neox", "olmo2"])
def test_a_tokenizer_json(family, samples):
    is_on_the_hub = family in published.HUB
    file = hub_folder(family) / "tokenizer.json" if is_on_the_hub else published.packaged(family)
    ours, theirs = Tokenizer.load(file), tokenizers.Tokenizer.from_file(str(file))
    texts = [*samples, *around(ours.special_tokens | ours.added_tokens)]
    found = {text: ids for text in texts if (ids := ids_or_none(ours, text)) is not None}
    assert len(found) > len(texts) // 2
    for text, ids in found.items():
        assert ids == theirs.encode(text).ids, text
        assert ours.decode(ids, skip_special=True) == theirs.decode(ids), text


@pytest.mark.parametrize("family", ["roberta", "whisper", "smollm2", "neox"])
def test_a_saved_folder_is_the_same_to_us_and_to_transformers(family, samples, tmp_path):
    from transformers import AutoTokenizer

    ours = Tokenizer.load(hub_folder(family))
    ours.save(tmp_path / "bpe.json")
    Tokenizer.load(tmp_path / "bpe.json").save(tmp_path / "hf", "huggingface")
    before, after = map(AutoTokenizer.from_pretrained, (hub_folder(family), tmp_path / "hf"))
    for name in ("special_tokens_map", "chat_template", "model_max_length", "added_tokens_decoder"):
        assert getattr(after, name) == getattr(before, name), name
    assert after("a", "b") == before("a", "b")
    for text in [samples[0], "a  1", *around(ours.special_tokens)]:
        assert after.encode(text) == ours.encode(text, "all", add_special_tokens=True)


def test_a_vocabulary_and_its_configs_without_tokenizer_json(samples, tmp_path):
    whole = Tokenizer.load(hub_folder("whisper"))
    for name in ("vocab.json", "merges.txt", "added_tokens.json", "tokenizer_config.json"):
        shutil.copy(hub_folder("whisper") / name, tmp_path)
    parts = Tokenizer.load(tmp_path)
    assert (parts.special_tokens, parts.added_tokens) == (whole.special_tokens, whole.added_tokens)
    assert ids_or_none(parts, samples[1]) == ids_or_none(whole, samples[1])


@pytest.mark.parametrize("family", RANK_FILES)
def test_a_file_of_ranks(family, samples, mirror):
    shared = mirror.parent / "tokenizers" / f"{family}.tiktoken"
    file = published.packaged(family) if family in published.PACKAGED else shared
    pattern, specials = RANK_FILES[family]
    lines = map(bytes.split, file.read_bytes().splitlines())
    ranks = {base64.b64decode(token.strip(b"=") + b"=="): int(rank) for token, rank in lines}
    theirs = tiktoken.Encoding("t", pat_str=pattern, mergeable_ranks=ranks, special_tokens=specials)
    normalizer = "nfc" if family == "qwen" else None
    ours = Tokenizer.load(file, pattern=pattern, special_tokens=specials, normalizer=normalizer)
    rare = "\n".join(token.decode(errors="ignore") for token in list(ranks)[100_000::5])
    for text in [*samples, rare, *around(specials)]:
        normal = unicodedata.normalize("NFC", text) if normalizer else text
        assert ours.encode(text, "all") == theirs.encode(normal, allowed_special="all"), text


def test_mistrals_file(samples):
    file = published.packaged("mistral")
    document = json.loads(file.read_bytes())
    entries = document["vocab"][:130_072]
    ranks = {base64.b64decode(entry["token_bytes"]): entry["rank"] for entry in entries}
    pattern = document["config"]["pattern"]
    theirs = tiktoken.Encoding("t", pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
    ours = Tokenizer.load(file)
    for text in samples:
        assert ours.encode(text) == [rank + 1000 for rank in theirs.encode(text)], text
    assert ours.encode("[INST]<SPECIAL_999>", "all", add_special_tokens=True) == [1, 3, 999]
    assert (ours.vocab_size, ours.eot_id) == (131_072, 2)


def test_quickbpe_reads_ours_and_we_read_its(holmes_text, monkeypatch, tmp_path, capsys):
    monkeypatch.syspath_prepend(published.packaged("quickbpe").parent)
    from QuickBPE import RegexTokenizerFast

    text = holmes_text[:20_000]
    theirs = RegexTokenizerFast()
    theirs.train(text, 400)
    theirs.save(str(tmp_path / "theirs"))
    assert Tokenizer.load(tmp_path / "theirs.model").encode(text) == list(theirs.encode(text))

    ours = Tokenizer.train(text, 400, pattern="gpt2")
    ours.save(tmp_path / "ours", "quickbpe")
    assert "RegexTokenizerFast(pattern)" in capsys.readouterr().err
    theirs = RegexTokenizerFast(ours.pattern)
    theirs.load(str(tmp_path / "ours.model"))
    assert list(theirs.encode(text)) == ours.encode(text)
