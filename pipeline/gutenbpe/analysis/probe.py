"""A small causal transformer, to see which vocabulary size a neural model favours.

Its shape is fixed, so that only the vocabulary differs between two probes. Floating-point sums
depend on the processor and the thread count, so its results are not bit-exact across machines.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

WIDTH = 64
LAYERS = 2
HEADS = 2
CONTEXT = 32
BATCH = 16
LEARNING_RATE = 5e-3
_PADDING = -100
"""The target that `cross_entropy` ignores."""


class Transformer(nn.Module):
    """Pre-norm blocks, with one matrix for both the input and the output embeddings."""

    def __init__(self, vocab_size: int) -> None:
        super().__init__()
        self.tokens = nn.Parameter(torch.randn(vocab_size, WIDTH) / math.sqrt(WIDTH))
        self.positions = nn.Parameter(torch.randn(CONTEXT, WIDTH) * 0.02)
        self.bias = nn.Parameter(torch.zeros(vocab_size))
        self.blocks = nn.ModuleList(
            nn.TransformerEncoderLayer(
                WIDTH, HEADS, 4 * WIDTH, dropout=0.0, batch_first=True, norm_first=True
            )
            for _ in range(LAYERS)
        )
        self.norm = nn.LayerNorm(WIDTH)

    def forward(self, ids: Tensor) -> Tensor:
        """The logits for each of `ids`, from the ones before it in its row."""
        length = ids.shape[1]
        before = functional.pad(functional.embedding(ids[:, :-1], self.tokens), (0, 0, 1, 0))
        state = before + self.positions[:length]
        mask = nn.Transformer.generate_square_subsequent_mask(length, device=ids.device)
        for block in self.blocks:
            state = block(state, src_mask=mask, is_causal=True)
        return functional.linear(self.norm(state), self.tokens, self.bias)

    def nats(self, windows: Tensor) -> Tensor:
        """The summed cost of the tokens in a batch of padded windows."""
        logits = self(windows.clamp(min=0))
        return functional.cross_entropy(logits.flatten(0, 1), windows.flatten(), reduction="sum")

    @property
    def parameter_count(self) -> int:
        return sum(parameter.numel() for parameter in self.parameters())


def choose_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def fit(
    passes: list[NDArray[Any]], vocab_size: int, seed: int, advance: Callable[[int], object]
) -> Transformer:
    """Train on every token of each pass once. `advance` is told of the tokens done."""
    device = choose_device()
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        model = Transformer(vocab_size).to(device)
    random = np.random.default_rng(seed)
    batches = [batch for ids in passes for batch in _shuffled_batches(ids, random)]
    optimizer = torch.optim.AdamW(
        model.parameters(), LEARNING_RATE, betas=(0.9, 0.99), weight_decay=0.1, fused=True
    )
    for step, batch in enumerate(batches):
        done = (step + 0.5) / len(batches)
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * min(20 * done, 1, 2 * (1 - done))
        optimizer.zero_grad()
        torch.autograd.backward(model.nats(batch.to(device)) / (BATCH * CONTEXT))
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        advance(int((batch != _PADDING).sum()))
    return model.eval()


def bits(model: Transformer, ids: NDArray[Any]) -> float:
    """The cost of coding the whole of `ids`, each window of CONTEXT tokens on its own."""
    with torch.inference_mode():
        batches = _windows(ids).to(model.tokens.device).split(BATCH)
        return math.fsum(float(model.nats(batch)) for batch in batches) / math.log(2)


def _windows(ids: NDArray[Any]) -> Tensor:
    tokens = torch.from_numpy(ids.astype(np.int64))
    return functional.pad(tokens, (0, -len(ids) % CONTEXT), value=_PADDING).view(-1, CONTEXT)


def _shuffled_batches(ids: NDArray[Any], random: np.random.Generator) -> Iterator[Tensor]:
    windows = _windows(np.roll(ids, random.integers(CONTEXT)))  # other cuts in every pass
    yield from windows[torch.from_numpy(random.permutation(len(windows)))].split(BATCH)
