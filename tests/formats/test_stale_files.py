"""Saving over an older tokenizer leaves no file that gives its ids, and keeps the user's own."""

import json
import re
import shutil

import pytest

from gutenbpe import GutenbpeError, Tokenizer
from support.peers import run_older_peers
from support.published import packaged

TEXT = "the cat<old><gone> and<new> a dog<|endoftext|>"

IN_TRANSFORMERS_4 = """
from transformers import AutoTokenizer, GPT2Tokenizer
text, folders = jobs
results = [GPT2Tokenizer.from_pretrained(folder).encode(text) for folder in folders]
"""


@pytest.fixture
def newer():
    specials = ["<new>", "<|endoftext|>"]
    return Tokenizer.train("a dog and a frog", 266, pattern="gpt2", special_tokens=specials)


def older_folder(folder, names):
    """A folder with these of the files that transformers has written over the years."""
    older = Tokenizer.train("the cat and the hat", 262, pattern="gpt2")
    older.save(folder, "gpt2")
    older.register_special_tokens({"<old>": 262})
    older.save(folder, "huggingface")
    (folder / "added_tokens.json").write_text('{"<old>": 262, "<gone>": 263}')
    (folder / "special_tokens_map.json").write_text('{"pad_token": "<old>"}')
    (folder / "config.json").write_text('{"model_type": "roberta"}')
    for file in folder.iterdir():
        if file.name not in names:
            file.unlink()
    return folder


PAIR = ("vocab.json", "merges.txt")
OTHERS = ("added_tokens.json", "special_tokens_map.json", "tokenizer_config.json", "config.json")


@pytest.mark.parametrize("format", ["gpt2", "huggingface"])
@pytest.mark.parametrize("names", [*((name,) for name in OTHERS), PAIR, (*PAIR, *OTHERS)])
def test_the_folder_loads_as_what_was_saved(format, names, newer, tmp_path):
    folder = older_folder(tmp_path, names)
    newer.save(folder, format)
    for path in (folder, *folder.glob("vocab.json")):
        loaded = Tokenizer.load(path)
        assert loaded.vocab == newer.vocab
        assert loaded.encode(TEXT, "all", add_special_tokens=True) == newer.encode(TEXT, "all")
    assert not any("<old>" in file.read_text() for file in folder.iterdir())


@pytest.mark.slow
def test_transformers_gives_the_new_ids_from_the_vocabulary_too(newer, tmp_path):
    from transformers import AutoTokenizer

    folders = [
        older_folder(tmp_path / "gpt2", (*PAIR, *OTHERS)),
        older_folder(tmp_path / "huggingface", (*PAIR, *OTHERS, "tokenizer.json")),
    ]
    ids = newer.encode(TEXT, "all")
    for folder in folders:
        newer.save(folder, folder.name)
        assert AutoTokenizer.from_pretrained(folder).encode(TEXT) == ids
    assert run_older_peers(IN_TRANSFORMERS_4, [TEXT, folders]) == [ids, ids]


def test_extending_in_place_renews_the_vocabulary_and_the_merges(mirror, tmp_path):
    case = mirror.parent / "inputs/reported/stale-vocab"
    for file in (case / "model").iterdir():
        shutil.copyfile(file, tmp_path / file.name)
    size = json.loads((case / "case.json").read_text())["vocab_size"]
    tok = Tokenizer.train_files(case / "corpus.txt", size, base=tmp_path)
    tok.save(tmp_path, "huggingface")
    (tmp_path / "tokenizer.json").unlink()
    pair = Tokenizer.load(tmp_path)
    assert (pair.vocab_size, pair.vocab, pair.merges) == (size, tok.vocab, tok.merges)


def test_files_that_are_right_or_no_tokenizers_are_left_alone(newer, tmp_path):
    newer.save(tmp_path, "gpt2")
    right = {
        name: json.dumps(json.loads((tmp_path / name).read_text()), indent=1) for name in PAIR[:1]
    }
    unrelated = {"vocab.json": '{"cat": 1}', "merges.txt": "a b\n", "notes.txt": "mine"}
    for files in (right, unrelated):
        for name, text in files.items():
            (tmp_path / name).write_text(text)
        newer.save(tmp_path, "huggingface")
        assert {name: (tmp_path / name).read_text() for name in files} == files


@pytest.mark.parametrize(
    ("older", "path", "format"),
    [
        ("chat_template.jinja", ".", "gpt2"),
        ("chat_template.jinja", ".", "huggingface"),
        ("tokenizer.json", ".", "gpt2"),
        ("tekken.json", ".", "huggingface"),
        ("tokenizer_config.json", "tokenizer.json", "gutenbpe"),
        ("toy", "toy", "minbpe"),
    ],
)
def test_a_file_that_cannot_be_renewed_is_named(older, path, format, newer, tmp_path):
    (tmp_path / older).write_text("{}")
    with pytest.raises(GutenbpeError, match=re.escape(f"the older {tmp_path / older} ")):
        newer.save(tmp_path / path, format)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [(older, "{}")]


def test_a_tokenizer_json_with_the_same_tokens_but_other_ids_for_a_text_is_named(newer, tmp_path):
    newer.save(tmp_path / "bpe.json")
    Tokenizer.load(tmp_path / "bpe.json", normalizer="nfc").save(tmp_path, "huggingface")
    with pytest.raises(GutenbpeError, match=r"tokenizer\.json is another tokenizer"):
        newer.save(tmp_path, "gpt2")


@pytest.mark.slow
def test_a_tekken_json_may_stay_beside_the_same_tokenizer(tmp_path):
    (tmp_path / "tekken.json").symlink_to(packaged("mistral"))
    tok = Tokenizer.load(tmp_path)
    tok.save(tmp_path, "huggingface")
    assert (tmp_path / "tokenizer.json").is_file()


def test_a_config_keeps_no_path_to_an_older_file(newer, tmp_path):
    newer.save(tmp_path, "huggingface")
    config = tmp_path / "tokenizer_config.json"
    before = json.loads(config.read_text())
    paths = {"fast_tokenizer_files": ["tokenizer.4.0.0.json"], "tokenizer_file": "/old/a.json"}
    config.write_text(json.dumps(before | paths))
    Tokenizer.load(tmp_path).save(tmp_path, "huggingface")
    assert json.loads(config.read_text()) == before


def test_the_hash_that_saving_gives_gets_past_tiktokens_cache(newer, tmp_path, monkeypatch, capsys):
    from tiktoken.load import load_tiktoken_bpe

    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path / "cache"))
    for tok in (newer.truncate(260), newer):
        tok.save(tmp_path / "ranks", "tiktoken")
        sha256 = re.search(r"expected_hash='(\w+)'", capsys.readouterr().err)[1]
        assert len(load_tiktoken_bpe(str(tmp_path / "ranks"), sha256)) == tok.vocab_size - 2
