"""Training without DVC: on a workspace's text, or on any files."""

import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from gutenbpe.bpe.documents import Document
from gutenbpe.bpe.formats.gutenbpe import dumps
from gutenbpe.bpe.training import train
from gutenbpe.common.errors import GutenbpeError
from gutenbpe.common.files import read_bytes, sha256_bytes, write_bytes
from gutenbpe.corpus.userfiles import list_files, read_documents
from gutenbpe.stages.params import Params, TrainParams
from gutenbpe.stages.workspace import Workspace


def train_workspace(
    ws: Workspace, params: Params, out: Path, *, compare_hf: bool = False
) -> dict[str, Any]:
    """Write the tokenizer that the stages would, and return their report with timings."""
    from gutenbpe.stages import encode, report, scratch
    from gutenbpe.stages import train as train_stage

    _check_out(out, ws.clean_dir.glob("*"))
    with scratch.split_aside(ws, params) as aside:
        seconds = {}
        for name, stage in (("train", train_stage), ("encode", encode)):
            started = time.perf_counter()
            stage.run(aside, params)
            seconds[f"{name}_seconds"] = _since(started)
        result = report.build_report(aside, params) | seconds
        if compare_hf:
            from gutenbpe.stages.comparison import compare_with_hugging_face

            result["hf_comparison"] = compare_with_hugging_face(aside, params.train)
        write_bytes(out, read_bytes(aside.tokenizer))
    return result


def train_files(
    inputs: Sequence[Path], field: str, options: TrainParams, out: Path
) -> dict[str, Any]:
    """Train on all of the files' text, holding none out."""
    _check_out(out, [file for path in inputs for file in list_files(path)])
    started = time.perf_counter()
    training = train(
        _documents(inputs, field, options.special_tokens),
        options.vocab_size,
        pattern=options.pattern,
        special_tokens=options.special_tokens,
        min_frequency=options.min_frequency,
        tie_break=options.tie_break,
        cut_at_specials=False,
    )
    seconds = _since(started)
    model = training.model
    artifact = dumps(model)
    write_bytes(out, artifact)
    return {
        "vocab_size": model.vocab_size,
        "merges": len(model.merges),
        "eot_id": model.eot_id,
        "unique_train_chunks": training.unique_chunks,
        "train_sha256": model.train_sha256,
        "artifact_sha256": sha256_bytes(artifact),
        "train_seconds": seconds,
    }


def _documents(inputs: Sequence[Path], field: str, specials: Sequence[str]) -> Iterator[Document]:
    """In a text file, special tokens part the documents. A record is one, whatever it holds."""
    for path in inputs:
        for document in read_documents(path, field):
            yield document.blocks


def _check_out(out: Path, inputs: Iterable[Path]) -> None:
    if out.is_file() and any(map(out.samefile, inputs)):
        raise GutenbpeError(f"{out} is part of the training text; give --out another file")


def _since(started: float) -> float:
    return round(time.perf_counter() - started, 4)
