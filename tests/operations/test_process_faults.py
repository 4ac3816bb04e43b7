"""Kills, Ctrl-C, full disks, read-only folders and moving inputs, in each stage."""

import os
import resource
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from itertools import count

import pytest
import yaml

from gutenbpe.cli.main import main
from gutenbpe.common import files
from support.faults import opener_that_disturbs, opener_that_stops_writing, signal_in_stage
from support.mixed import OUTPUT_FOLDERS, output_hashes
from support.workspaces import copy_workspace, dvc, environment, git, run, stages_run

pytestmark = pytest.mark.slow

# What each stage writes.
OUTPUTS = {
    "download": ["data/raw"],
    "strip": ["data/clean", "data/records"],
    "files": ["data/files/file0.json", "data/files/file1.json"],
    "split": ["data/curated", "data/splits"],
    "train": [
        *("data/bpe.json", "data/training.json"),
        *("data/train-options.json", "data/chunk-counts.bin"),
    ],
    "encode": ["data/tokens", "data/shards"],
    "report": ["reports/metrics.json", "reports/report.json"],
    "sweep": [
        *("data/sweep.json", "data/sweep-details.json", "data/baselines"),
        *("reports/sweep.json", "reports/plots"),
    ],
    "export": [
        *("data/export", "reports/index.html"),
        *("reports/provenance.json", "reports/provenance.intoto.json"),
    ],
}
each_stage = pytest.mark.parametrize("stage", OUTPUTS)

# Root may write anywhere, until it gives up that capability.
OBEYING_MODES = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []


def remove_outputs(ws, stage):
    for path in (ws.root / name for name in OUTPUTS[stage]):
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def read_lock(ws):
    return yaml.safe_load((ws.root / "dvc.lock").read_bytes())


def never_ran(ws, stage):
    """Make DVC forget a stage, or it would restore the outputs instead of running it."""
    remove_outputs(ws, stage)
    lock = read_lock(ws)
    del lock["stages"][stage]
    (ws.root / "dvc.lock").write_text(yaml.safe_dump(lock))
    shutil.rmtree(ws.root / ".dvc/cache/runs")


def partials(ws):
    return list(ws.root.rglob("*.partial"))


def assert_only_whole_files(ws, built):
    """Whatever has an output's name has that output's usual bytes, and some are not there."""
    assert output_hashes(ws).items() < output_hashes(built).items()


def assert_repro_recovers(ws, built):
    repro = dvc(ws, "repro")
    assert output_hashes(ws) == output_hashes(built)
    assert read_lock(ws) == read_lock(built)
    assert partials(ws) == []
    return stages_run(repro)


@pytest.fixture
def stage_fails(ws, built, monkeypatch, capsys):
    """Run a stage here under a fault, then again without. Gives the first status and stderr."""
    monkeypatch.chdir(ws.root)

    def check(stage, fault):
        remove_outputs(ws, stage)
        with fault:
            status = main(["stage", stage])
        err = capsys.readouterr().err
        assert_only_whole_files(ws, built)
        assert partials(ws) == []
        assert main(["stage", stage]) == 0
        assert output_hashes(ws) == output_hashes(built)
        return status, err

    return check


@contextmanager
def opening_with(opener):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "open", opener, raising=False)
        patch.setattr("gutenbpe.common.pools.open", opener, raising=False)
        yield


@contextmanager
def ctrl_c_mid_write():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with opening_with(opener_that_stops_writing(lambda: signal.raise_signal(signal.SIGINT))):
        yield
    signal.signal(signal.SIGINT, before)


