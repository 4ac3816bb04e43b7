"""Extending against bpe-continue, and pruning against truncation. docs/base.md has the method."""

import argparse
import os
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import bpe_continue

from benchmarks import published, texts
from gutenbpe import Tokenizer
from gutenbpe.gutenberg.strip import strip_book

FRENCH = (14155, 15288)
HELD_OUT = 4650
FAMILIES = ("gpt2", "smollm2", "qwen", "llama3")
PEER = "bpe-continue"


def body(mirror: Path, ebook: int) -> str:
    return strip_book((mirror / f"cache/epub/{ebook}/pg{ebook}.txt").read_bytes()).body


def compare_extending(
    file: Path, documents: list[str], held_out: str, more: int, rounds: int
) -> None:
    """Each reads the tokenizer.json and trains. Saving is not timed."""
    base = Tokenizer.load(file)
    size = base.vocab_size + more
    runs: dict[str, Callable[[], Any]] = {
        "gutenbpe": lambda: Tokenizer.train(documents, size, base=file),
        PEER: lambda: bpe_continue.continue_training(
            str(file), texts=documents, vocab_size=size, show_progress=False
        ),
    }
    seconds: dict[str, list[float]] = {name: [] for name in runs}
    results = {}
    for _ in range(rounds):
        for name, run in runs.items():
            started = time.perf_counter()
            results[name] = run()
            seconds[name].append(time.perf_counter() - started)
    with TemporaryDirectory() as folder:
        results[PEER].save(path := f"{folder}/extended.json")
        theirs = Tokenizer.load(path)
    ours = results["gutenbpe"]
    old = set(base.vocab.values())
    new_ours, new_theirs = (set(tok.vocab.values()) - old for tok in (ours, theirs))
    ratio = statistics.median(b / a for a, b in zip(*seconds.values(), strict=True))
    times = ", ".join(f"{name} {statistics.median(each):.2f} s" for name, each in seconds.items())
    print(f"  {times}, ratio {ratio:.1f}")
    print(f"  {len(new_ours & new_theirs):,} of our {len(new_ours):,} new tokens are also theirs")
    counts = (tok.count(held_out) for tok in (base, ours, theirs))
    print("  held-out tokens: base {:,}, gutenbpe {:,}, theirs {:,}".format(*counts), flush=True)


def compare_pruning(mirror: Path, documents: list[str], held_out: str) -> None:
    """The base is trained on all of the mirror but the held-out book."""
    files = (file for file in sorted(mirror.rglob("*.txt")) if file.parent.name != str(HELD_OUT))
    base = Tokenizer.train((file.read_text(encoding="utf-8-sig") for file in files), 32_000)
    started = time.perf_counter()
    pruned = base.prune(documents, 8_000)
    print(f"\nFrom 32,000 ids to 8,000; pruning took {time.perf_counter() - started:.2f} s")
    truncated = base.truncate(8_000)
    for name, text in (("the books pruned on", "".join(documents)), ("held out", held_out)):
        before, short, kept = (tok.count(text) for tok in (base, truncated, pruned))
        print(
            f"  {name}: base {before:,} tokens, truncated {short:,}, pruned {kept:,}, "
            f"{1 - kept / short:.1%} fewer"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--families", nargs="*", choices=FAMILIES, default=FAMILIES)
    parser.add_argument("--more", type=int, default=4000, help="how many ids to add")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--no-corpus", action="store_true", help="leave out the slowest table")
    args = parser.parse_args()
    os.environ["GUTENBPE_THREADS"] = os.environ["RAYON_NUM_THREADS"] = "2"
    mirror = Path(os.environ["GUTENBERG_MIRROR"])
    french, held_out = [body(mirror, ebook) for ebook in FRENCH], body(mirror, HELD_OUT)

    def file_of(family: str) -> Path:
        ranks = mirror.parent / "tokenizers/o200k_base.tiktoken"
        return published.tokenizer_json(family, ranks, Path("build/bench", family))

    compare_pruning(mirror, french, held_out)
    for family in args.families:
        print(f"\n{family} and {args.more:,} more ids, on French books")
        compare_extending(file_of(family), french, held_out, args.more, args.rounds)
    if not args.no_corpus:
        print(f"\ngpt2 and {args.more:,} more ids, on the benchmark corpus, which has that book")
        corpus = texts.books(mirror).decode().split(texts.SEPARATOR.decode())
        compare_extending(file_of("gpt2"), corpus, held_out, args.more, args.rounds)


if __name__ == "__main__":
    main()
