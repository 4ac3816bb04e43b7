"""Which files of a folder are read, and which of them a data set holds out."""

import json
import random
import subprocess

import pyarrow
import pyarrow.feather
import pyarrow.parquet
import pytest

from gutenbpe import GutenbpeError, Tokenizer
from gutenbpe.cli.main import main
from gutenbpe.corpus.readers.folders import text_files
from gutenbpe.stages.files import read_checked, readers
from gutenbpe.workspace.params import load_params
from support.reading import read_documents, texts
from support.shelf import write_files
from support.workspaces import build, new_workspace


def fill(folder, names):
    """Each file holds one text, which is its name."""
    for name in names:
        record = json.dumps({"text": name})
        write_files(folder, {name: (record if name.endswith(".jsonl") else name).encode()})
        write = {"parquet": pyarrow.parquet.write_table, "arrow": pyarrow.feather.write_feather}
        if (suffix := name.rpartition(".")[2]) in write:
            write[suffix](pyarrow.table({"text": [name]}), folder / name)
    return folder


def save_to_disk(folder, shards):
    fill(folder, shards)
    state = {"_data_files": [{"filename": name} for name in shards]}
    write_files(folder, {"state.json": json.dumps(state).encode(), "dataset_info.json": b"{}"})


def test_a_saved_data_set_is_the_files_of_its_state(tmp_path):
    save_to_disk(tmp_path, ["data-00000-of-00002.arrow", "data-00001-of-00002.arrow"])
    save_to_disk(tmp_path, [kept := "data-00000-of-00001.arrow"])
    assert texts(tmp_path) == texts(tmp_path, kind="arrow") == [kept]
    (tmp_path / kept).unlink()
    with pytest.raises(GutenbpeError, match=f"lists {kept}, which is missing"):
        texts(tmp_path)


def test_a_dataset_dict_keeps_its_splits_apart(tmp_path, capsys):
    ws = new_workspace(tmp_path / "ws", {"files": [{"path": "set"}]}, sample=False)
    folder = ws.root / "set"
    for split, word in {"train": "a", "validation": "b", "test": "c", "earlier": "d"}.items():
        save_to_disk(folder / split, [f"{word}.arrow"])
    write_files(folder, {"dataset_dict.json": b'{"splits": ["train", "validation", "test"]}'})
    build(ws, "files")
    params = load_params(ws)
    documents = read_checked(ws, params.files[0], 0, readers(ws, params)[0])
    found = {b"".join(document.blocks): document.split for document in documents}
    assert found == {b"a.arrow": None, b"b.arrow": "val", b"c.arrow": "test"}

    expected = Tokenizer.train(["a.arrow"], 260).merges
    assert Tokenizer.train_files(folder, 260).merges == expected
    assert main(["train", f"--input={folder}", "--vocab-size=260", f"--out={tmp_path}/t.json"]) == 0
    assert Tokenizer.load(tmp_path / "t.json").merges == expected
    assert capsys.readouterr().err.count("of a validation or test split") == 2
    named = Tokenizer.train_files(folder / "test", 263)
    assert named.merges == Tokenizer.train(["c.arrow"], 263).merges


@pytest.mark.parametrize(
    "splits",
    [
        {"data/test-00000-of-00001.parquet": "test", "data/validation-0.parquet": "val"},
        {"dev-docs/train-00000-of-00001.parquet": None, "en/my_eval.jsonl": "test"},
        {"contest.jsonl": None, "tests/a.jsonl": None, "dev/train.jsonl": "val"},
        {"wiki.train.raw": None, "wiki.valid.raw": "val", "wiki.test.raw": "test"},
        {"train/pos/1.txt": None, "test/neg/2.txt": "test"},
        {"training plan.txt": None, "dev notes.txt": None, "blood test 2.txt": None},
        {"train/a.py": None, "test/a.py": None, "test_x.py": None, "tests/test_x.jsonl": None},
        {"prepare.py": None, "train.jsonl": None, "test.jsonl": "test"},
    ],
    ids=lambda splits: next(iter(splits)),
)
def test_the_names_of_held_out_files(tmp_path, splits):
    found = read_documents(fill(tmp_path, splits))
    assert {b"".join(text.blocks).decode(): text.split for text in found} == splits


