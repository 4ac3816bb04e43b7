"""The second phase of training, whose merges may span words. docs/superwords.md describes it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from gutenbpe.bpe import patterns
from gutenbpe.bpe.core import native
from gutenbpe.bpe.model import Model
from gutenbpe.bpe.splitter import BATCH_BYTES, Batch, Piece, Splitter
from gutenbpe.bpe.train.counting import Mix
from gutenbpe.bpe.train.merging import learn_on
from gutenbpe.bpe.train.options import TrainOptions, not_widened
from gutenbpe.common.errors import GutenbpeError
from gutenbpe.common.parallel import ordered_map
from gutenbpe.common.wording import progress

if TYPE_CHECKING:  # plain training needs no numpy
    from numpy.typing import NDArray

_MOST_WORDS = 4

Summary = dict[str, int]
"""The number of merges that the phase learned, and the bytes of its sample and of the text."""


def second_phase(
    splitter: Splitter, mix: Mix, options: TrainOptions, base_size: int | None
) -> "SecondPhase | None":
    """Plan the second phase, or return None if there is to be none.

    There is one if the options ask for superwords or the pattern is wide, and `vocab_size` leaves
    room for new merges.
    """
    if not options.superwords and not splitter.is_wide:
        return None
    wide = patterns.widened(splitter.expression)
    if wide is None:
        raise GutenbpeError(f"superwords {not_widened(splitter.expression)}")
    new = options.vocab_size - (base_size or options.unmerged_size)
    # Any merge that follows superwords may span words, whatever the options say.
    late = new if splitter.is_wide else round(options.superwords * new)
    return SecondPhase(splitter.with_pattern(wide), mix, options, late) if new > 0 else None


class SecondPhase:
    """Samples each group's text while the first phase counts it, and then learns from that."""

    def __init__(self, splitter: Splitter, mix: Mix, options: TrainOptions, merges: int) -> None:
        self.splitter = splitter
        self.first_options = replace(options, vocab_size=options.vocab_size - merges)
        self._options = options
        self._mix = mix
        self._samples = {
            group: native.Sample(int(share * options.superwords_sample_bytes))
            for group, share in mix.shares.items()
        }

    def sampling(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        """Pass the batches on, and sample them on the way."""
        for batch in batches:
            self._samples[batch.group].add(self.splitter.native, batch.pieces)
            yield batch
        for sample in self._samples.values():
            sample.finish()

    def learn(self, model: Model, threads: int | None) -> tuple[Model, list[int], Summary]:
        """Add this phase's merges to the first phase's model. This uses the sample up."""
        samples = self._samples.values()
        sizes = {
            "sample_bytes": sum(sample.size for sample in samples),
            "text_bytes": sum(sample.stream_size for sample in samples),
        }
        model = model.having(pattern=self.splitter.expression)
        sequences = self._sequences(model, threads)
        wanted = self._options.vocab_size - model.vocab_size
        model, counts = learn_on(model, sequences, wanted, self._options, most_words=_MOST_WORDS)
        return model, counts, {"merges": len(counts), **sizes}

    def _sequences(self, model: Model, threads: int | None) -> native.Counter:
        """Count the sample's wide chunks, as sequences of the model's ids."""
        sizes = {group: sample.size for group, sample in self._samples.items()}
        # The sample is normalised already, and holds no special tokens.
        splitter = Splitter(self.splitter.expression, {}).native
        encoder = native.Encoder32(model.table, False, {}, True)

        def encode(pieces: list[Piece]) -> tuple[list[Piece], "NDArray[Any]"]:
            return pieces, encoder.encode(splitter, pieces, None)[0]

        by_group = {group: native.Counter() for group in sizes}
        with progress("encoding the sample", sum(sizes.values())) as advance:
            for group, sample in self._samples.items():
                parts = iter(partial(sample.take, BATCH_BYTES), [])
                for pieces, ids in ordered_map(encode, parts, size=_bytes_in, threads=threads):
                    native.count_sequences(by_group[group], splitter, pieces, ids, model.table)
                    advance(_bytes_in(pieces))
        return self._mix.weighted(by_group, sizes)


def _bytes_in(pieces: list[Piece]) -> int:
    return sum(map(len, pieces))
