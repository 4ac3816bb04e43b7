"""The encode stage: each split becomes token ids, checked to decode to it again, and shards."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gutenbpe.bpe import formats
from gutenbpe.bpe.codec import Codec
from gutenbpe.bpe.model import Model
from gutenbpe.common.errors import GutenbpeError
from gutenbpe.common.files import atomic_write
from gutenbpe.corpus.splits import document_spans
from gutenbpe.tokens.shards import write_shards
from gutenbpe.tokens.tokenfiles import choose_dtype, write_tokens
from gutenbpe.workspace.params import EncodeParams, Params
from gutenbpe.workspace.paths import SPLITS, Workspace, hold_open, keep_only


def run(ws: Workspace, params: Params) -> None:
    model = formats.load(ws.tokenizer)
    codec = Codec(model)
    for split in SPLITS:
        _encode_split(ws, split, codec, model.eot_id, choose_dtype(model.vocab_size))
    _write_shards(ws, params.encode, model)


def _encode_split(
    ws: Workspace, split: str, codec: Codec, separator: int | None, dtype: np.dtype[Any]
) -> None:
    documents = document_spans(ws.split_text(split), ws.split_index(split))
    starts = bytearray()

    def blocks() -> Iterator[NDArray[Any]]:
        for encoded in codec.encode_documents(documents, separator=separator, verify=True):
            starts.extend(encoded.starts.astype("<i8").tobytes())
            yield encoded.ids

    write_tokens(ws.tokens(split), blocks(), dtype)
    with atomic_write(ws.offsets(split)) as file:
        np.save(file, np.frombuffer(starts, "<i8"))


def _write_shards(ws: Workspace, options: EncodeParams, model: Model) -> None:
    keep_only(ws.shards_dir, ())
    if options.shards is None:
        hold_open(ws.shards_dir)
        return
    if model.eot_id is None:
        raise GutenbpeError(f"{ws.tokenizer} has no eos token; `dvc repro` trains it again")
    for split in SPLITS:
        write_shards(
            ws.tokens(split),
            ws.offsets(split),
            ws.shards_dir / split / split,
            kind=options.shards,
            shard_tokens=options.shard_tokens,
            seed=options.seed,
            vocab_size=model.vocab_size,
            separator=model.eot_id,
        )
