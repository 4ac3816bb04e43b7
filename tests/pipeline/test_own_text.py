"""The user's own text, through the stages and the audit."""

import gzip
import hashlib
import json

import pytest

from gutenbpe import GutenbpeError
from support.shelf import write_files
from support.workspaces import build, new_workspace, set_params

STORIES = [f"Story {n}:\nthe ferry took {n * n} goats.\n" for n in range(600)]
NO_TEST = {"split.by": "section", "split.train": 0.9, "split.val": 0.1, "split.test": 0}


def workspace(root, files, entries):
    changes = NO_TEST | {"files": entries, "train.vocab_size": 280, "sweep.vocab_sizes": [270]}
    ws = new_workspace(root, changes, sample=False)
    write_files(root, files)
    return ws


def splits(ws, entry):
    set_params(ws, {"files": [entry]})
    build(ws, "files", "split")
    return [ws.split_text(split).read_bytes() for split in ("train", "val")]


def test_neither_compression_nor_encoding_moves_a_passage(tmp_path):
    text = "".join(STORIES * 4)
    ws = workspace(tmp_path, {"a": text.encode()}, [])
    plain = splits(ws, {"path": "a"})
    for data in (gzip.compress(text.encode()), text.encode("utf-16")):
        (tmp_path / "a").write_bytes(data)
        assert splits(ws, {"path": "a"}) == plain


def test_entries_may_share_a_file_only_for_different_fields(tmp_path):
    rows = "\n".join(json.dumps({"text": story, "title": story[:9]}) for story in STORIES)
    entries = [{"path": "set"}, {"path": "set/a.jsonl", "field": "title"}]
    ws = workspace(tmp_path, {"set/a.jsonl": rows.encode()}, entries)
    build(ws, "files", "split")
    set_params(ws, {"files": [{"path": "set"}, {"path": "set/a.jsonl"}]})
    with pytest.raises(GutenbpeError, match=r"set and set/a\.jsonl overlap"):
        build(ws, "files", "split")


@pytest.mark.slow
def test_stories_with_no_test_split(cli, tmp_path):
    ws = workspace(tmp_path, {"a.txt": "<|endoftext|>".join(STORIES).encode()}, [{"path": "a.txt"}])
    set_params(ws, {"encode": {"shards": "npy"}})
    build(ws)
    assert ws.split_text("test").read_bytes() == b""
    assert "oftext" not in ws.report.read_text() and '"test"' not in ws.metrics.read_text()
    assert list(json.loads(ws.report.read_bytes())["overlap"]) == ["val"]
    place = cli(ws, "trace", "--split", "val", "--position", 0, "--json").json
    assert place["line"] == 1 + 2 * int(place["after"].split()[-1].rstrip(":"))
    assert "test has no tokens" in cli(ws, "trace", "--split", "test", "--position", 0).err
    for command in ("trace --token 260", "check", "audit --rebuild"):
        assert (outcome := cli(ws, *command.split())).status == 0, outcome

    set_params(ws, {"files": [{"path": "a.txt", "kind": "text"}]})
    with pytest.raises(GutenbpeError, match="with 1 document to share"):
        build(ws, "files", "split")


@pytest.mark.slow
def test_a_folder_of_many_files_is_one_hash_in_git(cli, tmp_path):
    files = {f"{n:03}.txt": story.encode() for n, story in enumerate(STORIES)}
    ws = workspace(tmp_path, {f"set/{name}": files[name] for name in files}, [{"path": "set"}])
    build(ws)
    assert "set/007.txt" not in ws.provenance.read_text() + ws.intoto.read_text()
    listing = "".join(f"{hashlib.sha256(files[name]).hexdigest()}  {name}\n" for name in files)
    assert f'"dirHash": "{hashlib.sha256(listing.encode()).hexdigest()}"' in ws.intoto.read_text()
    assert (outcome := cli(ws, "audit", "--rebuild")).status == 0, outcome

    write_files(tmp_path, {"set/007.txt": b"other", "set/new.txt": b"new"})
    (tmp_path / "set/008.txt").unlink()
    said = "".join(cli(ws, "audit")[1:])
    for link in ("007.txt (changed)", "008.txt (missing)", "new.txt (unrecorded)"):
        assert f"set/{link}" in said
    ws.manifest(0).unlink()
    assert "set/ (changed)" in "".join(cli(ws, "audit")[1:])
