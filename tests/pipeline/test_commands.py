"""`prepare`, `train` and `check`, which need neither DVC nor a network."""

import gzip
import json
import shutil
import sys
import types

import pytest

from gutenbpe import Tokenizer
from gutenbpe.common.files import sha256_file
from support.workspaces import build, copy_workspace, holmes_workspace, set_params

BODY = "3552d466d95a92fb58e96bbfabbfc02370d359ac95933b5feafe4ebaf3f243b3"


@pytest.fixture(scope="module")
def staged(tmp_path_factory, mirror):
    """What the stages write."""
    ws = holmes_workspace(tmp_path_factory.mktemp("staged"))
    build(ws, "download", "strip", "split", "train", "encode", "report", mirror=mirror)
    return ws


@pytest.fixture
def built(staged, tmp_path):
    return copy_workspace(staged, tmp_path / "built")


@pytest.fixture
def clone(built):
    """What git holds: params and reports."""
    shutil.rmtree(built.data_dir)
    shutil.rmtree(built.private_dir)
    return built


def test_the_three_commands_write_what_the_stages_would(cli, clone, staged, holmes_download):
    assert "gutenbpe prepare" in cli(clone, "train").err
    prepared = cli(clone, "prepare", "--source", holmes_download, "--seed", 1).json
    assert (prepared["corpus"], prepared["output_sha256"]) == ("data/clean/1661.txt", BODY)
    assert cli(clone, "check").json["verified"][-1] == "reports/report.json"

    trained = cli(clone, "train", "--seed", 2, "--json-out", "out/train.json").json
    assert json.loads((clone.root / "out/train.json").read_bytes()) == trained
    assert trained.pop("train_seconds") > 0 and trained.pop("encode_seconds") > 0
    assert trained == json.loads(staged.report.read_bytes())
    for path in (clone.clean(1661), clone.record(1661), clone.tokenizer):
        assert path.read_bytes() == (staged.root / clone.relative(path)).read_bytes()

    checked = cli(clone, "check").json
    assert checked["merges_match"] is True and "data/bpe.json" in checked["verified"]
    assert cli(clone).json == cli(clone, "--seed", 3).json == checked


def test_after_prepare_the_download_stage_needs_no_mirror(cli, clone, holmes_download):
    assert cli(clone, "prepare", "--source", holmes_download).status == 0
    shutil.rmtree(clone.data_dir)
    build(clone, "download")
    assert clone.raw(1661).read_bytes() == holmes_download.read_bytes()


@pytest.mark.parametrize("edition", ["same-body", "a changed letter"])
def test_prepare_refuses_either_hash_unless_forced(cli, clone, mirror, edition, tmp_path):
    raw = (mirror.parent / "editions/pg1661-same-body.txt").read_bytes()
    source = tmp_path / "saved.txt"
    source.write_bytes(raw if edition == "same-body" else raw.replace(b"Walsall", b"Walsell"))
    status, out, err = cli(clone, "prepare", "--source", source)
    assert (status, out) == (1, "") and not clone.data_dir.exists()
    assert sha256_file(source) in err and "--force" in err
    record = cli(clone, "prepare", "--source", source, "--force").json
    assert record["source_sha256"] == sha256_file(source)
    assert (cli(clone, "check").status == 0) == (edition == "same-body")


def test_prepare_finds_its_book_among_several_and_can_write_elsewhere(cli, clone, holmes_download):
    book = build(clone, "files").as_dict()["books"][0]
    other = book | {"ebook": 1, "source_sha256": "a" * 64, "body_sha256": "b" * 64}
    set_params(clone, {"books": [other, book]})
    assert cli(clone, "prepare", "--source", holmes_download, "--out", "x/book.txt").status == 0
    assert sha256_file(clone.root / "x/book.txt") == BODY and not clone.data_dir.exists()
    record = json.loads((clone.root / "x/book.provenance.json").read_bytes())
    assert record["gutenberg_ebook"] == 1661
    assert "overwrite" in cli(clone, "prepare", "--source", "x/book.txt", "--out", "x/book.txt").err


def test_train_at_another_size_leaves_the_workspace_alone(cli, built, staged):
    result = cli(built, "train", "--vocab-size", 1024, "--out", "big.json").json
    assert result["bytes_per_token"] == {"train": 2.7052, "val": 2.7558, "test": 2.7234}
    assert sha256_file(built.root / "big.json") == result["artifact_sha256"]
    assert built.tokenizer.read_bytes() == staged.tokenizer.read_bytes()
    assert "vocab_size must be at least 257" in cli(built, "train", "--vocab-size", 10).err


@pytest.mark.slow
def test_compare_hf(cli, built):
    pytest.importorskip("tokenizers.trainers")
    result = cli(built, "train", "--pattern", "gpt2", "--compare-hf").json
    theirs = result["hf_comparison"]
    assert theirs["vocab_size"] == 512 and theirs["train_seconds"] > 0
    for split in ("train", "val"):  # the same pattern, so only ties can differ
        ours = result["bytes_per_token"][split]
        assert theirs[f"bytes_per_token_{split}"] == pytest.approx(ours, abs=0.005)


