"""`dvc repro` against the usual chain of tools, from the same chapters to token shards.

The chain is datatrove's MinHash, then tokenizers' trainer, then datatrove's shards.
"""

import json
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
import numpy as np
from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline import dedup
from datatrove.pipeline.readers import JsonlReader
from datatrove.pipeline.tokens import DocumentTokenizer
from datatrove.pipeline.writers import JsonlWriter
from datatrove.utils.word_tokenizers import WhitespaceTokenizer
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

from benchmarks.curation import bodies_in
from benchmarks.workspaces import new_bench, print_steps
from gutenbpe.common.parallel import thread_count
from gutenbpe.gutenberg.sections.find import find_sections

EOT = "<|endoftext|>"


class Words(WhitespaceTokenizer):  # type: ignore[misc]
    """Cuts at whitespace. datatrove's own word tokenizers need spaCy, and would slow it down."""

    def word_tokenize(self, text: str) -> list[str]:
        return text.split()


def write_chapters(mirror: Path, folder: Path, size: int, files: int) -> None:
    """Write `size` bytes of the mirror's chapters as JSON Lines, shared out over some files."""
    rows, total = [], 0
    for body in map(bytes.decode, bodies_in(mirror)):
        lines = body.split("\n")
        starts = [section.line - 1 for section in find_sections(body)]
        for start, end in zip(starts, [*starts[1:], len(lines)], strict=True):
            text = "\n".join(lines[start:end])
            rows.append(json.dumps({"text": text}, ensure_ascii=False) + "\n")
            total += len(text.encode())
        if total >= size:
            break
    folder.mkdir()
    for number in range(files):
        (folder / f"{number}.jsonl").write_text("".join(rows[number::files]), "utf-8")
    print(f"{len(rows):,} chapters, {total / 1e6:.1f} MB", flush=True)


def run_chain(chapters: Path, scratch: Path, vocab_size: int, cores: int) -> dict[str, float]:
    """Run the peers, each on every core, and return the seconds of each step."""
    seconds: dict[str, float] = {}
    sigs, buckets, remove, kept = (str(scratch / n) for n in ("sigs", "buckets", "remove", "kept"))

    @contextmanager
    def step(name: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        seconds[name] = time.perf_counter() - started

    def execute(*pipeline: Any, tasks: int = 1, workers: int = 1) -> None:
        logs = tempfile.mkdtemp(dir=scratch)
        LocalPipelineExecutor([*pipeline], tasks, workers, logs, start_method="fork").run()

    with step("MinHash"):
        signatures = dedup.MinhashDedupSignature(sigs, language=Words())
        execute(JsonlReader(str(chapters)), signatures, tasks=cores, workers=cores)
        execute(dedup.MinhashDedupBuckets(sigs, buckets), tasks=signatures.config.num_buckets)
        execute(dedup.MinhashDedupCluster(buckets, remove))
        filtered = dedup.MinhashDedupFilter(remove), JsonlWriter(kept, compression=None)
        execute(JsonlReader(str(chapters)), *filtered, tasks=cores, workers=cores)
    with step("trainer"):
        tokenizer = Tokenizer(models.BPE())
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        trainer = trainers.BpeTrainer(
            vocab_size=vocab_size,
            special_tokens=[EOT],
            initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
            show_progress=False,
        )
        tokenizer.train_from_iterator((each.text for each in JsonlReader(kept)()), trainer)
        tokenizer.save(saved := str(scratch / "tokenizer.json"))
    with step("shards"):
        execute(JsonlReader(kept), DocumentTokenizer(str(scratch / "shards"), saved, eos_token=EOT))
    width = 2 if tokenizer.get_vocab_size() <= 1 << 16 else 4
    tokens = sum(shard.stat().st_size for shard in scratch.glob("shards/*.ds")) // width
    print(f"  the peers: {tokens:,} tokens in shards")
    return seconds


@click.command(help=__doc__)
@click.option("--megabytes", type=click.IntRange(1), default=50, show_default=True)
@click.option("--vocab-size", default=32_000, show_default=True)
def main(megabytes: int, vocab_size: int) -> None:
    if not os.path.isdir(mirror := os.environ.get("GUTENBERG_MIRROR", "")):
        raise click.UsageError("set GUTENBERG_MIRROR to a mirror folder")
    cores = thread_count(None)
    with new_bench(mirror) as bench, tempfile.TemporaryDirectory() as scratch:
        write_chapters(Path(mirror), bench.root / "chapters", megabytes * 10**6, cores)
        bench.init(
            {
                "files": [{"path": "chapters"}],
                "curate.duplicates": "near",
                "train.vocab_size": vocab_size,
                "train.pattern": "gpt2",
                "encode.shards": "npy",
            }
        )
        ours = bench.run("dvc", "repro")
        shards = (np.load(shard, "r") for shard in bench.root.glob("data/shards/**/*.npy"))
        print(f"  gutenbpe: {sum(map(len, shards)):,} tokens in shards", flush=True)
        with open(Path(scratch, "log"), "w") as log, _stderr_to(log.fileno()):
            theirs = run_chain(bench.root / "chapters", Path(scratch), vocab_size, cores)
    print_steps({"gutenbpe": ours})
    total = sum(theirs.values())
    for name, seconds in {**theirs, "the peers": total}.items():
        print(f"  {name:<12}{seconds:>9.2f}")
    print(f"  times as fast: {total / ours.seconds:.1f}")


@contextmanager
def _stderr_to(descriptor: int) -> Iterator[None]:
    """Divert all of stderr, since datatrove sets up its own log again in each task."""
    saved = os.dup(2)
    os.dup2(descriptor, 2)
    try:
        yield
    finally:
        sys.stderr.flush()
        os.dup2(saved, 2)
        os.close(saved)


if __name__ == "__main__":
    main()
