"""`curate.duplicates: drop` in a workspace, on real second editions and stories."""

import json
import os
import re
import shutil
import textwrap
import unicodedata
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow
import pytest

from gutenbpe import GutenbpeError, Tokenizer
from gutenbpe.audit.trace import trace_position
from gutenbpe.common.files import write_bytes
from gutenbpe.corpus.splits import read_documents, read_index
from gutenbpe.stages import strip
from gutenbpe.workspace.params import Book
from gutenbpe.workspace.paths import SPLITS
from support.corpora import made_up_text, records_workspace
from support.prose import paragraphs
from support.shelf import book_file
from support.workspaces import build, new_workspace, set_params

DROP = {"duplicates": "drop"}


def cuts_of(ws):
    return [json.loads(line) for line in ws.duplicates.read_bytes().splitlines()[1:]]


def bytes_by_source(ws):
    sizes = Counter()
    for split in SPLITS:
        for entry in read_index(ws.split_index(split)):
            sizes[entry.source] += entry.bytes
    return sizes


def with_books(root, books, cli, monkeypatch):
    """A new workspace that has added these files, under these ebook numbers."""
    for ebook, file in books.items():
        (root / f"mirror/cache/epub/{ebook}").mkdir(parents=True)
        shutil.copy(file, root / f"mirror/cache/epub/{ebook}/pg{ebook}.txt")
    ws = new_workspace(root / "ws", {"train.vocab_size": 300}, sample=False)
    monkeypatch.setenv("GUTENBERG_MIRROR", str(root / "mirror"))
    cli(ws, "add", *books)
    ws.params_file.write_text(re.sub(r"(?m)^curate:.*\n(  .*\n)*", "", ws.params_file.read_text()))
    with ws.params_file.open("a") as params:
        params.write("curate: {unwrap: true, duplicates: drop}\n")
    return ws


@pytest.mark.slow
@pytest.mark.parametrize("ebook", [120, 1184, 2600])
def test_one_of_two_real_editions_stays(mirror, tmp_path, cli, monkeypatch, ebook):
    books = {
        1: mirror / f"cache/epub/{ebook}/pg{ebook}.txt",
        2: mirror / f"files/{ebook}/{ebook}-0.txt",
    }
    ws = with_books(tmp_path, books, cli, monkeypatch)
    build(ws, "download", "strip", "split", mirror=tmp_path / "mirror")
    sizes = bytes_by_source(ws)
    (stayed, size), *_ = sizes.most_common()
    assert size > 0.93 * ws.clean(int(stayed)).stat().st_size
    assert sizes.total() - size < 0.01 * size
    assert {cut["kept"]["source"] for cut in cuts_of(ws) if cut["kept"]} == {stayed}


@pytest.mark.slow
def test_holmes_gives_way_to_a_users_anthology(mirror, holmes_text, tmp_path, cli, monkeypatch):
    ws = with_books(tmp_path, {1661: mirror / "cache/epub/1661/pg1661.txt"}, cli, monkeypatch)
    paragraphs = [" ".join(paragraph.split()) for paragraph in holmes_text.split("\n\n")]
    story = "".join(f"{textwrap.fill(text, 45)}\n\n" for text in paragraphs[900:1000])
    anthology = made_up_text(0) + story.replace("“", '"').replace("colour", "color")
    (ws.root / "anthology.txt").write_text(anthology)
    set_params(ws, {"files": [{"path": "anthology.txt"}], "sweep.vocab_sizes": [300]})
    stages = ("download", "strip", "files", "split", "train", "encode")
    build(ws, *stages, mirror=tmp_path / "mirror")

    assert bytes_by_source(ws)["anthology.txt"] == len(anthology.encode())
    cut = sum(cut["bytes"] for cut in cuts_of(ws) if cut["kept"]["source"] == "anthology.txt")
    assert cut == pytest.approx(len(story.encode()), rel=0.05)
    # The last tokens of a document come after every cut in it.
    for split in SPLITS:
        ends = [*np.load(ws.offsets(split))[1:], len(np.load(ws.tokens(split)))]
        for end in ends:
            places = (trace_position(ws, split, int(end) - back) for back in range(3, 30))
            place = next(place for place in places if place.text.strip().isalnum())
            line = (ws.root / place.file).read_text("utf-8-sig").split("\n")[place.line - 1]
            assert (place.text + place.after).strip() in line


def documents_of(ws):
    return {
        split: [
            (text if isinstance(text, bytes) else b"".join(text)).decode()
            for text in read_documents(ws.split_text(split), ws.split_index(split))
        ]
        for split in SPLITS
    }


def all_text(ws):
    return [text for texts in documents_of(ws).values() for text in texts]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("folder", "ebook", "words"),
    [
        ("gutenberg-curation", 4367, ["Pemberton then said, rather snappishly"]),
        ("gutenberg-curation", 3361, ["of the Cardinal de Retz will both"]),
        ("inputs/reported/suspended-hyphen/mirror", 90001, ["middle- to late-season", "well-lit"]),
    ],
)
def test_a_books_own_words_reach_a_split(mirror, tmp_path, cli, monkeypatch, folder, ebook, words):
    monkeypatch.setenv("GUTENBERG_MIRROR", str(mirror.parent / folder))
    ws = new_workspace(tmp_path, sample=False)
    cli(ws, "add", ebook)
    if ebook == 90001:  # One paragraph cannot fill three splits.
        (tmp_path / "more.txt").write_text(paragraphs(0, 300))
        set_params(ws, {"files": [{"path": "more.txt"}]})
    build(ws, "download", "strip", "files", "split", mirror=mirror.parent / folder)
    assert all(each in " ".join(" ".join(all_text(ws)).split()) for each in words)


