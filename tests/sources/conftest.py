import os

import pytest

from gutenbpe.cli.main import main
from gutenbpe.gutenberg import mirrors, web
from support.server import Mirror, closed_port
from support.shelf import empty_workspace


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch):
    """Both GUTENBERG_MIRROR and the defaults become a closed port, and retries are quick."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(web, "FIRST_BACKOFF_SECONDS", 0.001)
    with closed_port() as url:
        monkeypatch.setattr(mirrors, "DEFAULT_MIRRORS", {url: mirrors.ON_A_SERVER})
        monkeypatch.setenv("GUTENBERG_MIRROR", url)
        yield


@pytest.fixture
def server(only_loopback, monkeypatch):
    with Mirror() as mirror:
        monkeypatch.setenv("GUTENBERG_MIRROR", mirror.url)
        yield mirror


@pytest.fixture
def ws(tmp_path, monkeypatch):
    workspace = empty_workspace(tmp_path / "ws")
    monkeypatch.chdir(workspace.root)
    return workspace


@pytest.fixture
def add(ws, capsys):
    """Run `gutenbpe add` in the workspace, check its status, and give what it printed."""

    def run(*args, status=0):
        found = main(["add", *map(str, args)])
        printed = capsys.readouterr()
        assert found == status, printed
        return printed

    return run
