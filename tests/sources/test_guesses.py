"""guesses.yaml: written by `add`, replayed by the stages, corrected by a person."""

import json
import shutil
import tarfile
from dataclasses import replace

import pytest

from gutenbpe import GutenbpeError
from gutenbpe.corpus.splits import read_index
from gutenbpe.gutenberg import guessing, replay
from gutenbpe.gutenberg.sections import choose
from gutenbpe.provenance.book import guess_from_record, read_record
from gutenbpe.stages import strip
from gutenbpe.stages.entries import write_missing_entries
from gutenbpe.workspace.guesses import read_guesses, save_guesses
from gutenbpe.workspace.params import load_params
from gutenbpe.workspace.paths import SPLITS, Workspace
from support.shelf import path_of, pinned
from support.workspaces import REPOSITORY, build, commit, git, set_params

HEADER = "Title: The Lamp\n\n*** START OF THE PROJECT GUTENBERG EBOOK THE LAMP ***\n"
CREDIT = "\nProduced by Distributed Proofreaders\n\n"
PARAGRAPH = "The keeper climbed the stairs, and lit the lamp over the café again.\n" * 30
BODY = "THE LAMP\n\n" + "".join(f"CHAPTER {n}\n\n{PARAGRAPH}\n" for n in ("I", "II", "III"))
END = "*** END OF THE PROJECT GUTENBERG EBOOK THE LAMP ***\n"
BOOK = HEADER + CREDIT + BODY + END
OLD_ETEXT = "The Project Gutenberg Etext of The Lamp\n\n*END*THE SMALL PRINT! FOR ETEXTS*END*\n"
NEWS = "This eBook has moved to www.gutenberg.org.\n\n"


def shelve(ws, data, ebook=7):
    path = ws.local_mirror / path_of(ebook)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data.encode() if isinstance(data, str) else data)
    for folder in (ws.store_dir, ws.raw_dir):
        shutil.rmtree(folder, ignore_errors=True)


def correct(ws, old, new):
    text = ws.guesses_file.read_text("utf-8")
    assert old in text
    ws.guesses_file.write_text(text.replace(old, new), "utf-8")


def body(ws):
    build(ws, "download", "strip")
    return ws.clean(7).read_text("utf-8")


def record(ws):
    return json.loads(ws.record(7).read_bytes())


def as_version_1(record):
    """The record, or the provenance's entry, with the keys that release 0.1.0 wrote."""
    facts = {k: v for k, v in record.items() if k not in ("sections", "replay", "header", "rights")}
    return facts | {"version": 1} if "version" in facts else facts


@pytest.fixture
def lamp(ws, add):
    shelve(ws, BOOK)
    add(7)
    names = {"by": "name", "train": ["I"], "val": ["II"], "test": ["III"]}
    set_params(ws, {"split": names, "strip": {"credits": "drop"}})
    return ws


@pytest.fixture
def forbid_guessing(monkeypatch):
    def forbid():
        for module, name in ((guessing, "strip_text"), (choose, "find_outline")):
            monkeypatch.setattr(module, name, lambda *_, **__: pytest.fail("it guessed"))

    return forbid


@pytest.fixture
def change_the_rules(monkeypatch):
    """A later release, which drops one more line and finds no chapters."""

    def other_lines(raw, strip_book=guessing.strip_text, **options):
        stripped = strip_book(raw, **options)
        (first, last), *rest = stripped.kept
        return replace(stripped, kept=[(first + 1, last), *rest])

    def change():
        monkeypatch.setattr(guessing, "strip_text", other_lines)
        monkeypatch.setattr(choose, "find_outline", lambda lines: choose.Outline([], 0))

    return change


def test_the_entry_reads_as_documented(lamp):
    entry = lamp.guesses_file.read_text("utf-8").partition("\n7:\n")[2].partition("  check:")[0]
    assert "kept: 7-107\n" in entry and "    9 I\n    42 II\n    75 III\n" in entry
    assert entry in (REPOSITORY / "docs/books.md").read_text("utf-8")