@contextmanager
def room_for(size):
    """The kernel writes this much of each file, and then refuses."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "dont_write_bytecode", True)  # Python would keep a cut-off .pyc
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def signalled_repro(ws, tmp_path, stage, name):
    return subprocess.run(
        ["dvc", "repro"],
        cwd=ws.root,
        env=environment(**signal_in_stage(tmp_path / "site", stage, name)),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=600,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def test_the_table_of_outputs_is_complete(ws):
    for stage in OUTPUTS:
        remove_outputs(ws, stage)
    assert output_hashes(ws) == {}


def test_killing_dvc_in_every_stage_in_turn_loses_nothing(unbuilt, built, tmp_path):
    """Each run first redoes the stage that the last one died in, and then dies in the next."""
    ws = copy_workspace(unbuilt, tmp_path / "workspace")
    order = dict.fromkeys(name.partition("@")[0] for name in read_lock(built)["stages"])
    assert set(order) == set(OUTPUTS)
    for stage in order:
        earlier = set(partials(ws))
        repro = signalled_repro(ws, tmp_path, stage, "SIGKILL")
        assert repro.returncode == -signal.SIGKILL, repro.stdout + repro.stderr
        assert set(partials(ws)) - earlier, stage
        assert_only_whole_files(ws, built)
        assert "partial" not in git(ws, "status", "--porcelain", "--untracked-files").stdout
    assert assert_repro_recovers(ws, built) == ["export"]


@each_stage
def test_ctrl_c_in_a_stage(stage_fails, stage):
    status, err = stage_fails(stage, ctrl_c_mid_write())
    assert (status, err.splitlines()[-1]) == (130, "error: interrupted")


def test_ctrl_c_under_dvc(ws, built, tmp_path):
    never_ran(ws, "encode")
    repro = signalled_repro(ws, tmp_path, "encode", "SIGINT")
    assert repro.returncode > 0
    assert "error: interrupted" in repro.stderr
    assert "Traceback" not in repro.stderr
    assert_only_whole_files(ws, built)
    assert partials(ws) == []
    assert assert_repro_recovers(ws, built) == ["encode"]


@each_stage
def test_no_room_in_a_stage(stage_fails, stage):
    status, err = stage_fails(stage, room_for(100))
    assert status == 1
    assert err.splitlines()[-1].endswith(": File too large")
    assert any(f"error: {name}" in err for name in [*OUTPUTS[stage], ".gutenbpe"])


def test_a_disk_that_really_fills_under_dvc(ws, built, tmp_path):
    """reports/ is a file system with room for all but the page, mounted for this run alone."""
    private = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]
    mount = "mount -t tmpfs -o size={}k tmpfs reports"
    if not shutil.which("unshare") or run(ws, *private, mount.format(4), check=False).returncode:
        pytest.skip("needs the right to mount a tmpfs in a namespace")
    never_ran(ws, "export")
    for path in (built.provenance, built.intoto):
        shutil.copy(path, ws.reports_dir)
    shutil.copytree(ws.reports_dir, tmp_path / "before")
    pages = sum(-(-path.stat().st_size // 4096) for path in ws.reports_dir.rglob("*.*"))
    script = (
        f"{mount.format(4 * (pages + 1))}; cp -r ../before/. reports; "
        "dvc repro || cp -r reports ../after"
    )
    repro = run(ws, *private, script)
    assert "error: reports/index.html: No space left on device" in repro.stderr
    assert sorted(os.listdir(tmp_path / "after")) == sorted(os.listdir(tmp_path / "before"))
    assert assert_repro_recovers(ws, built) == ["export"]


@contextmanager
def read_only(ws):
    if OBEYING_MODES and not shutil.which("setpriv"):
        pytest.skip("as root, needs setpriv to be bound by a folder's mode")
    folders = [path for name in OUTPUT_FOLDERS for path in (ws.root / name).glob("**/")]
    for folder in folders:
        folder.chmod(0o555)
    try:
        yield
    finally:
        for folder in folders:
            with suppress(FileNotFoundError):
                folder.chmod(0o755)


@each_stage
def test_a_read_only_folder_in_a_stage(ws, built, stage):
    remove_outputs(ws, stage)
    with read_only(ws):
        done = run(ws, *OBEYING_MODES, "gutenbpe", "stage", stage, check=False)
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].endswith(": Permission denied")
    assert any(f"error: {name}" in done.stderr for name in OUTPUTS[stage])
    assert_only_whole_files(ws, built)


def test_a_read_only_folder_under_dvc(ws, built):
    never_ran(ws, "train")
    with read_only(ws):
        repro = run(ws, *OBEYING_MODES, "dvc", "repro", check=False)
    assert repro.returncode != 0
    assert "Permission denied" in repro.stderr
    assert_only_whole_files(ws, built)
    assert assert_repro_recovers(ws, built) == ["train"]


def shrink(path):
    os.truncate(path, path.stat().st_size // 2)


def overwrite(path):
    """The same size, so that only the time of the change shows it."""
    with open(path, "r+b") as file:
        file.seek(-3, os.SEEK_END)
        last = file.read(1)
        file.seek(-3, os.SEEK_END)
        file.write(bytes([last[0] ^ 1]))


@pytest.mark.parametrize("disturb", [shrink, overwrite])
@pytest.mark.parametrize(
    ("stage", "name"),
    [
        ("strip", "data/raw/0.txt"),
        ("files", "log.jsonl"),
        ("split", "data/clean/0.txt"),
        ("split", "log.jsonl"),
        ("split", "notes/tides.txt"),
        ("train", "data/splits/train.txt"),
        ("train", "data/splits/train.index.jsonl"),
        ("encode", "data/splits/val.txt"),
        ("export", "data/bpe.json"),
        ("report", "data/tokens/train.npy"),
        ("report", "data/splits/train.txt"),
        ("sweep", "rival.json"),
        ("sweep", "data/splits/val.txt"),
        ("export", "data/tokens/val.npy"),
        ("export", "log.jsonl"),
        ("export", "data/tokens/train.npy"),
    ],
)
def test_an_input_that_changes_while_it_is_read(
    ws, built, monkeypatch, capsys, stage, name, disturb
):
    """A stage may open a file several times, and it is disturbed in each of them in turn."""
    monkeypatch.chdir(ws.root)
    remove_outputs(ws, stage)
    for opening in count(1):
        shutil.copy2(built.root / name, name)
        opener = opener_that_disturbs(ws.root / name, disturb, opening)
        with opening_with(opener):
            status = main(["stage", stage])
        err = capsys.readouterr().err
        shutil.copy2(built.root / name, name)
        if len(opener.seen) < opening:
            break
        assert (status, name in err) == (1, True), f"opening {opening}: {err}"
        assert_only_whole_files(ws, built)
    assert (opening > 1, status) == (True, 0)
    assert output_hashes(ws) == output_hashes(built)
