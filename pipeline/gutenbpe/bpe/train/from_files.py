"""Training on the user's files, for `Tokenizer.train_files` and `gutenbpe train --input`."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import repeat

from gutenbpe.bpe.ids import check_special_texts
from gutenbpe.bpe.limits import EOT
from gutenbpe.bpe.pretokenize import patterns
from gutenbpe.bpe.pretokenize.splitter import Splitter
from gutenbpe.bpe.text import Text
from gutenbpe.bpe.train import training
from gutenbpe.bpe.train.base import Base
from gutenbpe.bpe.train.mix import Grouped
from gutenbpe.bpe.train.options import TrainOptions
from gutenbpe.bpe.train.training import Training
from gutenbpe.userfiles.reader import Reader, UserText


def train_from_files(
    reader: Reader, options: TrainOptions, threads: int | None = None, base: Base | None = None
) -> Training:
    """Special tokens cut a text file into documents. In a record they are plain text.

    For a mix, each file or folder that was named is a group. A data set's validation and test
    files are left out.
    """
    reader.leave_held_out()
    base = base or Base.named_by(options)
    group_of = {file.name: file.input for file in reader.files}

    def grouped(texts: Iterable[tuple[str, Text]]) -> Grouped:
        return Grouped(((group_of[name], text) for name, text in texts), set(group_of.values()))

    if not reader.has_records:
        with reader.naming_invalid_text():
            documents = grouped((text.source, text.blocks) for text in reader.texts(checked=False))
            return training.train(documents, options, threads=threads, base=base)
    digest = hashlib.sha256()
    pieces = grouped(_pieces(reader.texts(), options, base, digest))
    trained = training.train(pieces, options, threads=threads, base=base, cut_at_specials=False)
    return replace(trained, model=trained.model.having(train_sha256=digest.hexdigest()))


def _pieces(
    texts: Iterable[UserText], options: TrainOptions, base: Base | None, digest: "hashlib._Hash"
) -> Iterator[tuple[str, bytes]]:
    """Text files cut and records whole, each after its file. `digest` takes them as they were."""
    check_special_texts(options.special_tokens)
    if base:
        cutter = Splitter(base.start.pattern, base.start.special_tokens, base.start.matching)
    else:
        specials = dict.fromkeys(options.all_specials(), 0)
        cutter = Splitter(patterns.resolve(options.pattern), specials)
    if options.superwords:
        cutter = cutter.with_pattern(patterns.widened(cutter.expression) or cutter.expression)
    for number, text in enumerate(texts):
        digest.update(EOT.encode() if number else b"")
        if text.row is not None:
            digest.update(record := b"".join(text.blocks))
            yield text.source, record
            continue
        for batch in cutter.batches([text.blocks]):
            for piece in batch.pieces:
                digest.update(piece)
                yield from zip(repeat(text.source), cutter.native.segments(piece))
