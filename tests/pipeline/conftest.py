import json
import shutil
from typing import NamedTuple

import pytest

from gutenbpe.cli.main import main
from gutenbpe.stages import init
from gutenbpe.workspace.paths import Workspace
from support.workspaces import holmes_workspace


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Run a command line in this process, in a workspace or folder, with no mirror to reach."""
    monkeypatch.setenv("GUTENBERG_MIRROR", str(tmp_path / "no-mirror"))

    def run(where, *args):
        monkeypatch.chdir(where.root if isinstance(where, Workspace) else where)
        capsys.readouterr()
        return Outcome(main([str(arg) for arg in args]), *capsys.readouterr())

    return run


@pytest.fixture
def sample(tmp_path):
    """A workspace for the sample book, with nothing built."""
    ws = Workspace(tmp_path / "sample")
    init.init(ws, sample=True)
    return ws


@pytest.fixture(scope="session")
def holmes_download(mirror):
    return mirror / "cache/epub/1661/pg1661.txt"


@pytest.fixture
def holmes(tmp_path, holmes_download):
    """The repository's params, with the download in place."""
    ws = holmes_workspace(tmp_path / "holmes")
    ws.raw_dir.mkdir(parents=True)
    shutil.copyfile(holmes_download, ws.raw(1661))
    return ws
