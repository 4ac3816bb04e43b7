import json
import re
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gutenbpe.common.errors import GutenbpeError
from gutenbpe.common.files import sha256_file
from gutenbpe.corpus.assignment import Fractions, Names, SplitAssigner
from gutenbpe.corpus.document import Document, cut_passages
from gutenbpe.corpus.splits import read_documents, read_index
from gutenbpe.workspace.paths import SPLITS
from support.workspaces import build, holmes_workspace, set_params

SHARES = {"train": 0.8, "val": 0.1, "test": 0.1}


@pytest.fixture
def ws(tmp_path):
    """No books yet. Split reads only data/clean, so tests write bodies there."""
    ws = holmes_workspace(tmp_path)
    split = {"by": "section", "heading": r"^# (\w+)$", "seed": 0, **SHARES}
    set_params(ws, {"books": [], "split": split})
    ws.clean_dir.mkdir(parents=True)
    return ws


def add_book(ws, ebook, names):
    sections = "".join(f"# {name}\nText {ebook} {name}.\n" for name in names)
    ws.clean(ebook).write_text(f"Front matter.\n{sections}")


def by_name(ws, train, val, test):
    set_params(ws, {"split.by": "name", "split.train": train, "split.val": val, "split.test": test})


def documents(ws):
    """Split, and list each document as (split, entry, text)."""
    build(ws, "files", "split")
    return [
        (split, entry, text.decode())
        for split in SPLITS
        for entry, text in zip(
            read_index(ws.split_index(split)),
            read_documents(ws.split_text(split), ws.split_index(split)),
            strict=True,
        )
    ]


def places(ws):
    return {f"{e.source}/{e.name}".rstrip("/"): split for split, e, _ in documents(ws)}


def write_records(path, texts):
    path.write_text("".join(json.dumps({"body": text}) + "\n" for text in texts))


def test_holmes(holmes):
    build(holmes, "strip", "split")
    assert {split: sha256_file(holmes.split_text(split)) for split in SPLITS} == {
        "train": "e6e9e3dda8fdf4ee3beed15f16d27e1b9b3a1d9661d63ed3b5b3d35876ac437e",
        "val": "f4f4a1654772d514a9405b45c2e482f98a56cea57f2d352054a02b8882ec7049",
        "test": "31ab0882687a74b71e390511b65d2af460f750fb5a17691501e6298ce3cfe04a",
    }


def test_sections_go_by_name_and_the_rest_is_reported(ws, capsys):
    add_book(ws, 5, "ABCD")
    by_name(ws, ["A"], ["5/B"], ["D"])
    assert [(split, entry.line, text) for split, entry, text in documents(ws)] == [
        ("train", 2, "# A\nText 5 A.\n"),
        ("val", 4, "# B\nText 5 B.\n"),
        ("test", 8, "# D\nText 5 D.\n"),
    ]
    assert "no split names C," in capsys.readouterr().err


def test_an_ebook_number_names_the_rest_of_its_book(ws):
    add_book(ws, 5, "AB")
    add_book(ws, 6, "AB")
    by_name(ws, [5], ["5/B"], [6])
    assert places(ws) == {"5/A": "train", "5/B": "val", "6/A": "test", "6/B": "test"}


def test_in_a_lone_book_a_number_is_first_a_section(ws):
    add_book(ws, 2, "1234")
    by_name(ws, [1], [2], [3])
    assert places(ws) == {"2/1": "train", "2/2": "val", "2/3": "test"}


@pytest.mark.parametrize(
    ("books", "test", "message"),
    [
        ({5: "AB"}, ["C"], "no section or file is named C (split.test). The sections are A, B"),
        ({5: "ABCB"}, ["C"], "section B is repeated in ebook 5, on lines 4 and 8"),
        ({5: "ABC"}, ["C", "5/A"], "in two splits, as 5/A in split.test and A in split.train"),
        ({5: "ABC", 6: "A"}, ["C"], "With several books, write EBOOK/NAME"),
        ({5: ""}, ["C"], "split.heading matches no line of ebook 5"),
        ({}, ["C"], "there is no text yet"),
    ],
)
def test_wrong_names_are_refused_and_nothing_is_written(ws, books, test, message):
    for ebook, names in books.items():
        add_book(ws, ebook, names)
    by_name(ws, ["A"], ["B"], test)
    with pytest.raises(GutenbpeError, match=re.escape(message)):
        build(ws, "split")
    assert list(ws.splits_dir.glob("*")) == []


@pytest.mark.parametrize("by", ["section", "book"])
def test_adding_books_moves_nothing_and_a_seed_does(ws, by):
    set_params(ws, {"split.by": by})
    for ebook in range(100, 160):
        add_book(ws, ebook, "ABCA")
    before = places(ws)
    assert len(before) == 240
    splits_of_books = {(name.split("/")[0], split) for name, split in before.items()}
    assert (len(splits_of_books) == 60) == (by == "book")
    for ebook in (1, 500):
        add_book(ws, ebook, "ABCDE")
    assert before.items() < places(ws).items()
    set_params(ws, {"split.seed": 1})
    assert not before.items() < places(ws).items()


@given(st.binary(max_size=8), st.integers(0, 60), st.integers(0, 2**63 - 1))
def test_each_split_gets_its_share_of_a_book_to_within_one_section(key, count, seed):
    assigned = Counter(Fractions(SHARES, seed).draw(key, count))
    assert all(abs(assigned[split] - share * count) < 1 for split, share in SHARES.items())


def test_whole_things_are_assigned_in_proportion():
    fractions = Fractions(SHARES, 0)
    assigned = Counter(fractions.draw(b"%d" % key)[0] for key in range(10_000))
    assert {split: count / 10_000 for split, count in assigned.items()} == pytest.approx(
        SHARES, abs=0.01
    )


