"""`gutenbpe diff`, between real commits, workspaces and files."""

import json
import shutil
import tarfile
from collections import Counter

import pytest
from markdown_it import MarkdownIt

from gutenbpe import Tokenizer, __version__
from gutenbpe.cli.main import main
from gutenbpe.corpus.splits import read_documents, read_index
from gutenbpe.workspace.params import Book
from gutenbpe.workspace.paths import Workspace
from gutenbpe.workspace.pins import write_pins_file
from support.workspaces import build, commit, copy_workspace, dvc, environment, git, set_params

pytestmark = pytest.mark.slow

FILES = [{"path": "notes"}, {"path": "log.jsonl", "field": "entry"}]
TO_THE_TOKENIZER = ("files", "split", "train")


@pytest.fixture(scope="module")
def history(built, tmp_path_factory):
    """Two commits. The second deals the text anew, has other notes, and has fewer ids."""
    ws = copy_workspace(built, tmp_path_factory.mktemp("history") / "workspace")
    (ws.root / "notes/tides.txt").write_text("High water at seven.\n")
    (ws.root / "notes/inner/tolls.py").unlink()
    (ws.root / "notes/fares.txt").write_text("A goat crosses for two pence.\n")
    set_params(ws, {"train.vocab_size": 450, "split.seed": 3, "split.train": 0.6, "split.val": 0.3})
    dvc(ws, "repro")
    commit(ws)
    return ws


@pytest.fixture
def later(history, tmp_path):
    return copy_workspace(history, tmp_path / "later")


@pytest.fixture
def diff(capsys, monkeypatch):
    """Run it in a folder, for its stdout, which is parsed if it is JSON, or else its error."""
    for name, value in environment().items():
        monkeypatch.setenv(name, value)

    def run(where, *args, status=0):
        monkeypatch.chdir(where.root if isinstance(where, Workspace) else where)
        capsys.readouterr()
        found = main(["diff", *map(str, args)])
        out, err = capsys.readouterr()
        assert found == status, out + err
        return err if status else json.loads(out) if "--json" in args else out

    return run


def documents(ws, split):
    texts = read_documents(ws.split_text(split), ws.split_index(split))
    return dict(zip(texts, read_index(ws.split_index(split)), strict=True))


def unseen(a, b):
    """Each group's documents that one holds out and neither trains on."""
    trained = documents(a, "train") | documents(b, "train")
    held_out = documents(a, "val") | documents(b, "val")
    return {text: entry.group for text, entry in held_out.items() if text not in trained}


def fits_a_screen(text):
    return len(text.splitlines()) <= 32 and max(map(len, text.splitlines())) <= 100


def test_the_cause_and_the_effect_of_a_commit(diff, built, history):
    result = diff(history, "HEAD~", "HEAD", "--json")
    assert result["cause"]["files"] == {
        "added": ["notes/fares.txt"],
        "dropped": ["notes/inner/tolls.py"],
        "changed": ["notes/tides.txt"],
    }
    assert {each["name"]: (each["a"], each["b"]) for each in result["cause"]["params"]} == {
        "train.vocab_size": (512, 450),
        "split.seed": (0, 3),
        "split.train": (0.8, 0.6),
        "split.val": (0.1, 0.3),
    }
    assert result["cause"]["code"]["hash_differs"] is False and result["notes"] == []

    a, b, effect = (
        Tokenizer.load(built.tokenizer),
        Tokenizer.load(history.tokenizer),
        result["effect"],
    )
    rank = effect["first_merge"]["rank"]
    assert a.merges[:rank] == b.merges[:rank] and a.merges[rank] != b.merges[rank]
    assert effect["ids"]["kept"] == len(a.vocab.items() & b.vocab.items())
    assert len(effect["gained"]) == len({*b.vocab.values()} - {*a.vocab.values()}) > 0
    assert len(effect["lost"]) == len(effect["gained"]) + 62
    assert effect["special_ids"] == [{"name": "<|endoftext|>", "a": 511, "b": 449}]
    assert effect["fit"] == "other_ids"
    assert git(history, "status", "--porcelain").stdout == ""


def test_the_scores_leave_out_what_either_was_trained_on(diff, built, history):
    texts = unseen(built, history)
    for ws, other in ((built, history), (history, built)):
        assert documents(ws, "val").keys() & documents(other, "train").keys()
    scores = diff(history, "HEAD~", "--json")["scores"]
    assert {group: row["bytes"] for group, row in scores["groups"].items()} == sum(
        (Counter({group: len(text)}) for text, group in texts.items()), Counter()
    )
    for side, ws in (("a", built), ("b", history)):
        tok = Tokenizer.load(ws.tokenizer)
        assert scores["all"][side]["n_tokens"] == sum(tok.count(text.decode()) for text in texts)
    assert 0 < scores["left_out_share"] < 1


def test_an_unchanged_workspace_gets_the_figures_of_its_report(diff, built):
    result = diff(built, "--json")
    assert result["effect"]["fit"] == "same" and result["notes"] == []
    report = json.loads(built.report.read_text())["groups"]
    for group, row in result["scores"]["groups"].items():
        assert row["a"] == row["b"]
        assert row["a"]["bytes_per_token"] == report[group]["bytes_per_token"]["val"]
    assert "the books, files, params and code are the same" in diff(built)


