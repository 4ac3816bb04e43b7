import json

import pytest

from gutenbpe.cli.main import main
from support.mixed import mixed_workspace
from support.workspaces import build, copy_workspace, environment, holmes_workspace, set_params


@pytest.fixture(autouse=True)
def _mirror_with_no_books(monkeypatch):
    """A test that wants the real books says so, and none reaches the default hosts."""
    monkeypatch.setenv("GUTENBERG_MIRROR", environment()["GUTENBERG_MIRROR"])


@pytest.fixture(scope="session")
def mixed(tmp_path_factory):
    """Built once, and only to be read."""
    ws = mixed_workspace(tmp_path_factory.mktemp("mixed") / "workspace")
    build(ws)
    return ws


@pytest.fixture(scope="session")
def holmes(tmp_path_factory, mirror):
    """Built once, and only to be read."""
    ws = holmes_workspace(tmp_path_factory.mktemp("holmes"))
    set_params(ws, {"sweep.vocab_sizes": []})
    build(ws, mirror=mirror)
    return ws


@pytest.fixture
def ws(mixed, tmp_path, monkeypatch):
    """A copy of `mixed` to change, which is the current folder."""
    copy = copy_workspace(mixed, tmp_path / "workspace")
    monkeypatch.chdir(copy.root)
    return copy


@pytest.fixture
def cli(capsys):
    """Run a command in this process, for its status, stdout and stderr."""

    def run(*args):
        capsys.readouterr()
        status = main([str(arg) for arg in args])
        return (status, *capsys.readouterr())

    return run


@pytest.fixture
def audit(cli):
    """Run an audit, for each link that is not plainly ok. The exit status must agree."""

    def run(*args):
        status, out, err = cli("audit", "--json", *args)
        result = json.loads(out)
        links = {link["path"]: link for link in result["links"] if link["status"] != "ok"}
        harmless = all(link["status"] in ("drifted", "unchecked") for link in links.values())
        assert (status, result["ok"]) == ((0, True) if harmless else (1, False)), err
        return links

    return run