def test_the_pipeline_sends_held_out_files_to_their_splits(tmp_path):
    split = {"by": "section", "train": 0.9, "val": 0.1, "test": 0}
    ws = new_workspace(tmp_path, {"files": [{"path": "set"}], "split": split}, sample=False)
    for name in ("train", "validation", "test"):
        rows = "".join(json.dumps({"text": f"{name} {row}"}) + "\n" for row in range(50))
        write_files(ws.root, {f"set/{name}-00000-of-00001.jsonl": rows.encode()})
    build(ws, "files", "split")
    train, val, test = (ws.split_text(name).read_text() for name in ("train", "val", "test"))
    assert val.count("validation") == test.count("test") == 50
    assert (train + val).count("train") == 50 and "train" in train


def test_a_folder_with_nothing_to_train_on_says_why(tmp_path):
    with pytest.raises(GutenbpeError, match=r"holds no text; left out 1 file .* name it itself"):
        Tokenizer.train_files(fill(tmp_path, ["test.jsonl"]), 257)


def test_underscores_hide_a_file_only_beside_parts(tmp_path):
    parts = ["_y=2/part-00000.parquet", "y=1/part-00000.parquet"]
    notes = ["_temporary/0/part-00001.parquet", "_started_4", "y=1/_committed_4"]
    assert texts(fill(tmp_path / "job", parts + notes)) == parts
    site = ["__init__.py", "_posts/a.md", "a.py", "fixture.parquet"]
    assert texts(fill(tmp_path / "site", site)) == site


def test_a_delta_table_is_refused_however_it_is_named(mirror):
    table = mirror.parent / "inputs/reported/delta-table/table"
    for path in (table, *table.glob("*.parquet")):
        with pytest.raises(GutenbpeError, match="is a Delta table"):
            texts(path, missing="skip")


def test_a_part_that_is_no_text_is_an_error(tmp_path):
    write_files(fill(tmp_path, ["a.jsonl"]), {"b.jsonl": bytes(100)})
    with pytest.raises(GutenbpeError, match=r"b\.jsonl is not text"):
        texts(tmp_path)


def test_a_script_does_not_turn_a_table_into_text(tmp_path):
    write_files(tmp_path, {"get.py": b"pass", "rows.csv": b"id,text\n1,a\n2,b\n"})
    assert texts(tmp_path) == ["pass", "a", "b"]


def test_a_saved_fixture_does_not_hide_a_program(tmp_path):
    save_to_disk(tmp_path / "fixture", ["a.arrow"])
    write_files(tmp_path, {"src/a.py": (code := "pass\n" * 1000).encode()})
    assert code in texts(tmp_path)


def test_no_caller_reads_hidden_or_ignored_files(tmp_path, capsys):
    ws = new_workspace(tmp_path / "ws", {"files": [{"path": "notes"}]}, sample=False)
    folder = fill(ws.root / "notes", ["a.md", ".env", ".ssh/id", "keys.md", "in/b.md"])
    rules = {".gitignore": b"*.md\n", "notes/.gitignore": b"\xef\xbb\xbfkeys.md\r\n"}
    write_files(ws.root, rules | {"notes/in/.gitignore": "/b.md".encode("utf-16")})
    build(ws, "files")
    assert [f["path"] for f in json.loads(ws.manifest(0).read_bytes())["contents"]] == [
        "notes/a.md"
    ]
    assert "4 paths (.env, .ssh, in/b.md, keys.md)" in capsys.readouterr().err
    assert texts(folder) == texts(folder, kind="text") == ["a.md"]
    assert texts(folder / ".env") == [".env"] and texts(folder / ".ssh") == [".ssh/id"]
    Tokenizer.train("", 257).save(tmp_path / "t.json")
    assert main(["encode", f"--tokenizer={tmp_path}/t.json", f"--input={folder}"]) == 0
    assert bytes(map(int, capsys.readouterr().out.split())) == b"a.md"
    with pytest.raises(GutenbpeError, match=r"holds only 1 path \(b\.md\), hidden or in a \.git"):
        texts(folder / "in")


def test_what_dvc_add_keeps_from_git_is_read(tmp_path):
    fill(tmp_path, ["a.txt", "a.txt.dvc", "more/b.txt", "more.dvc", "secret.txt"])
    write_files(tmp_path, {".gitignore": b"/a.txt\n/more\n/secret.txt\n"})
    assert texts(tmp_path) == ["a.txt", "more/b.txt"]


