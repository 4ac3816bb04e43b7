"""`gutenbpe trace`, checked against the source files themselves."""

import json

import numpy as np
import pytest

from gutenbpe import GutenbpeError, Tokenizer
from gutenbpe.audit.trace import MAX_TREE_NODES, merge_tree, trace_position, trace_token
from gutenbpe.workspace.paths import SPLITS
from support.workspaces import build, new_workspace, set_params


def source_line(ws, place):
    """The line that a place names, read afresh from its file."""
    line = (ws.root / place.file).read_bytes().decode("utf-8-sig").split("\n")[place.line - 1]
    if place.line_in_record:
        return json.loads(line)["entry"].split("\n")[place.line_in_record - 1]
    return line


def assert_is_there(ws, place, token):
    fragment = place.before.encode() + token.partition(b"\n")[0]
    if token.decode(errors="ignore").encode() != token:  # part of a character
        fragment = token.partition(b"\n")[0]
    joining_space = b" " * (place.ebook is not None)
    assert fragment in joining_space + source_line(ws, place).encode(), place


def test_a_position_in_holmes_gives_its_story_and_line(holmes, cli, monkeypatch):
    monkeypatch.chdir(holmes.root)
    status, out, _ = cli("trace", "--split", "val", "--position", 0)
    lines = holmes.raw(1661).read_text("utf-8").splitlines()
    line = lines.index("XI. THE ADVENTURE OF THE BERYL CORONET") + 1
    assert status == 0
    assert "ebook 1661, The Adventures of Sherlock Holmes\nsection  XI\n" in out
    assert f"line     {line} of data/raw/1661.txt" in out


def test_every_token_of_a_mixed_corpus_is_where_it_is_traced_to(mixed):
    tokenizer = Tokenizer.load(mixed.tokenizer)
    ids = {split: np.load(mixed.tokens(split)) for split in SPLITS}
    files = set()
    for token_id in np.unique(np.concatenate(list(ids.values())))[::7].tolist():
        for place in trace_token(mixed, token_id, limit=10**6).places:
            assert ids[place.split][place.position] == token_id
            if not place.separator:
                assert_is_there(mixed, place, tokenizer.token_bytes(token_id))
                files.add(place.file)
    assert files == {"data/raw/0.txt", "log.jsonl", "notes/tides.txt", "notes/inner/tolls.py"}


def test_separators_are_those_between_documents_and_not_their_text(mixed):
    token = trace_token(mixed, Tokenizer.load(mixed.tokenizer).eot_id, limit=10**6)
    assert token.special
    assert token.counts == {split: len(np.load(mixed.offsets(split))) - 1 for split in SPLITS}
    for place in token.places:
        assert place.separator
        assert source_line(mixed, place).rstrip("\r").endswith(place.before.rstrip("\r"))


@pytest.mark.parametrize("credits", ["drop", "keep"])
def test_lines_are_the_downloads_where_text_inside_the_markers_was_dropped(
    tmp_path, mirror, cli, monkeypatch, credits
):
    ws = new_workspace(tmp_path / "workspace", {"train.vocab_size": 600}, sample=False)
    monkeypatch.chdir(ws.root)
    monkeypatch.setenv("GUTENBERG_MIRROR", str(mirror))
    assert cli("add", 4650, 11027)[0] == 0
    set_params(ws, {"strip.credits": credits, "curate": {}})
    build(ws, "download", "strip", "split", "train", "encode", mirror=mirror)
    kinds = {cut["kind"] for cut in json.loads(ws.record(11027).read_bytes())["dropped"]}
    assert ("credit" in kinds) == (credits == "drop")
    places = trace_token(ws, ord("x"), limit=40).places
    places += [trace_position(ws, split, len(np.load(ws.tokens(split))) - 9) for split in SPLITS]
    assert {place.ebook for place in places} == {4650, 11027}
    tokenizer = Tokenizer.load(ws.tokenizer)
    for place in places:
        assert_is_there(ws, place, tokenizer.token_bytes(place.id))


