"""Training without DVC: on a workspace's text, or on any files."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gutenbpe.bpe import formats, old_ids
from gutenbpe.bpe.formats.gutenbpe import dumps
from gutenbpe.bpe.model import Model
from gutenbpe.bpe.train.base import Base
from gutenbpe.bpe.train.from_files import train_from_files
from gutenbpe.bpe.train.options import TrainOptions
from gutenbpe.common.files import is_descriptor, read_bytes, sha256_bytes, write_bytes
from gutenbpe.userfiles.options import ReadOptions
from gutenbpe.userfiles.reader import Reader
from gutenbpe.workspace.listing import input_files
from gutenbpe.workspace.params import Params
from gutenbpe.workspace.paths import Workspace


def train_workspace(
    ws: Workspace, params: Params, out: Path, *, compare_hf: bool = False
) -> dict[str, Any]:
    """Write the tokenizer that the stages would, and return their report with timings."""
    from gutenbpe.audit import scratch
    from gutenbpe.stages import encode, report
    from gutenbpe.stages import train as train_stage
    from gutenbpe.stages.base_input import base_of_trained

    with scratch.split_aside(ws, params) as aside:
        seconds = {}
        for name, stage in (("train", train_stage), ("encode", encode)):
            started = time.perf_counter()
            stage.run(aside, params)
            seconds[f"{name}_seconds"] = _since(started)
        result = report.build_report(aside, params) | seconds
        if compare_hf:
            from gutenbpe.commands.comparison import compare_with_hugging_face

            result["hf_comparison"] = compare_with_hugging_face(aside, params.train)
        write_bytes(out, read_bytes(aside.tokenizer))
        if params.train.base:
            model = formats.load(aside.tokenizer)
            result |= _write_old_ids(model, base_of_trained(ws, params.train.base, model), out)
    return result


def train_files(
    inputs: Sequence[Path], reading: ReadOptions, options: TrainOptions, out: Path
) -> dict[str, Any]:
    """Train on the files' text, except on a data set's own validation and test files."""
    reader = Reader.of_paths(inputs, reading, input_files)
    started = time.perf_counter()
    base = Base.named_by(options)
    training = train_from_files(reader, options, base=base)
    seconds = _since(started)
    model = training.model
    artifact = dumps(model)
    write_bytes(out, artifact)
    return {
        "vocab_size": model.vocab_size,
        "merges": len(model.merges),
        "eot_id": model.eot_id,
        "unique_train_chunks": training.unique_chunks,
        **({"superwords": training.superwords} if training.superwords else {}),
        "train_sha256": model.train_sha256,
        "artifact_sha256": sha256_bytes(artifact),
        "train_seconds": seconds,
        **(_write_old_ids(model, base.model, out) if base else {}),
        **({"mix": training.mix} if training.mix else {}),
    }


def old_ids_file(out: Path) -> Path | None:
    """It lies beside the tokenizer, unless that goes to a pipe or a terminal."""
    is_stream = is_descriptor(out) or (out.exists() and not out.is_file())
    return None if is_stream else out.with_suffix(f".{old_ids.FILE_NAME}")


def _write_old_ids(model: Model, base: Model, out: Path) -> dict[str, str]:
    if (path := old_ids_file(out)) is None:
        return {}
    write_bytes(path, old_ids.dumps(model, base))
    return {"old_ids": str(path)}


def _since(started: float) -> float:
    return round(time.perf_counter() - started, 4)
