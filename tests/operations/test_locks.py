"""Commands that run at once in one workspace, as real processes."""

import errno
import fcntl
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from gutenbpe.common.files import atomic_write, remove_abandoned, write_bytes
from gutenbpe.workspace.paths import Workspace, keep_only, workspace_lock
from support.shelf import empty_workspace, pinned, shelf
from support.workspaces import gutenbpe

WRITER = """
from gutenbpe.common.files import atomic_write
with atomic_write("out.txt") as file:
    file.write(b"whole")
    print(flush=True)
    input()
"""
HOLDER = """
from pathlib import Path
from gutenbpe.workspace.paths import workspace_lock
from gutenbpe.workspace.paths import Workspace
with workspace_lock(Workspace(Path())):
    print(flush=True)
    input()
"""
each_clean_up = pytest.mark.parametrize(
    "clean_up", [remove_abandoned, lambda folder: keep_only(folder, ())], ids=["stage", "output"]
)


@contextmanager
def paused(program, folder):
    """A process that has printed its first line, and waits to be sent one."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program], cwd=folder, **pipes) as process:
        assert process.stdout.readline() == b"\n"
        yield process


@each_clean_up
def test_a_live_write_is_spared_however_old(tmp_path, clean_up):
    with paused(WRITER, tmp_path) as writer:
        (partial,) = tmp_path.iterdir()
        os.utime(partial, (0, 0))
        clean_up(tmp_path)
        writer.communicate(b"\n")
    assert writer.returncode == 0 and (tmp_path / "out.txt").read_bytes() == b"whole"


@each_clean_up
def test_a_killed_write_is_removed_at_once(tmp_path, clean_up):
    with paused(WRITER, tmp_path) as writer:
        writer.kill()
    assert list(tmp_path.iterdir())
    clean_up(tmp_path)
    assert not list(tmp_path.iterdir())


def test_an_outputs_inner_folder_stays_only_while_a_write_is_live_in_it(tmp_path):
    write_bytes(tmp_path / "inner/old.txt", b"old")
    with atomic_write(tmp_path / "inner/new.txt"):
        keep_only(tmp_path, ())
    assert os.listdir(tmp_path / "inner") == ["new.txt"]
    keep_only(tmp_path, ())
    assert not list(tmp_path.iterdir())


def test_a_clean_up_between_creating_and_locking_does_no_harm(tmp_path, monkeypatch):
    def late_flock(file, operation):
        monkeypatch.undo()
        remove_abandoned(tmp_path)
        assert not list(tmp_path.iterdir())
        fcntl.flock(file, operation)

    monkeypatch.setattr(fcntl, "flock", late_flock)
    with atomic_write(tmp_path / "out.txt") as file:
        remove_abandoned(tmp_path)
        file.write(b"whole")
    assert (tmp_path / "out.txt").read_bytes() == b"whole"


@pytest.fixture
def no_locks(monkeypatch):
    def refuse(file, operation):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(fcntl, "flock", refuse)


def test_without_locks_an_edit_goes_ahead_with_a_warning(tmp_path, no_locks, capsys):
    with workspace_lock(Workspace(tmp_path)):
        assert "no locks" in capsys.readouterr().err


def test_without_locks_only_an_old_write_is_removed(tmp_path, no_locks):
    old = tmp_path / ".old.0123abcd.partial"
    write_bytes(old, b"half")
    os.utime(old, (0, 0))
    with atomic_write(tmp_path / "out.txt"):
        remove_abandoned(tmp_path)
    assert os.listdir(tmp_path) == ["out.txt"]


def test_the_workspace_lock_nests_and_is_freed_by_a_kill(tmp_path):
    ws = Workspace(tmp_path)
    with paused(HOLDER, tmp_path) as holder:
        with open(ws.private_dir / "lock") as file, pytest.raises(BlockingIOError):
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        holder.kill()
    with workspace_lock(ws), workspace_lock(ws):
        assert list(tmp_path.iterdir()) == [ws.private_dir]


@pytest.mark.slow
def test_adds_that_run_at_once_keep_every_pin(tmp_path):
    """All are held at the lock until each has read the pins and fetched its book."""
    ebooks = [11, 12, 13]
    ws = empty_workspace(tmp_path / "ws")
    for path, data in shelf(ebooks).items():
        write_bytes(ws.local_mirror / path, data)
    with ThreadPoolExecutor() as pool, workspace_lock(ws):
        adds = [pool.submit(gutenbpe, ws, "add", ebook) for ebook in ebooks]
        while len(list(ws.store_dir.glob("*unpinned*"))) < len(ebooks):
            assert not any(add.done() for add in adds)
            time.sleep(0.05)
        time.sleep(0.2)
        assert pinned(ws) == {}
    assert [add.result().returncode for add in adds] == [0, 0, 0]
    assert sorted(pinned(ws)) == ebooks