def test_a_workspace_or_a_subfolder_gives_what_the_revision_does(diff, built, history, tmp_path):
    by_revision = diff(history, "HEAD~", "--json")
    for result in (
        diff(tmp_path, built.root, history.root, "--json"),
        diff(history.root / "notes", "HEAD~", "--json"),
    ):
        for part in ("cause", "effect", "scores"):
            assert result[part] == by_revision[part]


def test_a_workspace_below_the_top_of_its_repository(diff, built, tmp_path):
    ws = copy_workspace(built, tmp_path / "top/tokenizer")
    shutil.rmtree(ws.root / ".git")
    git(tmp_path / "top", "init")
    commit(ws)
    ws.tokenizer.unlink()
    assert diff(ws, "HEAD", "HEAD", "--json")["effect"]["fit"] == "same"
    dvc(ws, "remote", "add", "--local", "--default", "team", tmp_path / "remote")
    shutil.move(ws.root / ".dvc/cache", tmp_path / "remote")
    assert diff(ws, "HEAD", "HEAD", "--json")["effect"] is None
    assert diff(ws.root / "notes", "HEAD", "HEAD", "--fetch", "--json")["effect"]["fit"] == "same"


def test_outputs_that_have_not_changed_need_no_cache(diff, later):
    whole = diff(later, "HEAD", "HEAD", "--json")
    shutil.rmtree(later.root / ".dvc/cache")
    assert diff(later, "HEAD", "HEAD", "--json") == whole


def test_an_experiment_is_named_as_dvc_names_it(diff, later):
    base = git(later, "rev-parse", "HEAD").stdout.strip()
    git(later, "update-ref", f"refs/exps/{base[:2]}/{base[2:]}/bold-oaks", "HEAD~")
    assert diff(later, "bold-oaks", "--json")["a"]["vocab_size"] == 512


def test_a_tokenizer_that_is_not_in_the_cache(diff, later, tmp_path):
    whole = diff(later, "HEAD~", "--json")
    assert "no remote specified" in diff(later, "HEAD~", "--fetch", status=1)
    dvc(later, "remote", "add", "--local", "--default", "team", tmp_path / "remote")
    shutil.move(later.root / ".dvc/cache", tmp_path / "remote")
    result = diff(later, "HEAD~", "--json")
    folder = {"files": {"added": [], "dropped": [], "changed": ["notes/"]}}  # with no manifest
    assert result["cause"] == whole["cause"] | folder
    assert (result["effect"], result["scores"]) == (None, None)
    assert "--fetch" in diff(later, "HEAD~") and "dvc repro" in result["notes"][0]
    assert diff(later, "HEAD~", "--fetch", "--json") == whole
    shutil.move(tmp_path / "remote", tmp_path / "away")
    assert diff(later, "HEAD~", "--json") == whole  # It is in the cache now.
    shutil.move(tmp_path / "away", tmp_path / "remote")

    for folder in (later.root / ".dvc/cache", tmp_path / "remote"):
        shutil.rmtree(folder)
    assert "dvc push" in diff(later, "HEAD~", "--fetch", "--json")["notes"][0]


def test_a_damaged_copy_in_the_cache_is_not_compared(diff, built, later):
    for path in (later.root / ".dvc/cache/files").glob("md5/*/*"):
        if path.read_bytes() == built.tokenizer.read_bytes():
            path.unlink()
            shutil.copy(later.root / "rival.json", path)
    assert diff(later, "HEAD~", "--json")["effect"] is None


def test_a_commit_with_a_damaged_provenance_is_still_compared(diff, later):
    whole = diff(later, "HEAD~", "--json")
    later.provenance.write_text("<<<<<<< HEAD")
    commit(later)
    result = diff(later, "HEAD~2", "HEAD", "--json")
    assert (result["effect"], result["scores"]) == (whole["effect"], whole["scores"])
    assert result["cause"]["params"] == whole["cause"]["params"]
    assert result["cause"]["files"] is None and "B has no provenance" in result["notes"][0]


def test_changes_that_are_not_built_are_told_apart(diff, ws):
    set_params(ws, {"train.vocab_size": 300})
    (ws.root / "notes/tides.txt").write_text("No tide today.\n")
    out = diff(ws)
    assert "not built\n  files    1 changed\n  params   train.vocab_size: 512 → 300\n" in out
    assert "B needs a `dvc repro`" in out and "the same tokenizer" in out

    build(ws, *TO_THE_TOKENIZER)  # which leaves the old provenance in place
    result = diff(ws, "--json")
    assert result["cause"]["files"]["changed"] == ["notes/tides.txt"]
    assert result["cause"]["params"] == [{"name": "train.vocab_size", "a": 512, "b": 300}]
    assert result["scores"] and "no provenance" in result["notes"][0]


