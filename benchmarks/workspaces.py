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
    peak_mb: float


@dataclass(frozen=True)
class Run:
    """One command line: its wall time, and the cost of each process in it."""

    seconds: float
    steps: dict[str, Cost]

    @property
    def stage_peak_mb(self) -> float:
        return max(cost.peak_mb for name, cost in self.steps.items() if name != DVC_ITSELF)


class Bench:
    """An empty folder, `root`, with empty caches and metered commands."""

    def __init__(self, scratch: Path, mirror: str) -> None:
        self.root = scratch / "workspace"
        self._log = scratch / "costs.jsonl"
        self.root.mkdir()
        commands = scratch / "bin"
        commands.mkdir()
        for name in metered.ENTRY_POINTS:
            words = shlex.join([sys.executable, "-P", metered.__file__, str(self._log), name])
            (commands / name).write_text(f'#!/bin/sh\nexec {words} "$@"\n')
            (commands / name).chmod(0o755)
        self._env = os.environ | {
            "PATH": f"{commands}{os.pathsep}{os.environ['PATH']}",
            "GUTENBERG_MIRROR": mirror,
            "DVC_NO_ANALYTICS": "1",
            "DVC_SITE_CACHE_DIR": str(scratch / "dvc-site"),
            "no_proxy": "127.0.0.1",
        }

    def run(self, *words: str) -> Run:
        self._log.write_text("")
        started = time.perf_counter()
        done = subprocess.run(words, cwd=self.root, env=self._env, capture_output=True, text=True)
        seconds = time.perf_counter() - started
        if done.returncode:
            sys.exit(f"`{shlex.join(words[:4])}` failed:\n{done.stdout[-2000:]}{done.stderr}")
        steps: dict[str, Cost] = {}
        for command, own_seconds, peak in map(json.loads, self._log.read_text().splitlines()):
            name = " ".join(command[2:]) if command[1] == "stage" else command[1]
            if command[0] == "dvc":  # which ends last, and has waited for all the stages
                name, own_seconds = DVC_ITSELF, seconds - sum(c.seconds for c in steps.values())
            steps[name] = Cost(own_seconds, peak / 1e6)
        return Run(seconds, steps)

    def init(self, changes: Mapping[str, Any]) -> None:
        """A new workspace with these params changed, as in `{"train.vocab_size": 32000}`."""
        self.run("gutenbpe", "init", ".")
        yaml = YAML()
        params = yaml.load(self.root / "params.yaml")
        for key, value in changes.items():
            section, _, name = key.rpartition(".")
            (params[section] if section else params)[name] = value
        yaml.dump(params, self.root / "params.yaml")


@contextmanager
def new_bench(mirror: str) -> Iterator[Bench]:
    with tempfile.TemporaryDirectory(prefix="gutenbpe-bench-") as scratch:
        yield Bench(Path(scratch), mirror)


def print_steps(*runs: Run) -> None:
    """A row for each step, with a pair of columns for each run."""
    print(f"  {'':<14}" + f"{'seconds':>10}{'peak MB':>9}" * len(runs))
    for name in runs[0].steps:
        costs = (run.steps[name] for run in runs)
        print(f"  {name:<14}" + "".join(f"{c.seconds:>10.2f}{c.peak_mb:>9.0f}" for c in costs))
    print((f"  {'total':<14}" + "".join(f"{run.seconds:>10.2f}{'':>9}" for run in runs)).rstrip())


def check(what: str, found: float, most: float) -> bool:
    met = found <= most
    print(f"  {what}: {found:.1f} (target: at most {most:g}) {'met' if met else 'MISSED'}")
    return met
