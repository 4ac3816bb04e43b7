"""`dvc exp run` neither commits the user's text nor builds on a part of it."""

import re

import pytest

from gutenbpe import GutenbpeError
from gutenbpe.stages.sources import refuse_partial_copy
from gutenbpe.workspace.params import load_params
from support.workspaces import commit, dvc, git, new_workspace, run

pytestmark = pytest.mark.slow


def write_notes(folder, numbers):
    folder.mkdir(exist_ok=True)
    for number in numbers:
        (folder / f"secret-{number}.txt").write_text(f"The toll on day {number} was paid.\n")


def test_an_untracked_corpus_stays_out_of_git_though_no_stage_runs(tmp_path):
    files = [{"path": "notes"}, {"path": "linked"}]
    ws = new_workspace(tmp_path / "work", {"files": files})
    commit(ws)
    write_notes(ws.root / "notes", range(3))
    write_notes(tmp_path / "elsewhere", range(3, 6))
    (ws.root / "linked").symlink_to(tmp_path / "elsewhere")
    dvc(ws, "exp", "run", "train")
    dvc(ws, "exp", "run", "train")
    assert len(git(ws, "for-each-ref", "refs/exps").stdout.splitlines()) >= 2
    assert "secret" not in git(ws, "rev-list", "--all", "--objects").stdout
    assert "secret" not in git(ws, "ls-files").stdout


def test_a_temporary_copy_that_lacks_files_is_refused_with_the_command_that_mends_it(tmp_path):
    ws = new_workspace(tmp_path, {"files": [{"path": "my notes"}]})
    write_notes(ws.root / "my notes", range(3))
    commit(ws)
    write_notes(ws.root / "my notes", range(3, 5))
    (ws.root / "my notes/.env").write_text("PASSWORD=ferry")
    experiment = ("exp", "run", "--temp", "--name", "trial", "split")
    refused = dvc(ws, *experiment, check=False)
    assert refused.returncode and "lacks 2 of the files in my notes" in refused.stderr
    run(ws, "sh", "-c", re.search(r"first run `(.*)`", refused.stderr)[1])
    assert ".env" not in git(ws, "ls-files").stdout
    dvc(ws, *experiment)
    assert re.search(r"my notes\n(.*\n){3} *nfiles: 5", git(ws, "show", last(ws)).stdout)


def test_a_temporary_copy_never_asks_for_a_secret_to_go_into_git(tmp_path, monkeypatch):
    origin, copy = (new_workspace(tmp_path / n, {"files": [{"path": "notes"}]}) for n in "ab")
    for ws in (origin, copy):
        write_notes(ws.root / "notes", range(2))
    (origin.root / ".gitignore").write_text(".env\nsecret-2.txt\n")
    (origin.root / "notes/.env").write_text("PASSWORD=1")
    commit(origin)
    monkeypatch.setenv("DVC_ROOT", str(origin.root))
    monkeypatch.setenv("DVC_EXP_NAME", "trial")
    refuse_partial_copy(copy, load_params(copy))
    write_notes(origin.root / "notes", [2])
    with pytest.raises(GutenbpeError, match=r"`git add --force notes/secret-2\.txt`"):
        refuse_partial_copy(copy, load_params(copy))


def last(ws):
    (ref,) = re.findall(r"\S*/trial", git(ws, "for-each-ref", "refs/exps").stdout)
    return f"{ref}:dvc.lock"


@pytest.mark.parametrize("name", ["c# notes", "ABSOLUTE"])
def test_a_path_that_is_no_url_is_listed_by_itself(tmp_path, name):
    folder = tmp_path / "elsewhere" if name == "ABSOLUTE" else tmp_path / "work" / name
    path = str(folder) if name == "ABSOLUTE" else name
    ws = new_workspace(tmp_path / "work", {"files": [{"path": path}]})
    write_notes(folder, range(3))
    assert "run `dvc repro` again" in dvc(ws, "repro", check=False).stderr
    if name != "ABSOLUTE":
        refused = dvc(ws, "repro", "files", check=False)
        run(ws, "sh", "-c", re.search(r"first run `(.*)`", refused.stderr)[1])
    dvc(ws, "repro", "files")
    write_notes(folder, [4])
    assert "changed deps" in dvc(ws, "status", "files@file0").stdout
