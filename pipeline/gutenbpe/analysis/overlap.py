"""How much of a held-out text also occurs in the training text."""

from collections.abc import Mapping
from pathlib import Path

from gutenbpe.bpe.core import native
from gutenbpe.corpus import shared_runs
from gutenbpe.corpus.spans import as_spans, sizes
from gutenbpe.corpus.splits.index import SEPARATOR
from gutenbpe.parallel.reading import FileSpan

HIGH_OVERLAP = 0.05
_NO_LETTER = b" "


def overlap_shares(train: Path, held_out: Mapping[str, bytes]) -> dict[str, float]:
    """For each held-out text, the share of its letters that lie in a run found in `train`.

    No run crosses from one held-out document into the next. Memory follows `held_out` alone.
    """
    texts = {
        name: _NO_LETTER.join(map(native.keep_letters, text.split(SEPARATOR)))
        for name, text in held_out.items()
    }
    bloom = shared_runs.empty_filter(sum(map(len, texts.values())))
    for letters in texts.values():
        native.add_runs(letters, bloom)
    file = FileSpan.of(train)
    blocks = shared_runs.blocks_of(file, as_spans([0, len(file)]))
    found = shared_runs.RunSet(shared_runs.hashes_passing(blocks, bloom, shared_runs.EVERY_EIGHTH))
    return {
        name: int(sizes(found.covered(letters)).sum())
        / max(len(letters) - letters.count(_NO_LETTER), 1)
        for name, letters in texts.items()
    }