def test_a_copy_of_trained_text_is_left_out_of_given_text(diff, built, tmp_path):
    trained = max(documents(built, "train"), key=len).decode()
    line = "Zebras graze where no ferry has ever gone, and nobody counts them.\n"
    fresh = line * 60
    (tmp_path / "copy.txt").write_text(" ".join(trained.upper().split()))
    (tmp_path / "mostly-new.txt").write_text(fresh + " ".join(trained[:400].split()) + "\n")
    result = diff(tmp_path, built.root, built.root / "rival.json", "--json",
                  "--input", "copy.txt", "--input", "mostly-new.txt")  # fmt: skip
    sizes = {group: row["bytes"] for group, row in result["scores"]["groups"].items()}
    assert sizes == {"mostly-new.txt": len(fresh) - len(line)}  # which touches the copy
    assert result["cause"] is None and "may have seen" in result["notes"][0]
    assert "trained on all" in diff(tmp_path, built.root, built.root, "--input", "copy.txt")


def test_an_exported_folder_brings_its_provenance(diff, built, history):
    result = diff(history, built.export_dir / "huggingface", "--json")
    by_revision = diff(history, "HEAD~", "--json")
    entry = {"files": {"added": [], "dropped": [], "changed": ["(entry 1)/"]}, "own_stages": None}
    assert result["cause"] == by_revision["cause"] | entry
    assert result["effect"] == by_revision["effect"]
    # Its splits are not at hand, so only sections that it records as held out are scored.
    trained = documents(built, "train")
    texts = [t for t, e in documents(history, "val").items() if e.is_book and t not in trained]
    assert (result["scores"] or {"all": {"bytes": 0}})["all"]["bytes"] == sum(map(len, texts))
    assert "what its provenance names was left out" in result["notes"][0]


def test_a_commit_of_the_first_release(diff, mirror, tmp_path):
    with tarfile.open(mirror.parent / "released/0.1.0/workspace.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    ws = Workspace(tmp_path / "workspace")
    git(ws, "init")
    commit(ws)
    dvc(ws, "commit", "--force", "split", "train")
    assert git(ws, "diff", "--stat").stdout == ""
    assert set(diff(ws, "--json")["scores"]["groups"]) == {"en", "und", "notes.jsonl"}

    assert main(["init", "--upgrade"]) == 0
    set_params(ws, {"train.vocab_size": 400, "sweep.vocab_sizes": []})
    build(ws, mirror=mirror)
    result = diff(ws, "--json")
    code = result["cause"]["code"]
    assert (code["a"], code["b"], code["hash_differs"]) == ("0.1.0", __version__, None)
    assert not any([*result["cause"]["books"].values(), *result["cause"]["files"].values()])
    assert result["cause"]["params"][0]["name"] == "train.vocab_size"
    assert result["effect"]["first_merge"]["b"] is None and result["effect"]["gained"] == []
    assert result["scores"]["all"]["a"]["n_tokens"] < result["scores"]["all"]["b"]["n_tokens"]


HOSTILE = "@team <img src=x> [a](b) `|` \x1b[2J\n# x"


def test_a_thousand_books_fit_a_screen_and_stay_text(diff, later):
    pins = {"source_sha256": "0" * 64, "body_sha256": "0" * 64, "retrieved": "2026-01-01"}
    books = [Book(n, f"{n}.txt", **pins, title=f"{HOSTILE} {n}" * 9) for n in range(1, 1001)]
    write_pins_file(later, books)
    files = [{"path": f"notes/{n}|<b>`.txt", "split": "val"} for n in range(40)]
    for number, entry in enumerate(files):
        (later.root / entry["path"]).write_text(f"Word number {number} was never met before.\n")
    files += [{"path": "log.jsonl", "field": "entry", "group": "log"}]
    headings = {str(book.ebook): "^CHAPTER" for book in books}
    set_params(later, {"files": files, "split.headings": headings, "train.pattern": "code"})
    build(later, "files", "split", "train")

    assert len(diff(later, "--json")["cause"]["books"]["added"]) == 1000
    screen = diff(later)
    assert "1,000 added" in screen and fits_a_screen(screen) and "\x1b" not in screen
    tokens = MarkdownIt("gfm-like", {"linkify": False}).parse(diff(later, "--md"))
    inline = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in inline} == {
        "text",
        "code_inline",
        "strong_open",
        "strong_close",
    }
    assert not any(mark in c.content for c in inline if c.type == "text" for mark in "@<|")
    assert any(c.content.startswith("notes/") and c.content.endswith("|<b>`.txt") for c in inline)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["nowhere"], "no file or folder, and no git revision"),
        (["notes"], "both a revision and a path"),
        (["./notes"], "holds none of tokenizer.json"),
        (["log.jsonl"], "log.jsonl"),
        (["empty"], "has no params.yaml"),
    ],
)
def test_a_side_that_is_none_is_named(diff, ws, args, message):
    git(ws, "branch", "notes")
    tree = git(ws, "mktree").stdout.strip()
    git(ws, "branch", "empty", git(ws, "commit-tree", tree, "-m", "Nothing").stdout.strip())
    assert message in diff(ws, *args, status=1)
