"""Workspaces for tests, and the real `dvc`, `git` and `gutenbpe` run inside them."""

import functools
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

from ruamel.yaml import YAML

from gutenbpe.stages import init
from gutenbpe.workspace.params import load_params
from gutenbpe.workspace.paths import Workspace

REPOSITORY = Path(__file__).resolve().parents[2]


@functools.cache
def _scratch():
    return tempfile.TemporaryDirectory(prefix="gutenbpe-tests-")


def environment(**overrides):
    """This interpreter's commands, a mirror with no books, and none of the user's settings."""
    scratch = Path(_scratch().name)
    (scratch / "empty-mirror").mkdir(exist_ok=True)
    own = ("GIT_", "DVC_", "GUTENBPE_", "PYTHONDONTWRITEBYTECODE")
    env = {key: value for key, value in os.environ.items() if not key.startswith(own)}
    env |= {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "GUTENBERG_MIRROR": scratch / "empty-mirror",
        "DVC_NO_ANALYTICS": "1",
        "DVC_SITE_CACHE_DIR": scratch / "dvc-site",
        "DVC_GLOBAL_CONFIG_DIR": scratch / "dvc-config",
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_AUTHOR_NAME": "test",
        "GIT_AUTHOR_EMAIL": "test@example.invalid",
        "GIT_COMMITTER_NAME": "test",
        "GIT_COMMITTER_EMAIL": "test@example.invalid",
    }
    return {key: str(value) for key, value in (env | overrides).items()}


def run(ws, *command, check=True, **env):
    """Run a command in a workspace or folder. Upper-case keywords go to its environment."""
    done = subprocess.run(
        [str(word) for word in command],
        cwd=ws.root if isinstance(ws, Workspace) else ws,
        env=environment(**env),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        timeout=600,
    )
    assert not check or done.returncode == 0, f"{command}:\n{done.stdout}{done.stderr}"
    return done


def dvc(ws, *args, **options):
    return run(ws, "dvc", *args, **options)


def git(ws, *args, **options):
    return run(ws, "git", *args, **options)


def gutenbpe(ws, *args, **options):
    return run(ws, "gutenbpe", *args, **options)


def commit(ws):
    git(ws, "add", "--all")
    git(ws, "commit", "--allow-empty", "--message", "Test")


def stages_run(repro):
    """The stages that a `dvc repro` ran, as opposed to skipped or restored from its cache."""
    return re.findall(r"^Running stage '([^']+)'", repro.stdout, re.MULTILINE)


def set_params(ws, changes):
    """Edit params.yaml, as in `set_params(ws, {"train.vocab_size": 300})`."""
    yaml = YAML()
    yaml.preserve_quotes = True
    values = yaml.load(ws.params_file)
    for key, value in changes.items():
        *sections, last = key.split(".")
        functools.reduce(lambda mapping, name: mapping[name], sections, values)[last] = value
    yaml.dump(values, ws.params_file)


def new_workspace(root, changes=None, *, sample=True):
    """What `gutenbpe init` makes, with these params changed, and nothing built."""
    ws = Workspace(root)
    with mock.patch.dict(os.environ, environment(), clear=True):
        init.init(ws, sample=sample)
    if changes:
        set_params(ws, changes)
    return ws


def holmes_workspace(root):
    """A bare folder with the repository's params and guesses: enough for `build`, not for DVC."""
    root.mkdir(parents=True, exist_ok=True)
    shutil.copy(REPOSITORY / "params.yaml", root)
    shutil.copy(REPOSITORY / "guesses.yaml", root)
    return Workspace(root)


def build(ws, *stages, mirror=None):
    """Run these stages, or all, in this process and without DVC. Returns the params."""
    from pytest import MonkeyPatch

    from gutenbpe.stages import runner

    params = load_params(ws)
    with MonkeyPatch.context() as patch:
        patch.setenv("GUTENBERG_MIRROR", str(mirror or environment()["GUTENBERG_MIRROR"]))
        runner.run_all(ws, params, stages or runner.STAGES)
    make_editable(ws)
    return params


def make_editable(ws):
    """Give each read-only output a writable copy of its own, as `dvc unprotect` does."""
    for path in [*ws.data_dir.rglob("*"), *ws.reports_dir.rglob("*")]:
        if path.is_file() and not path.is_symlink() and not path.stat().st_mode & 0o200:
            data = path.read_bytes()
            path.unlink()
            path.write_bytes(data)


def copy_workspace(ws, root):
    """A copy with its git history and DVC cache, for a test to change."""
    shutil.copytree(ws.root, root, symlinks=True)
    make_editable(Workspace(root))
    return Workspace(root)


def copy_repository(root):
    """The working tree's pipeline as a new git repository, with no lock and no reports."""
    junk = shutil.ignore_patterns("__pycache__", "*.so")
    shutil.copytree(REPOSITORY / "pipeline", root / "pipeline", ignore=junk)
    for name in (
        *("dvc.yaml", "params.yaml", "books.jsonl", "guesses.yaml"),
        *(".dvc/config", ".dvc/.gitignore"),
        *(".dvcignore", ".gitignore", ".gitattributes"),
    ):
        (root / name).parent.mkdir(exist_ok=True)
        shutil.copy(REPOSITORY / name, root / name)
    git(root, "init")
    commit(root)
    return Workspace(root)
