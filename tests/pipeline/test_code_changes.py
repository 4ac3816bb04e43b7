"""Edited code reruns the stages, and only the code that DVC hashed may run."""

import shutil
import sys

import pytest

from gutenbpe.bpe.core import native
from support.workspaces import copy_repository, copy_workspace, dvc, environment, stages_run

pytestmark = pytest.mark.slow

# An editable install's import hook would win over any path, so it is taken out.
LAUNCHER = f"""#!/bin/sh
exec "{sys.executable}" -c '
import sys
sys.meta_path[:] = [hook for hook in sys.meta_path if "gutenbpe" not in hook.__module__]
sys.path.insert(0, "pipeline")
from gutenbpe.cli.main import main
sys.exit(main())
' "$@"
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory, mirror):
    ws = copy_repository(tmp_path_factory.mktemp("repository"))
    dvc(ws, "repro", "train", GUTENBERG_MIRROR=mirror)
    return ws


@pytest.fixture
def ws(built, tmp_path):
    return copy_workspace(built, tmp_path / "copy")


@pytest.fixture
def own_code(ws, tmp_path):
    """The environment in which `gutenbpe` runs the copy's sources, as after `make setup` there."""
    shutil.copy(native.__file__, ws.source_root / "gutenbpe")
    launcher = tmp_path / "bin/gutenbpe"
    launcher.parent.mkdir()
    launcher.write_text(LAUNCHER)
    launcher.chmod(0o755)
    return {"PATH": f"{launcher.parent}:{environment()['PATH']}"}


def edit(ws, name):
    with open(ws.source_root / name, "a") as file:
        file.write("# edited\n" if name.endswith(".py") else "// edited\n")


def test_edited_python_reruns_the_stages(ws, own_code):
    edit(ws, "gutenbpe/bpe/train/training.py")
    ran = stages_run(dvc(ws, "repro", "train", **own_code))
    assert ran == ["download", "strip", "split", "train"]


def test_edited_cpp_stops_the_run_until_the_core_is_built_again(ws, own_code):
    edit(ws, "native/encode/merge.cpp")
    repro = dvc(ws, "repro", "train", check=False, **own_code)
    assert stages_run(repro) == ["download"]
    assert repro.returncode and "built from other sources" in repro.stderr


@pytest.mark.parametrize("name", ["gutenbpe/bpe/train/training.py", "native/encode/merge.cpp"])
def test_code_other_than_what_dvc_hashed_is_refused(ws, name):
    lock = (ws.root / "dvc.lock").read_bytes()
    edit(ws, name)
    repro = dvc(ws, "repro", "train", check=False)
    assert repro.returncode and "other code is imported" in repro.stderr
    assert (ws.root / "dvc.lock").read_bytes() == lock


def test_so_is_an_experiment_whose_code_is_not_the_installed_code(ws):
    edit(ws, "gutenbpe/bpe/train/training.py")
    experiment = dvc(ws, "exp", "run", "--temp", "train", check=False)
    assert experiment.returncode and "other code is imported" in experiment.stderr