@pytest.mark.parametrize("credits", ["drop", "keep"])
def test_the_stages_and_the_record_need_no_guess(lamp, forbid_guessing, credits):
    set_params(lamp, {"strip.credits": credits})
    stored = lamp.guesses_file.read_bytes()
    lamp.guesses_file.unlink()
    build(lamp, "download", "strip")
    guessed = record(lamp)
    forbid_guessing()
    lamp.guesses_file.write_bytes(stored)
    build(lamp, "strip", "split")
    assert record(lamp) == guessed
    assert lamp.clean(7).read_text("utf-8") == (CREDIT + BODY if credits == "keep" else BODY)
    assert lamp.split_text("val").read_text("utf-8") == f"CHAPTER II\n\n{PARAGRAPH}\n"
    recorded = guess_from_record(read_record(lamp.record(7)))
    again = strip.clean(pinned(lamp)[7], BOOK.encode(), credits, recorded)
    assert json.loads(again.record.to_bytes()) == guessed


@pytest.mark.parametrize(
    ("pinned_file", "drifted", "shift"),
    [
        (BOOK, NEWS + BOOK, 2),
        (NEWS + BOOK, BOOK.replace("\n", "\r\n").replace("OF THE", "OF THIS"), -2),
        (BOOK, BOOK.encode("utf-16"), 0),
        (BOOK, (NEWS + BOOK).encode("latin-1"), 2),
        (OLD_ETEXT + BODY, NEWS + OLD_ETEXT + BODY, 2),
    ],
    ids=["longer", "shorter", "utf-16", "latin-1", "small print"],
)
def test_lines_survive_new_boilerplate(ws, add, forbid_guessing, pinned_file, drifted, shift):
    shelve(ws, pinned_file)
    add(7)
    body(ws)
    before = record(ws)
    forbid_guessing()
    shelve(ws, drifted)
    assert body(ws) == BODY
    after = record(ws)
    assert after["sections"] == {name: line + shift for name, line in before["sections"].items()}
    assert [cut["kind"] for cut in after["dropped"]] == [cut["kind"] for cut in before["dropped"]]
    assert after["credit"] == before["credit"]


@pytest.mark.parametrize("rules_changed", [False, True])
def test_credits_may_move_but_no_letter_may_change(lamp, change_the_rules, rules_changed):
    set_params(lamp, {"strip.credits": "keep"})
    if rules_changed:
        change_the_rules()
    shelve(lamp, "Credits: Distributed Proofreaders\n" + HEADER + BODY + END)
    assert body(lamp) == BODY
    assert record(lamp)["sections"] == {"I": 7, "II": 40, "III": 73}
    shelve(lamp, NEWS + BOOK.replace("stairs", "stains", 1))
    with pytest.raises(GutenbpeError, match=r"the text has changed.*add --update 7"):
        body(lamp)


@pytest.mark.parametrize("drifted", [False, True])
@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("kept: 7-107", "kept: 9-107  # no title", BODY.removeprefix("THE LAMP\n\n")),
        ("encoding: utf-8", "encoding: latin-1  # no title", BODY.replace("é", "Ã©")),
    ],
    ids=["lines", "encoding"],
)
def test_a_correction_is_accepted_by_one_command(
    lamp, add, forbid_guessing, drifted, old, new, expected
):
    forbid_guessing()
    shelve(lamp, NEWS + BOOK if drifted else BOOK)
    body(lamp)
    correct(lamp, old, new)
    with pytest.raises(GutenbpeError, match="run `gutenbpe add --accept 7`") as refusal:
        body(lamp)
    assert "--update" not in str(refusal.value)
    assert "accepted 7" in add("--accept").out
    assert body(lamp) == expected
    assert "# no title" in lamp.guesses_file.read_text("utf-8")
    assert "nothing to accept" in add("--accept").out


