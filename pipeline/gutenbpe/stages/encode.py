"""The encode stage: each split becomes token ids that are checked to decode to it again."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gutenbpe.bpe import formats
from gutenbpe.bpe.codec import Codec
from gutenbpe.common.files import atomic_write
from gutenbpe.corpus.splits import document_spans
from gutenbpe.tokens.tokenfiles import choose_dtype, write_tokens
from gutenbpe.workspace.params import Params
from gutenbpe.workspace.paths import SPLITS, Workspace


def run(ws: Workspace, params: Params) -> None:
    model = formats.load(ws.tokenizer)
    codec = Codec(model)
    for split in SPLITS:
        _encode_split(ws, split, codec, model.eot_id, choose_dtype(model.vocab_size))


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
