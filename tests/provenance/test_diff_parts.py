"""The parts of `gutenbpe diff` that need no history."""

import json
from dataclasses import replace

import pytest

from gutenbpe import Tokenizer
from gutenbpe.bpe.model import Model
from gutenbpe.diff import scores
from gutenbpe.diff.cause import BookChange, Changes, ValueChange, as_built, cause
from gutenbpe.diff.comparison import effect
from gutenbpe.provenance.record import parse_provenance, read_provenance
from support.workspaces import build, copy_workspace

AB = Model.from_merges("", [(97, 98)])
AB_CD = Model.from_merges("", [(97, 98), (99, 100)])


@pytest.mark.parametrize(
    ("a", "b", "fit", "kept"),
    [
        (AB, AB.having(train_sha256="0" * 64), "same", 257),
        (AB, AB.having(chat_template="{{ messages }}"), "same", 257),
        (AB, AB.having(normalizer="nfc"), "same_ids", 257),
        (AB, AB_CD, "more_ids", 257),
        (AB_CD, AB, "fewer_ids", 257),
        (AB_CD, Model.from_merges("", [(99, 100), (97, 98)]), "other_ids", 256),
        (AB, Model.from_merges("", [], ["ab"]), "other_ids", 256),
    ],
)
def test_whether_a_model_fits(a, b, fit, kept):
    found = effect(a, b)
    assert (found.fit, found.ids.kept) == (fit, kept)


def test_two_files_need_no_workspace(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, size in (("small", 260), ("large", 264)):
        Tokenizer.train("the cat sat on the mat", size).save(name, format="huggingface")
    status, out, _ = cli("diff", "small", "large")
    assert status == 0 and "4 gained" in out and "--input FILE" in out
    (tmp_path / "rows.jsonl").write_text('{"body": "the cat"}\n{"body": "the mat"}\n')
    _, out, _ = cli("diff", "small", "large", "--input", "rows.jsonl", "--field", "body", "--json")
    row, large = json.loads(out)["scores"]["groups"]["rows.jsonl"], Tokenizer.load("large")
    assert (row["bytes"], row["b"]["trigram_bpb"]) == (14, None)
    assert row["b"]["n_tokens"] == large.count("the cat") + large.count("the mat")
    assert cli("diff", "small", "large", "--json", "--md")[0] == 2


def test_books_code_and_the_users_stages_are_causes(mixed):
    before = json.loads(mixed.provenance.read_text())
    after = json.loads(mixed.provenance.read_text())
    after["books"][0]["output_sha256"] = "0" * 64
    after["books"][0]["sections"] = {"I": 1}
    after["code"] = "0" * 64
    after["params"]["files"][1]["group"] = "log"
    for provenance, limit in ((before, 3), (after, 5)):
        stage = {"name": "dvc.yaml:clean", "cmd": "python clean.py", "wdir": ".", "outputs": {}}
        stage["params"] = {"params.yaml": {"custom": {"limit": limit, "case": "lower"}}}
        stage["inputs"] = {"clean.py": {"md5": "same"}, "raw.txt": {"md5": str(limit)}}
        provenance["upstream"] = [stage]
    found = cause(*(as_built(parse_provenance(each, "it"), [mixed]) for each in (before, after)))
    assert found.books.changed == [BookChange(0, before["books"][0]["title"], ["text", "chapters"])]
    assert found.code.hash_differs
    assert found.params == [ValueChange("files[log.jsonl].group", None, "log")]
    assert found.own_stages == [
        ValueChange("clean's custom.limit", 3, 5),
        ValueChange("clean's raw.txt", "3", "5"),
    ]


def test_a_folder_is_listed_from_its_manifest(mixed, tmp_path):
    def recipe(ws, *, manifests=True):
        return as_built(read_provenance(ws.provenance), [ws] if manifests else [])

    ws = copy_workspace(mixed, tmp_path / "workspace")
    (ws.root / "notes/more.txt").write_text("One more note.\n")
    build(ws)
    whole = recipe(ws, manifests=False)
    assert cause(recipe(mixed), recipe(ws)).files == Changes(["notes/more.txt"], [], [])
    assert cause(recipe(mixed), whole).files == Changes([], [], ["notes/"])
    assert not cause(recipe(ws), whole) and cause(replace(whole, files=None), whole).files is None


def test_a_sample_is_bounded_and_spread_and_spares_small_groups(monkeypatch):
    monkeypatch.setattr(scores, "SAMPLE_BYTES", 50_000)
    sampler, small = scores.Sampler(), b"A line of a small group.\n" * 500
    sampler.add("small", [small[:777], small[777:]])
    for number in range(20_000):
        sampler.add("large", [b"%20d" % number])
    pieces = sampler.pieces()
    assert sum(len(piece.text) for piece in pieces) <= 50_000
    assert [piece.text for piece in pieces if piece.group == "small"] == [small]
    numbers = [int(piece.text) for piece in pieces if piece.group == "large"]
    assert numbers == list(range(0, 20_000, sampler.strides["large"]))
