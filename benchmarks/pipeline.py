"""A whole `dvc repro` from an empty cache, against a `dvc status` with nothing to do."""

import os
import shutil
import statistics
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click

from benchmarks.workspaces import Bench, Run, check, new_bench, print_steps

REPOSITORY = Path(__file__).resolve().parents[1]
PIPELINE_FILES = (
    *("dvc.yaml", "params.yaml", "books.jsonl", ".dvc/config", ".dvc/.gitignore"),
    *(".dvcignore", ".gitignore", ".gitattributes"),
)
HOLMES_RATIO = 12
BOOKS_RATIO = 40
BOOKS_PEAK_MB = 1000
STATUS_RUNS = 3


def copy_repository(bench: Bench) -> None:
    junk = shutil.ignore_patterns("__pycache__")
    shutil.copytree(REPOSITORY / "pipeline", bench.root / "pipeline", ignore=junk)
    (bench.root / ".dvc").mkdir()
    for name in PIPELINE_FILES:
        shutil.copy(REPOSITORY / name, bench.root / name)
    bench.run("git", "init")


def pin_books(ebooks: list[int], vocab_size: int, bench: Bench) -> None:
    bench.init({"train.vocab_size": vocab_size})
    bench.run("gutenbpe", "add", *map(str, ebooks))
    shutil.rmtree(bench.root / ".gutenbpe")  # so that the download stage has its work to do


def books_in(mirror: Path) -> list[int]:
    folders = {file.parent.name for file in mirror.rglob("*.txt")}
    return sorted(int(name) for name in folders if name.isdecimal())


def measure(mirror: Path, set_up: Callable[[Bench], None]) -> tuple[Run, float]:
    """A `dvc repro`, and the seconds of a `dvc status` after it."""
    with new_bench(str(mirror)) as bench:
        set_up(bench)
        repro = bench.run("dvc", "repro")
        bench.run("dvc", "status", "--quiet")  # fails unless everything is up to date
        idle = [bench.run("dvc", "status").seconds for _ in range(STATUS_RUNS)]
    return repro, statistics.median(idle)


def compare(mirror: Path, set_up: Callable[[Bench], None], runs: int) -> tuple[Run, float]:
    """Print the run with the median ratio, and give both."""
    results = [measure(mirror, set_up) for _ in range(runs)]
    repro, idle = sorted(results, key=lambda pair: pair[0].seconds / pair[1])[runs // 2]
    print_steps(repro)
    print(f"  {'idle status':<14}{idle:>10.2f}")
    return repro, repro.seconds / idle


@click.command(help=__doc__)
@click.option("--only", type=click.Choice(["holmes", "books"]))
@click.option("--books", type=click.IntRange(1), help="The mirror's first so many, not all.")
@click.option("--vocab-size", default=32_000, show_default=True, help="For the mirror's books.")
@click.option("--runs", type=click.IntRange(1), default=3, show_default=True)
def main(only: str | None, books: int | None, vocab_size: int, runs: int) -> None:
    if not os.path.isdir(folder := os.environ.get("GUTENBERG_MIRROR", "")):
        raise click.UsageError("set GUTENBERG_MIRROR to a mirror folder")
    mirror = Path(folder).resolve()
    met = []
    if only != "books":
        print("This repository's pipeline")
        _, ratio = compare(mirror, copy_repository, runs)
        met.append(check("repro / status", ratio, HOLMES_RATIO))
    if only != "holmes":
        ebooks = books_in(mirror)[:books]
        print(f"{len(ebooks)} books at {vocab_size:,} ids")
        repro, ratio = compare(mirror, partial(pin_books, ebooks, vocab_size), runs)
        met.append(check("repro / status", ratio, BOOKS_RATIO))
        met.append(check("highest stage, MB", repro.stage_peak_mb, BOOKS_PEAK_MB))
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
