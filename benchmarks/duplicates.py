"""Times `curate.duplicates: drop` and the report's overlap search, on editions of real books.

Each is given as a ratio to dealing the same documents out with nothing dropped.
"""

import argparse
import json
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.editions import write_mirror
from benchmarks.metered import peak_bytes
from gutenbpe.analysis.checks import overlap_shares
from gutenbpe.corpus.assignment import Assigned
from gutenbpe.corpus.document import Document
from gutenbpe.corpus.duplicates.drop import Rules, drop_duplicates
from gutenbpe.corpus.splits import write_split

SECTION_BYTES = 20_000
SAMPLE_BYTES = 2_000_000
SPLITS = ["train"] * 8 + ["val", "test"]


def documents(mirror: Path, as_records: bool) -> Iterator[Document]:
    """Each book in sections, or each of its paragraphs as a record."""
    for file in sorted(mirror.rglob("*.txt")):
        text, ebook = file.read_bytes().replace(b"\r", b""), file.parent.name
        if as_records:
            for row, paragraph in enumerate(text.split(b"\n\n"), 1):
                yield Document(ebook, [paragraph], row=row)
            continue
        start = 0
        while start < len(text):
            end = text.find(b"\n", start + SECTION_BYTES) + 1 or len(text)
            yield Document(ebook, [text[start:end]], name=str(start))
            start = end


def seconds_to_write(dealt: Assigned, folder: Path) -> float:
    started = time.perf_counter()
    with (
        write_split(folder / "train.txt", folder / "train.index.jsonl", edited=True) as train,
        write_split(folder / "val.txt", folder / "val.index.jsonl", edited=True) as val,
        write_split(folder / "test.txt", folder / "test.index.jsonl", edited=True) as test,
    ):
        writers = {"train": train, "val": val, "test": test}
        for split, document in dealt:
            writers[split].add(document)
    return time.perf_counter() - started


def print_overlap(folder: Path) -> None:
    with open(folder / "val.txt", "rb") as val, open(folder / "test.txt", "rb") as test:
        held_out = {"val": val.read(SAMPLE_BYTES), "test": test.read(SAMPLE_BYTES)}
    started = time.perf_counter()
    shares = overlap_shares(folder / "train.txt", held_out)
    speed = (folder / "train.txt").stat().st_size / 1e6 / (time.perf_counter() - started)
    print(f"  overlap: val {shares['val']:.2%}, test {shares['test']:.2%}, at {speed:.0f} MB/s")


def measure(mirror: Path, as_records: bool, near: bool, folder: Path) -> None:
    def dealt() -> Assigned:
        for number, document in enumerate(documents(mirror, as_records)):
            yield SPLITS[number % len(SPLITS)], document

    keeping = seconds_to_write(dealt(), folder)
    print(f"keep: {keeping:.1f} s")
    print_overlap(folder)
    record = folder / "duplicates.jsonl"
    left = drop_duplicates(dealt(), Rules(near=near), folder, record, folder / "dropped")
    dropping = seconds_to_write(left, folder)
    with open(record, "rb") as lines:
        totals = json.loads(lines.readline())
    print(f"drop: {dropping:.1f} s, {dropping / keeping:.1f} times as long")
    print_overlap(folder)
    print(f"  {totals}\n  peak memory: {peak_bytes() / 1e6:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=500)
    parser.add_argument("--records", action="store_true", help="a record for each paragraph")
    parser.add_argument("--near", action="store_true", help="as under `duplicates: near`")
    parser.add_argument("--books", type=Path, help="a folder that keeps the books between runs")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="gutenbpe-bench-") as scratch:
        mirror = args.books or Path(scratch, "mirror")
        if not mirror.exists():
            write_mirror([Path(os.environ["GUTENBERG_MIRROR"])], mirror, args.megabytes * 10**6)
            if args.books:  # making them takes more memory than what is measured
                print(f"wrote {mirror}; run this again to measure")
                return
        measure(mirror, args.records, args.near, Path(scratch))


if __name__ == "__main__":
    main()
