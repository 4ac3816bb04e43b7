"""A tokenizer with superwords gives the same ids in the other libraries, and when loaded again."""

import pytest
import tiktoken
import tokenizers
import transformers
from tiktoken.load import load_tiktoken_bpe

from gutenbpe import GutenbpeError, Tokenizer
from gutenbpe.bpe.formats.tiktoken import pat_str
from gutenbpe.bpe.patterns import BUILT_IN
from support.peers import download_gpt2, generated_unicode, run_tokenizers_1

pytestmark = pytest.mark.slow

NAMES = [name for name in BUILT_IN if name != "none"]


@pytest.fixture(scope="module")
def samples(texts):
    spaced = [" ".join(generated_unicode(4, seed)) for seed in range(200)]
    starts = [text[:8000] for text in texts[:200]]
    return [*starts, *spaced, "so it is<|endoftext|> of the", "of the " * 300, "à la\xa0 à\xa0 la"]


@pytest.fixture(scope="module")
def exported(texts, samples, tmp_path_factory):
    """By pattern: a tokenizer, its ids for the samples, and the folder of its export."""
    documents = [*texts[:5], " ".join(generated_unicode(2000, seed=1))]
    made = {name: Tokenizer.train(documents, 2500, pattern=name, superwords=0.4) for name in NAMES}
    made["on GPT-2"] = Tokenizer.train(documents, 51_000, base=download_gpt2(), superwords=0.5)
    found = {}
    for name, tok in made.items():
        assert sum(len(token.split()) > 1 for token in tok.vocab.values()) > 50
        tok.save(folder := tmp_path_factory.mktemp("superwords"), format="huggingface")
        found[name] = tok, our_ids(tok, samples), folder
    return found


def our_ids(tok, texts):
    return [tok.encode(text, allowed_special="all") for text in texts]


@pytest.mark.parametrize("name", [*NAMES, "on GPT-2"])
def test_tokenizers_and_transformers(name, exported, samples):
    _, ids, folder = exported[name]
    theirs = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    assert [each.ids for each in theirs.encode_batch_fast(samples)] == ids
    assert transformers.AutoTokenizer.from_pretrained(folder)(samples)["input_ids"] == ids


def test_tokenizers_1(exported, samples):
    jobs = [(folder / "tokenizer.json", samples, None) for _, _, folder in exported.values()]
    assert run_tokenizers_1(jobs) == [ids for _, ids, _ in exported.values()]


@pytest.mark.parametrize("name", [name for name in NAMES if name != "deepseek"])
def test_tiktoken(name, exported, samples, tmp_path, monkeypatch):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", "")  # it would remember a file by its path
    tok, ids, _ = exported[name]
    tok.save(path := tmp_path / "ranks.tiktoken", format="tiktoken")
    theirs = tiktoken.Encoding(
        name,
        pat_str=pat_str(tok.pattern),
        mergeable_ranks=load_tiktoken_bpe(str(path)),
        special_tokens=tok.special_tokens,
    )
    assert [theirs.encode(text, allowed_special="all") for text in samples] == ids
    again = Tokenizer.load(path, pattern=pat_str(tok.pattern), special_tokens=tok.special_tokens)
    assert not again._codec.splitter(()).is_custom
    assert our_ids(again, samples) == ids


@pytest.mark.parametrize("name", NAMES)
def test_loaded_again_it_is_the_same_and_runs_in_the_core(name, exported, tmp_path):
    tok, _, folder = exported[name]
    tok.save(tmp_path / "own.json")
    for path in (tmp_path / "own.json", folder):
        again = Tokenizer.load(path)
        assert (again.pattern, again.merges) == (tok.pattern, tok.merges)
        assert again._codec.splitter(()).is_wide


def test_a_format_with_a_fixed_pattern_is_refused(exported, tmp_path):
    with pytest.raises(GutenbpeError, match="save as huggingface"):
        exported["gpt4"][0].save(tmp_path / "out", format="ycode")
