"""Curation, and groups, in whole workspaces."""

import base64
import json
import re
import textwrap

import pytest

from gutenbpe.audit.trace import trace_position
from gutenbpe.common.errors import GutenbpeError
from gutenbpe.common.files import read_json
from gutenbpe.corpus.splits import bytes_by_group, read_documents, read_groups, read_index
from gutenbpe.workspace.params import load_params
from gutenbpe.workspace.paths import SPLITS
from support.workspaces import build, holmes_workspace, new_workspace, set_params

TEXT_STAGES = ("download", "strip", "files", "split")
ON = {"curate": {"unwrap": True, "markup": "drop"}}
NOTES = textwrap.fill("My own _notes_ [Illustration] are wrapped like any book. " * 9)


@pytest.fixture
def ws(tmp_path):
    ws = new_workspace(tmp_path / "workspace", ON | {"train.vocab_size": 300})
    (ws.root / "notes.txt").write_text(NOTES)
    rows = (json.dumps({"text": f"Row {number}."}) + "\n" for number in range(40))
    (ws.root / "rows.jsonl").write_text("".join(rows))
    return ws


def texts(ws, split, group=None):
    return list(read_documents(ws.split_text(split), ws.split_index(split), group))


def group_bytes(index):
    return bytes_by_group(read_groups(index))


def test_new_workspaces_curate_and_older_params_do_not(tmp_path):
    new = load_params(new_workspace(tmp_path / "new")).curate
    assert (new.unwrap, new.markup, new.duplicates) == (True, "drop", "drop")
    assert not load_params(holmes_workspace(tmp_path / "holmes")).curate.is_on


def test_holmes_curated_takes_little_room_and_leads_to_the_download(tmp_path, mirror):
    ws = holmes_workspace(tmp_path)
    set_params(ws, ON | {"train.vocab_size": 257})
    build(ws, *TEXT_STAGES, "train", "encode", mirror=mirror)
    assert ws.split_index("train").stat().st_size < ws.split_text("train").stat().st_size / 25
    assert ws.outlines.stat().st_size < ws.clean(1661).stat().st_size / 100

    # With no merges a token is a byte, and only blanks and underscores have changed.
    text, download = ws.split_text("val").read_bytes(), ws.raw(1661).read_bytes().split(b"\n")
    first, kept = trace_position(ws, "val", 0).line, re.compile(rb"[^\s_]")
    lines = [n for n, line in enumerate(download[first - 1 :], first) for _ in kept.findall(line)]
    expected = {match.start(): n for match, n in zip(kept.finditer(text), lines, strict=False)}
    for position in list(expected)[::997]:
        assert trace_position(ws, "val", position).line == expected[position]
    seam = next(
        at for at in expected if expected.get(at + 2, 0) > expected[at] and text[at + 1] == 32
    )
    assert trace_position(ws, "val", seam + 1).line == expected[seam + 2]


def test_users_files_are_left_as_they_are(ws):
    set_params(ws, {"files": [{"path": "notes.txt", "split": "val"}]})
    build(ws, *TEXT_STAGES)
    assert texts(ws, "val", "notes.txt") == [NOTES.encode()]
    assert read_json(ws.curation)["lines_joined"] > 50


def test_every_document_has_its_group(ws):
    set_params(ws, {"files": [{"path": "./notes.txt"}, {"path": "rows.jsonl", "group": "web"}]})
    build(ws, *TEXT_STAGES)
    entries = [entry for split in SPLITS for entry in read_index(ws.split_index(split))]
    assert {entry.source: entry.group for entry in entries} == {
        "0": "en",
        "notes.txt": "notes.txt",
        "rows.jsonl": "web",
    }
    whole = ws.split_text("train").read_bytes()
    for run in read_groups(ws.split_index("train")):
        own = texts(ws, "train", run.group)
        assert whole[run.start : run.end] == b"<|endoftext|>".join(own)
        assert group_bytes(ws.split_index("train"))[run.group] == sum(map(len, own))


def test_a_pin_gives_a_book_another_group(ws):
    (book,) = load_params(ws).as_dict()["books"]
    set_params(ws, {"books": [book | {"group": "tales"}]})
    build(ws, *TEXT_STAGES)
    assert list(group_bytes(ws.split_index("train"))) == ["tales"]


def test_a_split_of_release_0_1_0_has_books_and_files_for_groups(ws):
    set_params(ws, {"files": [{"path": "rows.jsonl"}]})
    build(ws, *TEXT_STAGES)
    sizes = group_bytes(ws.split_index("train"))
    ws.split_groups("train").unlink()
    assert group_bytes(ws.split_index("train")) == {
        "books": sizes["en"],
        "files": sizes["rows.jsonl"],
    }


def test_an_entry_with_a_split_goes_there_whole_and_moves_nothing(ws):
    build(ws, *TEXT_STAGES)
    before = {split: texts(ws, split) for split in SPLITS}
    (ws.root / "long.txt").write_text(NOTES * 200)
    set_params(ws, {"files": [{"path": p, "split": "val"} for p in ("rows.jsonl", "long.txt")]})
    build(ws, "files", "split")
    added = [b"Row %d." % number for number in range(40)] + [NOTES.encode() * 200]
    assert {split: texts(ws, split) for split in SPLITS} == before | {"val": before["val"] + added}


def test_an_entry_can_be_all_of_val(ws):
    set_params(ws, {"split.train": 1, "split.val": 0, "split.test": 0})
    with pytest.raises(GutenbpeError, match=r"split\.val is empty; .*`split: val`"):
        load_params(ws)
    set_params(ws, {"files": [{"path": "notes.txt", "split": "val"}]})
    build(ws)
    assert texts(ws, "val") == [NOTES.encode()]


def test_a_name_that_contradicts_an_entrys_split_is_refused(ws):
    names = {"by": "name", "train": ["0", "notes.txt"], "val": ["rows.jsonl"], "test": []}
    entries = [{"path": "notes.txt", "split": "val"}, {"path": "rows.jsonl"}]
    set_params(ws, {"split": names, "files": entries})
    with pytest.raises(GutenbpeError, match=r"split\.train names notes\.txt, but .* `split: val`"):
        build(ws, *TEXT_STAGES)


def test_the_outline_lists_each_edit_and_follows_the_params(ws):
    build(ws, *TEXT_STAGES)
    version, book = map(json.loads, ws.outlines.read_bytes().splitlines())
    joined = int.from_bytes(base64.b64decode(book["joins"])).bit_count()
    assert (version, book["size"]) == ({"version": 1}, ws.clean(0).stat().st_size)
    assert joined == read_json(ws.curation)["lines_joined"] > 50
    set_params(ws, {"curate.unwrap": False})
    build(ws, "split")
    assert read_json(ws.curation)["lines_joined"] == 0


def test_a_body_that_is_not_utf8_is_named(ws):
    build(ws, "download", "strip")
    ws.clean(0).write_bytes(b"Another \xff body.\n")
    with pytest.raises(GutenbpeError, match=r"0\.txt is damaged"):
        build(ws, "split")


def test_the_provenance_holds_the_totals(ws):
    build(ws)
    summary = read_json(ws.curation)
    assert read_json(ws.provenance)["curation"] | {"version": 1} == summary
