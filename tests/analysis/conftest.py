import pytest

from support.workspaces import build, holmes_workspace


@pytest.fixture(scope="session")
def holmes(tmp_path_factory, mirror):
    """The default pipeline's outputs. Copy it before changing it."""
    ws = holmes_workspace(tmp_path_factory.mktemp("analysis") / "holmes")
    build(ws, mirror=mirror)
    return ws