def test_a_record_that_keeps_fewer_lines_than_the_body_has_is_refused(tmp_path):
    ws = new_workspace(tmp_path / "workspace", {"train.vocab_size": 257})
    build(ws, "download", "strip", "split", "train", "encode")
    record = json.loads(ws.record(0).read_bytes())
    ws.record(0).write_text(json.dumps(record | {"kept": [[10, 10]]}))
    with pytest.raises(GutenbpeError, match="does not belong with"):
        trace_position(ws, "val", 100)


def test_a_long_file_cut_into_passages_keeps_its_line_numbers(tmp_path, monkeypatch):
    monkeypatch.setattr("gutenbpe.audit.trace.BLOCK_TOKENS", 100)
    ws = new_workspace(tmp_path / "workspace", {"files": [{"path": "long.txt"}]}, sample=False)
    (ws.root / "long.txt").write_text("".join(f"line {n} of many\n" for n in range(1, 9001)))
    build(ws, "download", "strip", "files", "split", "train", "encode")
    for split in SPLITS:
        for position in range(0, len(np.load(ws.tokens(split))), 2003):
            place = trace_position(ws, split, position)
            if not place.separator:
                assert place.before + place.text.strip("\n") + place.after == (
                    f"line {place.line} of many"
                )


def test_a_token_has_its_tree_and_counts(holmes, cli, monkeypatch):
    monkeypatch.chdir(holmes.root)
    status, out, _ = cli("trace", "--token", 263, "--limit", 1)
    assert status == 0
    assert '263 " the": merge 7, made when its pair occurred 4879 times' in out
    tree = [
        '263 " the"',
        '├─ 256 " t"',
        '│  ├─ 32 " "',
        '│  └─ 116 "t"',
        '└─ 257 "he"',
        '   ├─ 104 "h"',
        '   └─ 101 "e"',
    ]
    assert "\n".join(tree) in out
    found = json.loads(cli("trace", "--token", 263, "--limit", 1, "--json")[1])
    where = {split: np.flatnonzero(np.load(holmes.tokens(split)) == 263) for split in SPLITS}
    assert found["counts"] == {split: len(where[split]) for split in SPLITS}
    assert [place["position"] for place in found["places"]] == [where[s][0] for s in SPLITS]


def test_an_unused_byte_has_no_places(ws, cli):
    assert cli("trace", "--token", 27)[1] == (
        'token  27 "\\x1b": a byte\ncount  0 in train, 0 in val, 0 in test\n'
    )


def test_a_vast_tree_is_cut_short():
    tokens = {97: b"a"} | {256 + rank: b"a" * (2 << rank) for rank in range(12)}
    merges = {256 + rank: (rank, [255 + rank if rank else 97] * 2) for rank in range(12)}

    def size(node):
        return 1 + sum(map(size, node.parts))

    assert MAX_TREE_NODES - 2 <= size(merge_tree(267, tokens, merges)) <= MAX_TREE_NODES


@pytest.mark.parametrize(
    ("args", "status", "message"),
    [
        ((), 2, "give --split and --position"),
        (("--position", 1), 2, "give --split and --position"),
        (("--token", 1, "--split", "val", "--position", 1), 2, "--token alone"),
        (("--token", 512), 1, "its ids are 0 to 511"),
        (("--token", -1), 1, "no token -1"),
        (("--split", "val", "--position", -1), 1, "no position -1"),
        (("--split", "val", "--position", 10**30), 1, "give one from 0 to"),
    ],
)
def test_a_wrong_request_is_explained(ws, cli, args, status, message):
    found, out, err = cli("trace", *args)
    assert (found, out) == (status, "")
    assert message in err


def test_files_from_different_runs_are_refused(ws, cli):
    set_params(ws, {"train.pattern": "none"})
    build(ws, "train")
    status, _, err = cli("trace", "--split", "train", "--position", 500)
    assert status == 1
    assert "does not belong with" in err
    ws.tokens("train").unlink()
    assert "train.npy is missing; run `dvc repro`" in cli("trace", "--token", 97)[2]
