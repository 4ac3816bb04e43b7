"""`train.mix` and the rules for tokens, through the stages and the command line."""

import json

import pytest

from gutenbpe import GutenbpeError, Tokenizer
from gutenbpe.corpus.splits import read_documents
from gutenbpe.stages.train import models_at
from support.shelf import write_files
from support.workspaces import build, new_workspace, set_params

# Of one size, so that a share is a number of copies.
TEXTS = {
    "en": "the ferry took the goats and the geese over. " * 20,
    "fr": "le bac a passé les chèvres et puis les oies" * 20,
    "de": "die Fähre brachte die Ziegen und die Gänse." * 20,
}
UP_TO_TRAIN = ("files", "split", "train")


@pytest.fixture
def ws(tmp_path):
    assert {len(text.encode()) for text in TEXTS.values()} == {900}
    entries = [
        {"path": f"{group}.txt", "group": group, "split": "val" if group == "de" else "train"}
        for group in TEXTS
    ]
    changes = {"files": entries, "train.vocab_size": 285, "sweep.vocab_sizes": [270, 285]}
    changes |= {"split.by": "section", "split.train": 0.9, "split.val": 0.1, "split.test": 0}
    write_files(tmp_path, {f"{group}.txt": text.encode() for group, text in TEXTS.items()})
    return new_workspace(tmp_path, changes, sample=False)


def with_copies(ws, en, fr, vocab_size=285, **options):
    paths = ws.split_text("train"), ws.split_index("train")
    documents = [*read_documents(*paths, "en")] * en + [*read_documents(*paths, "fr")] * fr
    return Tokenizer.train(documents, vocab_size, **options).merges


@pytest.mark.slow
def test_the_options_reach_every_stage_and_the_audit(ws, cli):
    rules = {"max_token_bytes": 4, "whole_characters": True}
    set_params(ws, {f"train.{key}": value for key, value in rules.items()})
    set_params(ws, {"train.mix": {"en": 0.2, "fr": 0.8}})
    params = build(ws)
    expected = with_copies(ws, 1, 4, **rules)
    assert with_copies(ws, 1, 1, **rules) != expected != with_copies(ws, 1, 4)
    assert Tokenizer.load(ws.tokenizer).merges == expected
    assert Tokenizer.load(ws.sweep_tokenizer).merges == expected
    assert list(models_at(ws, params.train, [270], None)[270].merges) == expected[:13]
    recorded = json.loads(ws.provenance.read_bytes())["params"]["train"]
    assert recorded.items() >= {"mix": {"en": 0.2, "fr": 0.8}, **rules}.items()
    assert json.loads(ws.report.read_bytes())["training"]["mix"] == [
        {"group": "en", "bytes": 900, "share": 0.2, "weight": 0.4},
        {"group": "fr", "bytes": 900, "share": 0.8, "weight": 1.6},
    ]
    assert cli(ws, "audit", "--rebuild").status == 0

    flags = ["--mix", "en=0.75", "--max-token-bytes", 6, "--no-whole-characters"]
    assert cli(ws, "train", *flags, "--out", "own.json").status == 0
    assert Tokenizer.load(ws.root / "own.json").merges == with_copies(ws, 3, 1, max_token_bytes=6)


@pytest.mark.parametrize(
    ("mix", "message"),
    [
        ({"es": 0.5}, "mix names 'es'.*the groups are 'en', 'fr'$"),
        ({"de": 0.5}, "names 'de', whose text is in val and not in train.*are 'en', 'fr'$"),
        ({"en": "60%"}, r"train\.mix\.en must be a share such as 0\.2"),
        ({1999: 0.5}, r"train\.mix names the group 1999, which must be put in quotes"),
    ],
)
def test_bad_mixes(ws, mix, message):
    set_params(ws, {"train.mix": mix})
    with pytest.raises(GutenbpeError, match=message):
        build(ws, *UP_TO_TRAIN)


@pytest.mark.parametrize("name", ["fr.txt", "fr.jsonl"])
def test_on_the_command_line_each_input_is_a_group(name, cli, tmp_path):
    en, fr = "the cat and the hat ", "le chat et le chien "
    (tmp_path / "en").mkdir()
    for number in range(2):
        (tmp_path / f"en/{number}.txt").write_text(en)
    (tmp_path / name).write_text(fr if name == "fr.txt" else f'{{"text": "{fr}"}}\n')
    words = ["train", "--input", "en/", name, "--vocab-size", 270, "--out", "own.json", "--mix"]
    result = cli(tmp_path, *words, f"{name}=0.6").json
    assert [(row["group"], row["share"]) for row in result["mix"]] == [(None, 0.4), (name, 0.6)]
    expected = Tokenizer.train([en] * 2 + [fr] * 3, 270).merges
    assert Tokenizer.load(tmp_path / "own.json").merges == expected
    assert f"the groups are 'en', '{name}'" in cli(tmp_path, *words, "fr=1").err
