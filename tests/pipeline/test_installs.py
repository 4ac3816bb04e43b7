"""A workspace works however gutenbpe was installed. Each way builds the core afresh."""

import os
import re
import shutil
import sys
import sysconfig
import venv
from functools import cache
from importlib import metadata

import pytest
from packaging.requirements import Requirement

from gutenbpe import Tokenizer
from gutenbpe.stages import init
from gutenbpe.workspace.paths import Workspace
from support.docs import code_blocks
from support.workspaces import REPOSITORY, commit, copy_repository, dvc, environment, git, run

pytestmark = pytest.mark.slow

OFFLINE = ("--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir")
# Packaging is what is under test, and the core builds much sooner unoptimised and in one piece.
QUICK_BUILD = {
    "SKBUILD_CMAKE_BUILD_TYPE": "None",
    "SKBUILD_CMAKE_DEFINE": "CMAKE_UNITY_BUILD=ON;CMAKE_UNITY_BUILD_BATCH_SIZE=0",
}


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    ws = copy_repository(tmp_path_factory.mktemp("checkout"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(REPOSITORY / name, ws.root)
    commit(ws)
    return ws.root


@cache
def wheel(checkout):
    (out := checkout.with_name("wheel")).mkdir()
    run(out, sys.executable, "-m", "pip", "wheel", *OFFLINE, checkout, **QUICK_BUILD)
    return next(out.glob("*.whl"))


def sdist(checkout):
    (out := checkout.with_name("sdist")).mkdir()
    script = "import sys, scikit_build_core.build as backend; backend.build_sdist(sys.argv[1])"
    run(checkout, sys.executable, "-c", script, out)
    return next(out.glob("*.tar.gz"))


def git_url(checkout):
    return f"git+{checkout.as_uri()}"


def light_venv(folder):
    """It borrows this interpreter's packages, but not its .pth files, which lead to gutenbpe."""
    venv.create(folder, symlinks=True)
    own = sysconfig.get_path("purelib", "venv", {"base": str(folder)})
    with open(f"{own}/borrowed.pth", "w") as file:
        print(sysconfig.get_path("purelib"), file=file)
    return {"PATH": f"{folder / 'bin'}{os.pathsep}{environment()['PATH']}", "PYTHONPATH": ""}


@pytest.mark.parametrize("package", [wheel, sdist, git_url])
def test_a_workspace_runs(checkout, tmp_path, package):
    env = light_venv(tmp_path / "venv")
    install = ("python", "-m", "pip", "install", "--ignore-installed", *OFFLINE)
    run(tmp_path, *install, package(checkout), **env, **QUICK_BUILD)
    where = run(tmp_path, "python", "-c", "import gutenbpe; print(gutenbpe.__file__)", **env)
    assert where.stdout.startswith(str(tmp_path / "venv"))

    ws, from_sources = Workspace(tmp_path / "work"), Workspace(tmp_path / "reference")
    run(tmp_path, "gutenbpe", "init", ws.root, "--sample", **env)
    init.init(from_sources)
    # The code has the same hash, so no file that a stage reads was left out of this build.
    assert ws.code_stamp.read_bytes() == from_sources.code_stamp.read_bytes()
    # An sdist has no git history, and so can name no commit.
    script = "from gutenbpe.workspace import code; print(code.installed_commit())"
    head = "None\n" if package is sdist else git(checkout, "rev-parse", "HEAD").stdout
    assert run(tmp_path, "python", "-c", script, **env).stdout == head
    if package is wheel:
        dvc(ws, "repro", **env)
        run(ws, "gutenbpe", "audit", **env)
    else:
        dvc(ws, "repro", "train", **env)
    assert Tokenizer.load(ws.tokenizer).vocab_size == 512


def with_their_dependencies(names):
    for name in names:
        yield (package := metadata.distribution(name))
        needs = map(Requirement, package.requires or ())
        wanted = (need for need in needs if not need.marker or need.marker.evaluate({"extra": ""}))
        yield from with_their_dependencies(need.name for need in wanted)


ONLY_THE_TOKENIZER = r"""
import importlib.util, pathlib, pty, sys
from gutenbpe import Tokenizer

assert not any(map(importlib.util.find_spec, ["dvc", "torch", "pandas", "pydantic", "yaml"]))
terminal, sys.stderr = sys.stderr, open(pty.openpty()[1], "w")  # for the progress bars
try:
    text = "the cat sat on the mat, and the caf\u00e9 shut. " * 200
    pathlib.Path("text.txt").write_text(text, "utf-8")
    tok = Tokenizer.train_files(["text.txt"], 270, normalizer="nfc")
    for format in ("gutenbpe", "huggingface"):
        tok.save(format, format=format)
        assert tok.decode(Tokenizer.load(format).encode(text)) == text
    custom = Tokenizer.train([text] * 1000, 270, pattern=r"\w+|\W")
    assert custom.decode(custom.encode(text)) == text
finally:
    sys.stderr = terminal
"""


def test_the_documented_light_install_runs_the_tokenizer(checkout, tmp_path):
    """The environment has the packages that the page names, linked from this one, and no others."""
    lines = "".join(block for _, block in code_blocks("install.md", "sh")).splitlines()
    (command,) = (line for line in lines if line.startswith("pip install numpy"))
    packages = list(with_their_dependencies(command.split()[2:]))
    assert len(packages) < 8
    venv.create(folder := tmp_path / "venv", symlinks=True)
    own = sysconfig.get_path("purelib", "venv", {"base": str(folder)})
    for package in packages:
        for top in {file.parts[0] for file in package.files} - {".."}:
            os.symlink(package.locate_file(top), f"{own}/{top}")
    python, env = folder / "bin/python", {"PYTHONPATH": "", "GUTENBPE_THREADS": 2}
    run(
        tmp_path,
        sys.executable,
        "-m",
        "pip",
        "--python",
        python,
        "install",
        *OFFLINE,
        wheel(checkout),
    )

    run(tmp_path, python, "-c", ONLY_THE_TOKENIZER, **env)
    script = folder / "bin/gutenbpe"
    ids = run(tmp_path, script, "encode", "--tokenizer", "huggingface", "the cat", **env).stdout
    assert re.findall(r"\d+", ids) == [
        *map(str, Tokenizer.load(tmp_path / "gutenbpe").encode("the cat"))
    ]
    assert "convert" in run(tmp_path, script, "--help", **env).stdout
    refused = run(tmp_path, script, "init", "work", check=False, **env)
    assert refused.returncode == 1 and refused.stderr.startswith("error: this needs the package")
