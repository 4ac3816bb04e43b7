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
HEADS = 4
CONTEXT = 32
BATCH = 16
LEARNING_RATE = 1e-2
_PADDING = -100
"""The target that `cross_entropy` ignores."""


class Block(nn.Module):
    """Attention, then a feed-forward layer, each behind a norm and around a residual."""

    def __init__(self) -> None:
        super().__init__()
        self.attend = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH))
        self.project = nn.Linear(WIDTH, WIDTH)
        self.feed = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 4 * WIDTH), nn.ReLU(), nn.Linear(4 * WIDTH, WIDTH)
        )

    def forward(self, state: Tensor, bias: Tensor) -> Tensor:
        query, key, value = self.attend(state).unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        mixed = functional.scaled_dot_product_attention(query, key, value, attn_mask=bias)
        state = state + self.project(mixed.transpose(1, 2).flatten(2))
        result: Tensor = state + self.feed(state)
        return result


class Transformer(nn.Module):
    """One matrix serves as both the input and the output embeddings.

    Attention fades with distance, at another rate in each head. That takes the place of position
    embeddings, which so short a run would spend much of its time learning.
    """

    attention_bias: Tensor

    def __init__(self, vocab_size: int) -> None:
        super().__init__()
        self.tokens = nn.Parameter(torch.randn(vocab_size, WIDTH) / math.sqrt(WIDTH))
        self.output_bias = nn.Parameter(torch.zeros(vocab_size))
        self.blocks = nn.ModuleList(Block() for _ in range(LAYERS))
        self.norm = nn.LayerNorm(WIDTH)
        distance = torch.arange(CONTEXT)[:, None] - torch.arange(CONTEXT)
        rates = 2 / 3.0 ** torch.arange(HEADS).view(1, HEADS, 1, 1)
        bias = (-rates * distance).masked_fill(distance < 0, -math.inf)
        self.register_buffer("attention_bias", bias)

    def forward(self, ids: Tensor) -> Tensor:
        """Return the logits for the token after each of `ids`."""
        state = functional.embedding(ids, self.tokens)
        for block in self.blocks:
            state = block(state, self.attention_bias)
        return functional.linear(self.norm(state), self.tokens, self.output_bias)

    def nats(self, windows: Tensor) -> Tensor:
        """Sum the cost of all but the first token of each window."""
        logits, targets = self(windows[:, :-1].clamp(min=0)), windows[:, 1:]
        return functional.cross_entropy(logits.flatten(0, 1), targets.flatten(), reduction="sum")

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
        advance(int((batch[:, 1:] != _PADDING).sum()))
    return model


def bits(model: Transformer, ids: NDArray[Any]) -> float:
    """Measure the cost of the whole of `ids`, with each window of CONTEXT tokens on its own."""
    with torch.inference_mode():
        batches = torch.split(_windows(ids).to(model.tokens.device), BATCH)
        return math.fsum(float(model.nats(batch)) for batch in batches) / math.log(2)


def _windows(ids: NDArray[Any]) -> Tensor:
    """Cut the ids into rows of CONTEXT tokens, each led by the token that comes before it."""
    padded = np.pad(ids.astype(np.int64), (1, -len(ids) % CONTEXT), constant_values=_PADDING)
    return torch.from_numpy(padded).unfold(0, CONTEXT + 1, CONTEXT)


def _shuffled_batches(ids: NDArray[Any], random: np.random.Generator) -> Iterator[Tensor]:
    windows = _windows(np.roll(ids, random.integers(CONTEXT)))  # Each pass is cut elsewhere.
    yield from torch.split(windows[torch.from_numpy(random.permutation(len(windows)))], BATCH)
