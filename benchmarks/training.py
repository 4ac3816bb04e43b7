"""Training's time and memory, on books and on text without spaces."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from benchmarks import chinese, texts
from benchmarks.release import REPOSITORY

_ONE_RUN = """
import json, sys, time
from benchmarks.metered import peak_bytes
from gutenbpe import Tokenizer

Tokenizer.train("so that no import is timed", 258)
started = time.perf_counter()
Tokenizer.train_files([sys.argv[1]], int(sys.argv[2]), threads=2)
print(json.dumps([time.perf_counter() - started, peak_bytes()]))
"""


def measure(title: str, corpus: Path, vocab_size: int, rounds: int) -> None:
    """Print the medians of some runs, each in a fresh process."""
    words = [sys.executable, "-c", _ONE_RUN, str(corpus), str(vocab_size)]
    runs = [json.loads(subprocess.check_output(words, cwd=REPOSITORY)) for _ in range(rounds)]
    seconds, peak = map(median, zip(*runs, strict=True))
    size = corpus.stat().st_size
    print(f"{title}, {size / 1e6:.1f} MB, {vocab_size:,} ids")
    print(f"  {seconds:.2f} s, and a peak of {peak / 1e6:.0f} MB: {peak / size:.1f} times the text")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--vocab-size", type=int, default=32_000)
    parser.add_argument("--megabytes", type=int, default=20, help="of Chinese")
    parser.add_argument(
        "--chinese",
        type=Path,
        help="a folder of books; default: gutenberg-harder beside the mirror",
    )
    args = parser.parse_args()
    mirror = os.environ.get("GUTENBERG_MIRROR", "")
    if not os.path.isdir(mirror):
        sys.exit("set GUTENBERG_MIRROR to a folder of books")
    folder = args.chinese or Path(mirror).parent / "gutenberg-harder"
    sayings = (texts.FORTUNES / name for name in ("chinese", "song100", "tang300"))
    real = chinese.real_lines([*folder.rglob("*.txt"), *filter(Path.is_file, sayings)])

    with tempfile.TemporaryDirectory() as scratch:
        corpus = Path(scratch, "corpus.txt")
        corpus.write_bytes(texts.books(Path(mirror)))
        measure("Books", corpus, args.vocab_size, 3 * args.rounds)
        if not real:
            print("\nChinese: skipped; install Debian's fortunes-zh, or give --chinese")
            return
        corpus.write_bytes(chinese.recombined(real, args.megabytes * 10**6))
        title = f"Chinese, recombined from {len(real.encode()) / 1e6:.1f} MB"
        measure(title, corpus, args.vocab_size, args.rounds)


if __name__ == "__main__":
    main()