def test_an_accepted_entry_is_not_overruled_by_an_older_pin(lamp, add):
    older = lamp.params_file.read_bytes()
    correct(lamp, "kept: 7-107", "kept: 9-107")
    add("--accept")
    lamp.params_file.write_bytes(older)
    with pytest.raises(GutenbpeError, match=r"ebook 7: .*add --accept"):
        body(lamp)
    add("--accept", 7)
    assert body(lamp) == BODY.removeprefix("THE LAMP\n\n")
    said = add("--update", 7).out
    assert "kept lines: 9-107 -> 7-107" in said and "sections" not in said


def test_corrected_sections_are_simply_built(lamp):
    correct(lamp, "42 II\n    75 III", "44 II\n    70 An interlude\n    75 III")
    set_params(lamp, {"split.test": ["An interlude", "III"]})
    build(lamp, "download", "strip", "split")
    assert lamp.split_text("val").read_text("utf-8").splitlines() == PARAGRAPH.splitlines()[:26]


def test_update_guesses_again_and_says_what_moved(lamp, add, change_the_rules):
    assert add("--update", 7).out.startswith("unchanged 7")
    correct(lamp, "encoding: utf-8", "encoding: latin-1")
    change_the_rules()
    said = add("--update", 7).out
    for move in ("encoding: latin-1 -> utf-8", "lines: 7-107 -> 8-107", "sections: 3 -> 1"):
        assert move in said
    assert body(lamp) == BODY.removeprefix("THE LAMP\n")


@pytest.mark.parametrize("lacks", ["file", "sections"])
def test_add_writes_what_a_pinned_book_lacks(lamp, add, lacks):
    stored, params = lamp.guesses_file.read_bytes(), lamp.params_file.read_bytes()
    correct(lamp, "  sections: |\n    9 I\n    42 II\n    75 III\n", "")
    if lacks == "file":
        lamp.guesses_file.unlink()
    assert "wrote its entry" in add(7).out
    assert (lamp.guesses_file.read_bytes(), lamp.params_file.read_bytes()) == (stored, params)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("encoding: utf-8", "encoding: utf-9", "ebook 7, encoding: 'utf-9' is no encoding"),
        ("encoding: utf-8", "encoding: ascii", "ebook 7: `encoding`.*damaged at byte"),
        ("kept:", "kep:", "ebook 7, kep: .*nearest is kept"),
        ("kept: 7-107", "kept: 107-7", "ebook 7, kept: .*out of order"),
        ("kept: 7-107", "kept: 7..107", "ebook 7, kept: .*not a range"),
        ("kept: 7-107", "kept: [7, 107]", "ebook 7, kept: expected plain text"),
        ("kept: 7-107", "kept: 7-1070", "ebook 7: `kept`.*108 lines"),
        ("kept: 7-107", "kept: 7-107\n  kept: 8-107", "ebook 7, kept: .*twice"),
        ("42 II", "II", "ebook 7, sections: 'II' is not"),
        ("42 II", "42 I", "ebook 7, sections: .*once"),
        ("75 III", "750 III", "ebook 7: `sections`.*III would hold none"),
        ("  check:", "#", "ebook 7, check: .*cut off"),
        ("  kept:", "<<<<<<< HEAD\n  kept:", "ebook 7.*not valid YAML near line"),
        ("version: 1", "version: 2", "upgrade gutenbpe"),
    ],
)
def test_a_mistake_names_the_book_and_key(lamp, old, new, message):
    correct(lamp, old, new)
    with pytest.raises(GutenbpeError, match=message):
        body(lamp)


def test_two_peoples_books_merge_and_typed_entries_stay(lamp):
    correct(lamp, "\n7:\n", "\n# Checked against the print.\n7:  # mine\n")
    guess = read_guesses(lamp)[7]
    git(lamp, "init", "--initial-branch", "one")
    commit(lamp)
    git(lamp, "branch", "other")
    for branch, ebook in (("other", 3), ("one", 12)):
        git(lamp, "switch", branch)
        save_guesses(lamp, {ebook: guess})
        commit(lamp)
    git(lamp, "merge", "other")
    assert list(read_guesses(lamp).items()) == [(3, guess), (7, guess), (12, guess)]
    assert "\n# Checked against the print.\n7:  # mine\n" in lamp.guesses_file.read_text("utf-8")