def test_gitignore_rules_mean_what_they_do_to_git(tmp_path):
    folders = ["", "a/", "b/", "a/a/", "a/b/", "a/b/a/"]
    fill(tmp_path, [folder + name for folder in folders for name in ("x.log", "y.txt")])
    rules = ["*.log", "x.log", "/y.txt", "a", "a/", "/b", "b/*", "**/b/y.txt", "a/**", "*", "*/"]
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    git = ["git", "-C", tmp_path, "ls-files", "-o", "--exclude-per-directory=.gitignore"]
    chance = random.Random(0)
    for _ in range(150):
        for folder in folders[:3]:
            lines = [chance.choice(["", "!"]) + rule for rule in chance.sample(rules, 2)]
            (tmp_path / folder / ".gitignore").write_text("\n".join(lines))
        theirs = [n for n in subprocess.check_output(git, text=True).split() if ".git" not in n]
        if theirs:
            ours = text_files(tmp_path, warns=False)
            assert [file.relative_to(tmp_path).as_posix() for file in ours] == sorted(theirs)


@pytest.mark.parametrize(
    "data_files",
    [
        "[{split: train, path: [a.jsonl, test_a.jsonl]}, {split: test_sft, path: ./holdout/*},"
        " {split: validation, path: '**/b.*'}]",
        "{train: '*.jsonl', test: holdout/**, dev: [x/b.jsonl]}",
    ],
)
def test_a_card_says_which_files_are_held_out(tmp_path, data_files):
    splits = {"a.jsonl": None, "test_a.jsonl": None, "holdout/a.jsonl": "test", "x/b.jsonl": "val"}
    fill(tmp_path / "en", splits)
    card = f"---\nconfigs:\n- data_files: '*'\n- data_dir: en\n  data_files: {data_files}\n---\n"
    write_files(tmp_path, {"README.md": card.replace("\n", "\r\n").encode()})
    found = read_documents(tmp_path)
    assert {b"".join(text.blocks).decode(): text.split for text in found} == splits
    write_files(tmp_path, {"README.md": b"---\nconfigs: [\n---\n"})
    with pytest.raises(GutenbpeError, match=r"`configs` in .*README\.md cannot be read"):
        texts(tmp_path)


def test_the_front_matter_of_notes_makes_no_data_set(tmp_path):
    fill(tmp_path, ["blood test 2.md", "dev notes.md"])
    write_files(tmp_path, {"README.md": b"---\ntitle: Notes\ntags: [home]\n---\nlicense: no\n"})
    assert [text.split for text in read_documents(tmp_path)] == [None] * 3


def test_a_small_note_does_not_hide_the_chats_beside_it(tmp_path):
    chat = json.dumps({"title": "Lunch", "body": "Shall we meet at one?"}).encode()
    write_files(tmp_path, {"a.json": chat, "b.json": chat, "note.txt": b"From May."})
    with pytest.raises(GutenbpeError, match="there is no field 'text'"):
        texts(tmp_path)


def test_a_link_gives_the_same_splits_as_a_copy_in_its_place(tmp_path):
    params = {"files": [{"path": "notes"}], "curate": {"duplicates": "drop"}}
    ws = new_workspace(tmp_path, params, sample=False)
    link = fill(ws.root / "notes", [f"{number}.md" for number in range(60)]) / "0 latest.md"
    link.symlink_to("7.md")
    results = []
    for _ in range(2):
        build(ws, "files", "split")
        results.append([path.read_bytes() for path in (ws.split_text("train"), ws.splits_by_path)])
        link.unlink()
        link.write_text("7.md")
    assert results[0] == results[1]
    assert json.loads(ws.ledger.read_text().splitlines()[0])["bytes_dropped"] == {"copy": 4}


@pytest.mark.parametrize("name", ["C#", "why?"])
def test_untracked_text_that_an_experiment_would_commit_is_refused(tmp_path, name):
    ws = new_workspace(tmp_path, {"files": [{"path": name}]}, sample=False)
    subprocess.run(["git", "init", "-q"], cwd=ws.root, check=True)
    fill(ws.root / name, ["a.cs"])
    with pytest.raises(GutenbpeError, match=r"would commit .* first run `dvc add '"):
        build(ws, "files")
    write_files(ws.root, {".gitignore": f"/{name}\n".encode()})
    build(ws, "files")
    assert "a.cs" in ws.manifest(0).read_text()
