"""No file named for output replaces something that the user needs."""

import os
import shlex
import shutil
from pathlib import Path

import pytest

from gutenbpe import Tokenizer
from gutenbpe.cli.main import main
from gutenbpe.common.files import write_bytes
from support.workspaces import copy_workspace, dvc

pytestmark = pytest.mark.slow

TRAIN = "train --vocab-size 260 --input"
PREPARE = "prepare --source mirror/sample.txt"
REFUSED = {
    "train --out log.jsonl": "lists as log.jsonl",
    "train --out notes/inner/../tides.txt": "lists as notes",
    "train --out notes/new.json": "add a file to the text",
    "train --out shortcut/tolls.py": "lists as notes",
    "train --out linked-from-notes.txt": "lists as notes",
    "train --out soft": "lists as log.jsonl",
    "train --out hard": "lists as notes",
    "train --out rival.json": "the baseline",
    "train --out params.yaml": "own params.yaml",
    "train --out dvc.lock": "own dvc.lock",
    "train --out .dvc/config": "own .dvc",
    "train --out a.json --json-out ./notes/../a.json": "the file for --out",
    "train --out dangling --json-out nothing": "the file for --out",
    "train --json-out data/bpe.json": "own data/bpe.json",
    f"{TRAIN} texts --out texts/a.txt": "training text",
    f"{TRAIN} texts/a.txt --out a.json --json-out texts/a.txt": "training text",
    f"{TRAIN} texts --out log.jsonl": "lists as log.jsonl",
    "check --json-out books.jsonl": "own books.jsonl",
    "--json-out reports/report.json": "own reports/report.json",
    f"{PREPARE} --json-out data/clean/0.txt": "own data/clean",
    f"{PREPARE} --out a.txt --json-out a.provenance.json": "the record beside --out",
    "prepare --source a.provenance.json --out a.txt": "the download",
    "encode hello --tokenizer model.bin --out model.bin": "the tokenizer",
    "encode hello --out notes/ids.npy": "lists as notes",
    "convert model.bin model.bin --to tiktoken": "being converted",
    "convert pair/vocab.json pair/merges.txt --to gutenbpe": "being converted",
    "convert pair pair --to gpt2": "being converted",
    "convert model.bin rival.json --to gutenbpe": "the baseline",
    "convert model.bin params.yaml --to tiktoken": "own params.yaml",
}
ALLOWED = [
    f"{TRAIN} texts --out data/bpe.json --json-out reports/mine.json",
    f"{TRAIN} texts/a.txt --out texts/bpe.json",
    f"{TRAIN} texts --out /dev/null --json-out /dev/null",
    "prepare --source data/raw/0.txt",
    f"{PREPARE} --out data/book.txt",
    "encode hello --tokenizer pair --out pair/ids.npy",
    "encode hello --out data/tokens/mine.npy",
    "convert model.bin data/bpe.json --to gutenbpe",
    "convert model.bin . --to gpt2",
]


def furnish(ws):
    root = ws.root
    write_bytes(root / "texts/a.txt", b"the ferry and the river and the rope\n" * 20)
    write_bytes(root / "linked-from-notes.txt", b"Slack water.")
    (root / "notes/link.txt").symlink_to("../linked-from-notes.txt")
    (root / "soft").symlink_to("log.jsonl")
    (root / "hard").hardlink_to(root / "notes/inner/tolls.py")
    (root / "shortcut").symlink_to("notes/inner")
    (root / "dangling").symlink_to("nothing")
    shutil.copy(root / "mirror/sample.txt", root / "a.provenance.json")
    tokenizer = Tokenizer.train("the ferry and the river", 262, pattern="gpt2")
    tokenizer.save(root / "model.bin")
    tokenizer.save(root / "pair", format="gpt2")
    return ws


@pytest.fixture(scope="module")
def furnished(built, tmp_path_factory):
    return furnish(copy_workspace(built, tmp_path_factory.mktemp("furnished") / "workspace"))


def snapshot(folder):
    return {path: path.lstat().st_mtime_ns for path in folder.rglob("*")}


@pytest.mark.parametrize("line", REFUSED)
def test_refused_before_anything_is_written(furnished, monkeypatch, capsys, line):
    monkeypatch.chdir(furnished.root)
    before = snapshot(furnished.root)
    assert main(shlex.split(line)) == 1
    out, err = capsys.readouterr()
    assert REFUSED[line] in err and not out
    assert snapshot(furnished.root) == before


def test_harmless_outputs_can_be_written_again_and_again(ws, monkeypatch, capsys):
    monkeypatch.chdir(furnish(ws).root)
    for line in ALLOWED * 2:
        assert main(shlex.split(line)) == 0, capsys.readouterr().err


def test_a_workspace_is_guarded_from_outside_it(furnished, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("link").symlink_to(furnished.root / "log.jsonl")
    assert main(["convert", str(furnished.tokenizer), "link", "--to", "gutenbpe"]) == 1
    assert "lists as log.jsonl" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("params", "complaint"),
    [
        ("files: [{path: ../a.bin}]\ntrian: 1", "lists as ../a.bin"),
        ("custom: &mine {path: ../a.bin}\nfiles: [{<<: *mine}]", "lists as ../a.bin"),
        ("files: [", "can't be read"),
        ("files: " + "[" * 600 + "]" * 600, "limit of 100 levels"),
    ],
    ids=["misspelt", "merged", "invalid", "deep"],
)
def test_wrong_params_still_guard(built, tmp_path, monkeypatch, capsys, params, complaint):
    write_bytes(tmp_path / "ws/params.yaml", params.encode())
    write_bytes(tmp_path / "a.bin", b"text")
    monkeypatch.chdir(tmp_path / "ws")
    encode = ["encode", "hello", "--tokenizer", str(built.tokenizer), "--out"]
    assert main([*encode, "new.bin"]) == 0
    assert main([*encode, "../a.bin"]) == 1
    assert complaint in capsys.readouterr().err


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o755])
def test_replacing_keeps_the_mode_and_follows_links(tmp_path, mode):
    real, link = tmp_path / "elsewhere/real", tmp_path / "link"
    link.symlink_to("elsewhere/real")
    write_bytes(link, b"first")
    real.chmod(mode)
    for path in (link, real):
        write_bytes(path, path.name.encode())
        assert link.is_symlink() and real.read_bytes() == path.name.encode()
        assert real.stat().st_mode & 0o777 == mode


@pytest.mark.parametrize("kind", ["symlink", "hardlink"])
def test_dvcs_cache_is_never_written_through(ws, monkeypatch, kind):
    monkeypatch.chdir(ws.root)
    with open(".dvc/config.local", "a") as config:
        config.write(f"[cache]\n    type = {kind}\n")
    dvc(ws, "checkout", "--relink")
    cache = {path: path.read_bytes() for path in Path(".dvc/cache/files").glob("*/*/*")}
    assert any(map(ws.tokenizer.samefile, cache))
    assert main(["train", "--vocab-size", "270"]) == 0
    assert main(["stage", "encode"]) == 0
    assert Tokenizer.load(ws.tokenizer).vocab_size == 270
    assert os.lstat(ws.tokenizer).st_mode & 0o200 and not ws.tokenizer.is_symlink()
    assert {path: path.read_bytes() for path in cache} == cache