def test_an_empty_split_comes_with_a_seed_that_works(ws):
    set_params(ws, {"split.by": "book"})
    for ebook in (11, 43, 2701):
        add_book(ws, ebook, "AB")
    with pytest.raises(GutenbpeError, match=r"would be empty.*split\.by to section") as failure:
        build(ws, "split")
    set_params(ws, {"split.seed": int(re.search(r"split.seed to (\d+)", str(failure.value))[1])})
    assert set(places(ws).values()) == set(SPLITS)


def test_records_stay_whole_and_in_place_when_the_file_is_shuffled_or_grows(ws):
    texts = [f" record {number}\r\n<|endoftext|>\t" for number in range(100)]
    write_records(ws.root / "rows.jsonl", [*texts, ""])
    set_params(ws, {"files": [{"path": "rows.jsonl", "field": "body"}]})
    before = documents(ws)
    assert sorted((entry.line, text) for _, entry, text in before) == list(enumerate(texts, 1))
    assert all(entry.is_record for _, entry, _ in before)
    write_records(ws.root / "rows.jsonl", ["new", *reversed(texts)])
    assert {(s, text) for s, _, text in before} < {(s, text) for s, _, text in documents(ws)}


def test_one_long_file_fills_every_split_but_the_same_file_in_a_folder_stays_whole(ws):
    text = "".join(f"Paragraph {n}, línea\nand its end.\n\n" for n in range(3000))
    (ws.root / "src").mkdir()
    for name in ("novel.txt", "src/long.py"):
        (ws.root / name).write_text(text, "utf-8")
    set_params(ws, {"files": [{"path": "novel.txt"}, {"path": "src/"}]})
    found = sorted(documents(ws), key=lambda document: document[1].line)
    assert [body for _, entry, body in found if entry.source == "src/long.py"] == [text]
    passages = [document for document in found if document[1].source == "novel.txt"]
    assert {split for split, _, _ in passages} == set(SPLITS)
    assert "".join(body for _, _, body in passages) == text
    assert all(body.startswith(f"Paragraph {e.line // 3},") for _, e, body in passages)


@given(st.text("a \n\ré😀", max_size=200), st.integers(5, 30), st.integers(1, 50))
def test_passages_are_the_text_wherever_its_blocks_break(text, size, step):
    data = text.encode()
    passages = list(cut_passages([data], size))
    blocks = [data[start : start + step] for start in range(0, len(data), step)]
    assert list(cut_passages(blocks, size)) == passages
    seen = ""
    for at, passage in passages:
        assert at.column == len(seen.rpartition("\n")[2].encode())
        assert at.line == seen.count("\n") + 1 and 0 < len(passage) <= 2 * size
        seen += passage.decode()
    assert seen == text


def test_files_go_by_name_or_else_to_train(ws):
    (ws.root / "more").mkdir()
    for name in ("a.txt", "b.txt", "more/c.txt", "more/d.txt"):
        (ws.root / name).write_text(name)
    set_params(ws, {"files": [{"path": path} for path in ("a.txt", "b.txt", "more")]})
    by_name(ws, ["more/d.txt"], ["b.txt"], ["more"])
    expected = {"a.txt": "train", "more/d.txt": "train", "b.txt": "val", "more/c.txt": "test"}
    assert places(ws) == expected


def test_only_a_plain_text_file_is_cut_at_separators(ws):
    (ws.root / "src").mkdir()
    code = 'END = "<|endoftext|>"\n'
    (ws.root / "src/tokens.py").write_text(code)
    (ws.root / "src/tales.txt").write_text("one<|endoftext|>\n<|endoftext|>two")
    (ws.root / "held.txt").write_text("held")
    set_params(ws, {"files": [{"path": "src"}, {"path": "held.txt"}]})
    by_name(ws, ["src"], ["held.txt"], [])
    assert [text for _, _, text in documents(ws)] == ["one", "two", code, "held"]
    totals = json.loads(ws.ledger.read_text().splitlines()[0])
    assert totals["bytes_dropped"] == {"separator": 26, "empty": 1}


@pytest.mark.parametrize(
    ("rule", "entry", "expected"),
    [
        (Fractions({"train": 1.0}, 0), None, "test"),
        (Fractions({"train": 1.0}, 0), "val", "val"),
        (Names({"train": ["set"]}), None, "test"),
        (Names({"train": ["set/test.txt"]}), None, "train"),
    ],
)
def test_a_documents_own_split_gives_way_only_to_the_users_word(tmp_path, rule, entry, expected):
    own = [Document("set/test.txt", [b"a line\n" * 20_000], row=n, split="test") for n in (None, 1)]
    assigned = SplitAssigner(rule, books=0, keep_whole=False).assign_files(
        own, "set", tmp_path, "auto", entry
    )
    assert [split for split, _ in assigned] == [expected] * 2


def test_a_file_that_changes_after_it_was_hashed_is_refused(ws):
    write_records(ws.root / "rows.jsonl", map(str, range(100)))
    set_params(ws, {"files": [{"path": "rows.jsonl", "field": "body"}]})
    build(ws, "files")
    write_records(ws.root / "rows.jsonl", map(str, reversed(range(100))))
    with pytest.raises(GutenbpeError, match=r"rows\.jsonl changed after it was hashed"):
        build(ws, "split")
    assert list(ws.splits_dir.glob("*")) == []


def test_a_lone_book_of_three_sections_fills_every_split(ws):
    add_book(ws, 1, "ABC")
    assert sorted(places(ws).values()) == sorted(SPLITS)
