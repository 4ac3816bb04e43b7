import pytest

from support.mixed import mixed_workspace
from support.workspaces import commit, copy_workspace, dvc, environment, gutenbpe, set_params


@pytest.fixture(autouse=True)
def _mirror_with_no_books(monkeypatch):
    monkeypatch.setenv("GUTENBERG_MIRROR", environment()["GUTENBERG_MIRROR"])


@pytest.fixture(scope="session")
def unbuilt(tmp_path_factory):
    """Only to be copied."""
    ws = mixed_workspace(tmp_path_factory.mktemp("unbuilt") / "workspace")
    set_params(ws, {"encode.shards": "llmc"})
    gutenbpe(ws, "init", "--upgrade")  # This lists the baseline in dvc.yaml before the first run.
    return ws


@pytest.fixture(scope="session")
def built(unbuilt, tmp_path_factory):
    """After an untroubled `dvc repro`, and committed. Only to be read or copied."""
    ws = copy_workspace(unbuilt, tmp_path_factory.mktemp("built") / "workspace")
    dvc(ws, "repro")
    commit(ws)
    return ws


@pytest.fixture
def ws(built, tmp_path):
    return copy_workspace(built, tmp_path / "workspace")
