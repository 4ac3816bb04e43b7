"""The probe stage: a small transformer's held-out bits per byte, at one vocabulary size."""

from typing import Any

import pandas as pd
import torch

from gutenbpe.analysis import probe
from gutenbpe.analysis.ngram import encode_documents, stored_bytes
from gutenbpe.bpe.codec import Codec
from gutenbpe.common.errors import inform
from gutenbpe.common.files import write_json
from gutenbpe.common.parallel import thread_count
from gutenbpe.common.wording import progress
from gutenbpe.stages import scoring
from gutenbpe.stages.train import base_of, models_at, stored_options
from gutenbpe.workspace.params import Params
from gutenbpe.workspace.paths import Workspace

SCORED_BYTES = 100_000


def run(ws: Workspace, params: Params, item: str) -> None:
    torch.set_num_threads(min(torch.get_num_threads(), thread_count(None)))
    size, seeds = int(item), params.probe.seeds
    options = stored_options(ws, size)
    model = models_at(ws, options, [size], base_of(ws, options))[size]
    codec = Codec(model)
    texts = _training_passes(ws, params.probe.train_bytes)
    passes = [encode_documents(codec, text) for text in texts]
    samples = {split: scoring.sample(ws, split, SCORED_BYTES) for split in scoring.held_out(ws)}
    held_out = {split: encode_documents(codec, sample) for split, sample in samples.items()}
    scored = {split: stored_bytes(model, sample) for split, sample in samples.items()}

    runs = pd.DataFrame(index=pd.RangeIndex(seeds, name="seed"), columns=[*held_out], dtype=float)
    with progress(f"probe {size}", seeds * sum(map(len, passes)), "tokens") as advance:
        for seed in range(seeds):
            network = probe.fit(passes, model.vocab_size, seed, advance)
            runs.loc[seed] = [probe.bits(network, held_out[s]) / scored[s] for s in held_out]
    inform(f"bits per byte at {size} ids, on {probe.choose_device()}:\n{runs.round(4)}")
    result: dict[str, Any] = {
        "version": scoring.VERSION,
        "vocab_size": model.vocab_size,
        "parameters": network.parameter_count,
        "train_bytes": sum(len(piece) for text in texts for piece in text),
        "seeds": seeds,
        "probe_bpb": runs.mean().round(4).to_dict(),
        "probe_bpb_spread": (runs.max() - runs.min()).round(4).to_dict(),
    }
    write_json(ws.probe(size), result)


def _training_passes(ws: Workspace, total: int) -> list[list[bytes]]:
    """Read about `total` bytes of text: train as often as it fits whole, then a sample of it."""
    size = ws.split_text("train").stat().st_size
    repeats, rest = divmod(total, size)
    whole = scoring.sample(ws, "train", size) if repeats else []
    part = scoring.sample(ws, "train", rest) if rest else []  # It is empty if no character fits.
    return [whole] * repeats + ([part] if part else [])
