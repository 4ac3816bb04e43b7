"""Throwaway workspaces in which the real `dvc` and `gutenbpe` are timed."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from benchmarks import metered

DVC_ITSELF = "dvc itself"


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_mb: float


@dataclass(frozen=True)
class Run:
    """One command line: its wall time, and the cost of each process in it."""

    seconds: float
    steps: dict[str, Cost]

    @property
    def stage_peak_mb(self) -> float:
        return max(cost.peak_mb for name, cost in self.steps.items() if name != DVC_ITSELF)

    @property
    def cpu_seconds(self) -> float:
        return sum(cost.cpu_seconds for cost in self.steps.values())

    def __add__(self, later: "Run") -> "Run":
        return Run(self.seconds + later.seconds, self.steps | later.steps)


class Bench:
    """An empty folder, `root`, with empty caches and metered commands."""

    def __init__(self, scratch: Path, mirror: str, python: str = sys.executable) -> None:
        self.root = scratch / "workspace"
        self._log = scratch / "costs.jsonl"
        self.root.mkdir()
        commands = scratch / "bin"
        commands.mkdir()
        for name in metered.ENTRY_POINTS:
            words = shlex.join([python, "-P", metered.__file__, str(self._log), name])
            (commands / name).write_text(f'#!/bin/sh\nexec {words} "$@"\n')
            (commands / name).chmod(0o755)
        self._env = os.environ | {
            "PATH": f"{commands}{os.pathsep}{os.environ['PATH']}",
            "GUTENBERG_MIRROR": mirror,
            "DVC_NO_ANALYTICS": "1",
            "DVC_SITE_CACHE_DIR": str(scratch / "dvc-site"),
            "no_proxy": "127.0.0.1",
            "GUTENBPE_ENGINE": "local",
            "PYTHONDONTWRITEBYTECODE": "",  # an editable install is then compiled once, like any
        }

    def run(self, *words: str, **variables: str) -> Run:
        self._log.write_text("")
        env, started = self._env | variables, time.perf_counter()
        done = subprocess.run(words, cwd=self.root, env=env, capture_output=True, text=True)
        seconds = time.perf_counter() - started
        if done.returncode:
            sys.exit(f"`{shlex.join(words[:4])}` failed:\n{done.stdout[-2000:]}{done.stderr}")
        steps: dict[str, Cost] = {}
        for command, own_seconds, cpu, peak in map(json.loads, self._log.read_text().splitlines()):
            name = " ".join(command[2:]) if command[1] == "stage" else command[1]
            if command[0] == "dvc":  # which ends last, and has waited for all the stages
                name, own_seconds = DVC_ITSELF, seconds - sum(c.seconds for c in steps.values())
            steps[name] = Cost(own_seconds, cpu, peak / 1e6)
        return Run(seconds, steps)

    def init(self, changes: Mapping[str, Any]) -> None:
        """Make a workspace with these params changed, as in `{"train.vocab_size": 32000}`."""
        self.run("gutenbpe", "init", ".")
        self.set_params(changes)

    def set_params(self, changes: Mapping[str, Any]) -> None:
        yaml = YAML()
        params = yaml.load(self.root / "params.yaml")
        for key, value in changes.items():
            section, _, name = key.rpartition(".")
            (params.setdefault(section, {}) if section else params)[name] = value
        yaml.dump(params, self.root / "params.yaml")

    def disk_bytes(self) -> int:
        """Add up data/, DVC's cache and .gutenbpe/ as `du` does, with a hard-linked file once."""
        folders = (self.root / name for name in ("data", ".dvc/cache", ".gutenbpe"))
        found = (path.lstat() for folder in folders for path in folder.rglob("*"))
        return sum({status.st_ino: status.st_blocks * 512 for status in found}.values())


@contextmanager
def new_bench(mirror: str, python: str = sys.executable) -> Iterator[Bench]:
    with tempfile.TemporaryDirectory(prefix="gutenbpe-bench-") as scratch:
        yield Bench(Path(scratch), mirror, python)


def print_steps(runs: Mapping[str, Run]) -> None:
    """Print a row for each step, with three columns for each run."""
    print(f"  {'':<12}" + "".join(f"{title:>22}" for title in runs))
    print(f"  {'':<12}" + f"{'seconds':>9}{'CPU':>7}{'MB':>6}" * len(runs))
    fullest_first = sorted(runs.values(), key=lambda run: -len(run.steps))
    for name in dict.fromkeys(name for run in fullest_first for name in run.steps):
        costs = (run.steps.get(name) for run in runs.values())
        cells = (c and f"{c.seconds:.2f}{c.cpu_seconds:>7.2f}{c.peak_mb:>6.0f}" for c in costs)
        print(f"  {name:<12}" + "".join(f"{cell or '':>22}" for cell in cells))
    totals = (f"{run.seconds:>9.2f}{run.cpu_seconds:>7.2f}{'':>6}" for run in runs.values())
    print(f"  {'total':<12}" + "".join(totals), flush=True)


def check(what: str, found: float, *, least: float = 0, most: float = float("inf")) -> bool:
    met = least <= found <= most
    target = f"at least {least:g}" if least else f"at most {most:g}"
    print(f"  {what}: {found:.2f} (target: {target}) {'met' if met else 'MISSED'}", flush=True)
    return met
