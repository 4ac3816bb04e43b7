import json
import subprocess
import sys

import pytest
from click.testing import CliRunner
from dvc.dependency import loads_from
from dvc.repo import Repo
from dvc.stage import Stage

from gutenbpe import GutenbpeError
from gutenbpe.cli.train import train_command as train
from gutenbpe.common.files import sha256_file
from gutenbpe.corpus.readers.folders import text_files
from gutenbpe.stages.files import read_checked, readers
from gutenbpe.workspace.listing import entry_files, hashed_files, names_under
from gutenbpe.workspace.params import load_params
from gutenbpe.workspace.paths import Workspace
from support.shelf import write_files
from support.workspaces import build, dvc, git, new_workspace, set_params

NAMES = ["a.py", ".env", "x.log", "keep.log", "top.txt", "train/top.txt", "train/deep/b.log"]
NAMES += ["build/b.py", "inner/.dvc/config", "inner/c.py"]
NOTHING = "corpus/*\n!corpus/train/\n"


def corpus(folder):
    write_files(folder, dict.fromkeys(NAMES, b"text\n"))
    (folder / "link.py").symlink_to("a.py")
    (folder / "linked").symlink_to("train")
    return folder


def hashed_by_dvc(project, root, path):
    """The listing in the hash that DVC takes of a stage's dependency."""
    with Repo(str(project)) as repo:
        (dependency,) = loads_from(Stage(repo, wdir=str(root)), [path])
        dependency.save()
        return sorted("/".join((path, *key)) for key, _, _ in dependency.obj)


@pytest.mark.parametrize(
    ("path", "outer", "inner", "count"),
    [
        ("corpus", "", "*.log\n!keep.log\nbuild/\n/corpus/top.txt\n", 5),
        ("corpus", "", NOTHING, 0),
        ("corpus", "", "corpus/*\n!corpus/train\n", 2),
        ("corpus", "*.log\n", "!keep.log\r\n", 7),
        ("corpus", "", "\ufeff*.log\n", 9),
        ("corpus", "", "corpus\n", 0),
        ("corpus/train", "", "deep/\n", 1),
        ("link", "*.log\n", "", 6),
        ("../../outside", "*.log\n", "", 10),
    ],
)
def test_a_folder_is_the_files_that_dvc_hashes(tmp_path, path, outer, inner, count):
    project, root = tmp_path / "project", tmp_path / "project/workspace"
    write_files(corpus(root / "corpus"), {".git/HEAD": b"#", "build/.git": b"#", ".hg/x": b"#"})
    (root / "link").symlink_to(corpus(tmp_path / "outside"))
    write_files(project, {".dvc/config": b"[core]\nno_scm = true\n"})
    write_files(project, {".dvcignore": outer.encode(), "workspace/.dvcignore": inner.encode()})
    theirs = [name for name in hashed_by_dvc(project, root, path) if "/.dvc/" not in name]
    assert names_under(Workspace(root), path) == theirs
    assert len(theirs) == count


@pytest.fixture
def ws(tmp_path):
    ws = new_workspace(tmp_path / "workspace", {"files": [{"path": "corpus"}]}, sample=False)
    corpus(ws.root / "corpus")
    return ws


def test_an_entry_of_which_dvc_hashes_nothing_is_refused(ws):
    (ws.root / ".dvcignore").write_text(NOTHING)
    with pytest.raises(GutenbpeError, match=r"corpus holds no file .* \.dvcignore"):
        build(ws, "files")
    options = ["--vocab-size", "300", "--out", f"{ws.root}/t.json"]
    result = CliRunner().invoke(train, ["--input", f"{ws.root}/corpus", *options])
    assert ".dvcignore leaves out all" in str(result.exception)


def test_files_that_a_build_recorded_stay_listed_for_its_audit(ws):
    (ws.root / ".dvcignore").write_text(NOTHING)
    recorded = {"corpus/train/top.txt", "corpus/gone.txt", "params.yaml"}
    assert names_under(ws, "corpus", recorded) == ["corpus/train/top.txt"]


def test_the_split_reads_the_files_of_the_manifest(ws):
    (ws.root / ".dvcignore").write_text("*.log\n*.py\n")
    set_params(ws, {"files": [{"path": "corpus", "kind": "text"}]})
    build(ws, "files")
    (ws.root / ".dvcignore").unlink()
    listed = [item["path"] for item in json.loads(ws.manifest(0).read_bytes())["contents"]]
    assert listed == ["corpus/top.txt", "corpus/train/top.txt"]
    params = load_params(ws)
    documents = read_checked(ws, params.files[0], 0, readers(ws, params)[0])
    assert [(each.source, each.group) for each in documents] == [(n, "corpus") for n in listed]


def test_a_file_that_arrives_while_the_others_are_hashed_is_noticed(ws, monkeypatch):
    def hash_and_add(file):
        (ws.root / "corpus/late.txt").write_text("late")
        return sha256_file(file)

    monkeypatch.setattr("gutenbpe.common.parallel.sha256_file", hash_and_add)
    with pytest.raises(GutenbpeError, match="corpus changed after it was hashed"):
        build(ws, "files")


def test_a_folder_in_no_project_goes_by_its_own_rules(tmp_path):
    write_files(tmp_path, {"a.txt": b"a", "b.log": b"b", ".dvcignore": b"*.log\n"})
    assert hashed_files(tmp_path) == [tmp_path / "a.txt"]
    (tmp_path / ".dvcignore").write_text("*.log\n", "utf-16")
    with pytest.raises(GutenbpeError, match=r"DVC cannot read a \.dvcignore"):
        hashed_files(tmp_path)


def test_dvc_is_imported_for_neither_a_file_nor_a_folder_in_no_project(ws, tmp_path):
    script = (
        "import pathlib, sys; from gutenbpe.workspace.listing import hashed_files\n"
        "print([len(hashed_files(pathlib.Path(p))) for p in sys.argv[1:]], 'dvc' in sys.modules)"
    )
    paths = [ws.root / "corpus/a.py", corpus(tmp_path / "loose")]
    assert subprocess.check_output([sys.executable, "-c", script, *paths]) == b"[1, 10] False\n"


@pytest.mark.slow
def test_what_a_stage_writes_into_a_listed_folder_is_read(tmp_path):
    write_files(
        tmp_path / "corpus", {"own.txt": b"a", "key.pem": b"b", ".gitignore": b"/key.pem\n"}
    )
    command = "mkdir pages && for name in made.txt pages/key.pem .hidden; do echo c > $name; done"
    stage = {"cmd": command, "wdir": "corpus", "outs": ["made.txt", "pages", ".hidden"]}
    (tmp_path / "dvc.yaml").write_text(json.dumps({"stages": {"make": stage}}))
    git(tmp_path, "init")
    dvc(tmp_path, "init")
    dvc(tmp_path, "repro")
    assert "/made.txt" in (tmp_path / "corpus/.gitignore").read_text()
    expected = ["corpus/made.txt", "corpus/own.txt", "corpus/pages/key.pem"]
    assert entry_files(Workspace(tmp_path), "corpus") == expected
    assert text_files(tmp_path / "corpus") == [tmp_path / name for name in expected]

    (tmp_path / "dvc.yaml").write_text("stages: [")
    with pytest.raises(GutenbpeError, match="DVC cannot tell whether it is a stage's output"):
        text_files(tmp_path / "corpus")