def test_of_two_editions_the_free_one_stays(tmp_path):
    ws = records_workspace(tmp_path, map(made_up_text, range(30)), curate=DROP)
    set_params(ws, {"split.heading": r"^# (\w+)$"})
    pin = Book(1, "1.txt", "0" * 64, "0" * 64, "2026-01-01")
    record = strip.clean(pin, book_file(1), "drop").record
    play = "".join(f"# {act}\n{paragraphs(act, 9)}" for act in range(5))
    for ebook, text in {1: f"{play}# Notes\n{paragraphs(9, 2)}", 2: play}.items():
        write_bytes(ws.clean(ebook), text.encode())
        own = record.model_copy(update={"copyrighted": ebook == 1})
        write_bytes(ws.record(ebook), own.to_bytes())
    build(ws, "files", "split")
    assert bytes_by_source(ws)["2"] == len(play)
    assert {(cut["source"], cut["kept"]["source"]) for cut in cuts_of(ws)} == {("1", "2")}


@pytest.mark.parametrize(
    ("case", "duplicates"),
    [("dedup-symbols", "drop"), ("dedup-preamble", "drop"), ("dedup-preamble", "near")],
)
def test_records_that_differ_stay_whole(mirror, tmp_path, case, duplicates):
    lines = (mirror.parent / f"inputs/reported/{case}/train.jsonl").read_bytes().splitlines()
    texts = [json.loads(line)["text"] for line in lines] + [*map(made_up_text, range(30))]
    ws = records_workspace(tmp_path, texts, curate={"duplicates": duplicates})
    build(ws, "files", "split")
    assert sorted(all_text(ws)) == sorted(texts)


@pytest.mark.parametrize("from_base", [False, True])
@pytest.mark.parametrize(("normalizer", "count"), [("nfc", 1), ("none", 2)])
def test_two_spellings_with_the_same_ids_are_copies(mirror, tmp_path, normalizer, count, from_base):
    case = shutil.copytree(mirror.parent / "inputs/reported/dedup-nfd", tmp_path / "case")
    entries = [{"path": f"case/{split}.jsonl", "split": split} for split in ("train", "val")]
    entries.append({"path": "corpus.jsonl"})
    ws = records_workspace(tmp_path, map(made_up_text, range(30)), files=entries, curate=DROP)
    Tokenizer.train(made_up_text(0), 260, normalizer=normalizer).save(tmp_path / "base.json")
    set_params(ws, {"train.base": "base.json"} if from_base else {"train.normalizer": normalizer})
    build(ws, "files", "split")
    composed = [unicodedata.normalize("NFC", text) for text in all_text(ws)]
    assert composed.count(json.loads((case / "case.json").read_bytes())["once"]) == count


@pytest.mark.parametrize(
    ("folder", "pattern"),
    [(Path(os.__file__).parent, "encodings/*.py"), (Path(pyarrow.get_include()), "arrow/util/*.h")],
    ids=["python", "arrow"],
)
def test_source_files_stay_whole_and_in_their_splits(tmp_path, folder, pattern):
    ws = records_workspace(tmp_path, [], files=[{"path": "code"}])
    for file in folder.glob(pattern):
        write_bytes(tmp_path / "code" / file.name, file.read_bytes())
    build(ws, "files", "split")
    before = documents_of(ws)
    set_params(ws, {"curate": DROP})
    build(ws, "split")
    assert documents_of(ws) == before and len(before["val"]) > 10


def test_a_long_file_loses_no_passage_unless_it_goes_whole(tmp_path):
    table = paragraphs(0, 9) * 40
    texts = {"a.py": table, "b.py": table.replace("\n", "\r\n"), "c.py": f"{table}The end."}
    entries = [{"path": name} for name in texts]
    ws = records_workspace(tmp_path, [], files=entries, curate=DROP)
    for name, text in texts.items():
        write_bytes(tmp_path / name, text.encode())
    build(ws, "files", "split")
    assert bytes_by_source(ws) == {name: len(texts[name]) for name in ("a.py", "c.py")}
    (cut,) = cuts_of(ws)
    assert {split for split, _, _ in cut["kept"]["spans"]} == set(SPLITS)


def test_an_entry_in_val_stays_put_and_the_record_goes_when_curation_does(tmp_path):
    texts = [made_up_text(seed) for seed in range(40)]
    entries = [{"path": "corpus.jsonl"}, {"path": "./exam.txt", "split": "val"}]
    ws = records_workspace(tmp_path, texts, files=entries, curate=DROP)
    (tmp_path / "exam.txt").write_text(texts[7])
    ws.duplicates_scratch.mkdir(parents=True)  # as a killed run leaves it
    build(ws, "files", "split")
    (cut,) = cuts_of(ws)
    assert (cut["source"], cut["line"], cut["kept"]["source"]) == ("corpus.jsonl", 8, "exam.txt")
    assert ws.split_text("val").read_text().endswith(texts[7])
    assert not ws.duplicates_scratch.exists()

    set_params(ws, {"curate.duplicates": "keep"})
    build(ws, "split")
    assert not ws.duplicates.exists()


def test_a_corpus_of_copies_is_refused_and_leaves_nothing_behind(tmp_path):
    texts = [made_up_text(0) + " " * spaces for spaces in range(40)]
    ws = records_workspace(tmp_path, texts, curate=DROP)
    with pytest.raises(GutenbpeError, match="duplicates: drop leaves nothing in"):
        build(ws, "files", "split")
    assert not list(ws.splits_dir.iterdir())