@pytest.mark.parametrize(
    ("module", "reason"),
    [
        (None, "not installed"),
        (types.SimpleNamespace(__version__="1.0.0"), "1.0.0 has no trainers"),
    ],
)
def test_compare_hf_says_why_it_was_skipped(cli, built, monkeypatch, module, reason):
    monkeypatch.setitem(sys.modules, "tokenizers", module)
    monkeypatch.setitem(sys.modules, "tokenizers.trainers", None)
    assert reason in cli(built, "train", "--compare-hf").json["hf_comparison"]["skipped"]


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda file: file["merges"][17].reverse(), "rank 17:"),
        (lambda file: file["merges"].insert(0, [300, 301]), "rank 0:"),
        (lambda file: file["merges"].pop(), "rank 254: data/bpe.json has no more merges"),
        (lambda file: file["merges"].append([1, 2]), "rank 255:"),
        (lambda file: file.update(train_sha256="0" * 64), "data/bpe.json has the train_sha256"),
        (lambda file: file.update(version=2), "format version 2"),
        (lambda file: None, "data/bpe.json has SHA-256"),
    ],
)
def test_check_names_the_first_difference_in_the_tokenizer(cli, built, edit, message):
    file = json.loads(built.tokenizer.read_bytes())
    edit(file)
    built.tokenizer.write_text(json.dumps(file))
    status, out, err = cli(built, "check")
    assert (status, out) == (1, "") and message in err


@pytest.mark.parametrize(
    "name", ["raw/1661.txt", "clean/1661.txt", "splits/val.txt", "tokens/test.npy"]
)
def test_check_names_a_changed_file(cli, built, name):
    data = bytearray((built.data_dir / name).read_bytes())
    data[200] ^= 1
    (built.data_dir / name).write_bytes(data)
    status, _, err = cli(built, "check")
    assert status == 1 and f"error: data/{name} has SHA-256" in err


def test_check_holds_the_tokenizer_to_the_committed_report(cli, built):
    report = json.loads(built.report.read_bytes())
    built.report.write_text(json.dumps(report | {"artifact_sha256": "0" * 64}))
    assert "reports/report.json has the artifact_sha256 000" in cli(built, "check").err
    built.report.unlink()
    built.tokenizer.unlink()
    assert "neither" in cli(built, "check").err


def test_train_on_files_cuts_text_at_specials_but_never_a_record(cli, tmp_path):
    text = "one fish<|endoftext|>two fish<|pad|>red fish"
    (tmp_path / "a.txt").write_text(text)
    (tmp_path / "b.jsonl.gz").write_bytes(gzip.compress(json.dumps({"body": text}).encode()))
    specials = ["<|endoftext|>", "<|pad|>"]
    options = ["--vocab-size", 400, "--pattern", "gpt2", "--out", "t.json"]
    options += ["--special-tokens", *specials]

    def tokens(*inputs):
        assert cli(tmp_path, "train", "--input", *inputs, *options).json["vocab_size"] < 400
        return set(Tokenizer.load(tmp_path / "t.json").vocab.values())

    assert not {b"endoftext", b"pad"} & tokens("a.txt")
    library = Tokenizer.train_files(
        [tmp_path / "a.txt"], 400, pattern="gpt2", special_tokens=specials
    )
    library.save(tmp_path / "library.json")
    assert (tmp_path / "t.json").read_bytes() == (tmp_path / "library.json").read_bytes()
    assert {b"endoftext", b"pad"} < tokens("b.jsonl.gz", "--field", "body")

    (tmp_path / "b.jsonl.gz").write_bytes(gzip.compress(b'{"body": "blue<|pad|>"}'))
    mixed = tokens("a.txt", "b.jsonl.gz", "--field", "body")
    assert {b"pad", b" fish"} < mixed and b"endoftext" not in mixed


@pytest.mark.parametrize(
    ("args", "status", "message"),
    [
        ("--input a.jsonl --out t.json", 2, "needs --vocab-size and --out"),
        ("a.jsonl", 2, "go with --input"),
        ("--input gone.txt --vocab-size 300 --out t.json", 1, "gone.txt does not exist"),
        ("--input a.jsonl --vocab-size 300 --out t.json", 1, "a.jsonl, line 2"),
        ("--input a.jsonl --vocab-size 300 --out a.jsonl", 1, "part of the training text"),
        ("--input a.jsonl --vocab-size 3 --out t.json", 1, "257"),
    ],
)
def test_train_on_files_refuses_bad_input(cli, tmp_path, args, status, message):
    (tmp_path / "a.jsonl").write_text('{"text": "a"}\n{"text": 2}\n')
    outcome = cli(tmp_path, "train", *args.split())
    assert outcome.status == status and message in outcome.err
    assert not (tmp_path / "t.json").exists()