@pytest.mark.parametrize(
    ("encoding", "raw", "text"),
    [
        ("utf-8", b"\xef\xbb\xbfcaf\xc3\xa9", "café"),
        ("utf-8 with stray windows-1252 bytes", b"caf\xc3\xa9\x92s", "café’s"),
        ("latin-1", b"caf\xe9", "café"),
        ("windows-1252", b"\x93\x81\x94", "“\x81”"),
        ("utf-16", b"\xfe\xff\0a", "a"),
        ("utf-32", b"\xff\xfe\0\0a\0\0\0", "a"),
        ("windows-1251", b"\xc4\xe0", "Да"),
        ("shift-jis", b"\x82\xa0", "あ"),
    ],
)
def test_the_released_names_of_encodings(encoding, raw, text):
    assert replay.decode(raw, encoding).text == text


@pytest.fixture
def released(mirror, tmp_path):
    with tarfile.open(mirror.parent / "released/0.1.0/workspace.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    return Workspace(tmp_path / "workspace")


def texts(ws):
    files = [*ws.clean_dir.iterdir(), *map(ws.split_text, SPLITS)]
    return {path.name: path.read_bytes() for path in files}


@pytest.mark.slow
def test_a_released_workspace_keeps_its_bytes_under_other_rules(released, change_the_rules, capsys):
    before, old_record = texts(released), released.record(43).read_bytes()
    change_the_rules()
    write_missing_entries(released, load_params(released))
    assert capsys.readouterr().err == ""
    build(released, "strip", "split")
    assert texts(released) == before
    record = as_version_1(json.loads(released.record(43).read_bytes()))
    assert record["license"].startswith("Public domain in the USA: line ")
    assert record == json.loads(old_record) | {"license": record["license"]}


@pytest.mark.slow
def test_a_clone_has_its_bodies_from_the_provenance(released, mirror, change_the_rules, capsys):
    before = texts(released)
    shutil.rmtree(released.data_dir)
    change_the_rules()
    write_missing_entries(released, load_params(released))
    assert "the sections of ebook 2, 43, 1952, 52269 had to be" in capsys.readouterr().err
    etext = released.local_mirror / "files/2/2-0.txt"
    etext.write_bytes(NEWS.encode() + etext.read_bytes())
    build(released, "download", "strip", mirror=mirror)
    assert all(path.read_bytes() == before[path.name] for path in released.clean_dir.iterdir())


@pytest.mark.parametrize("credits", ["drop", "keep"])
def test_old_guesses_mind_credits_and_sections_in_no_split(lamp, change_the_rules, credits):
    correct(lamp, "42 II", "20 left out\n    42 II")
    correct(lamp, "75 III", "75 III\n    100 left out too")
    set_params(lamp, {"strip.credits": credits})
    build(lamp, "download", "strip", "split")
    before = texts(lamp)
    lamp.record(7).write_text(json.dumps(as_version_1(record(lamp))))
    lamp.guesses_file.unlink()
    change_the_rules()
    write_missing_entries(lamp, load_params(lamp))
    build(lamp, "strip", "split")
    assert texts(lamp) == before
    assert [entry.name for entry in read_index(lamp.split_index("train"))] == ["I"]


@pytest.mark.parametrize(
    "entries",
    [
        "7: &a {title: *a}\n",
        "7: &a0 {title: x}\n" + "".join(f"{n + 8}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)),
    ],
    ids=["cyclic", "exploding"],
)
def test_aliases_are_refused_by_the_name_of_the_file(ws, entries):
    ws.guesses_file.write_text(f"version: 1\n{entries}")
    with pytest.raises(GutenbpeError, match=r"guesses\.yaml.*no list or alias"):
        read_guesses(ws)
