"""The vocabulary size to build, and the measures that are drawn against the size."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from gutenbpe.analysis.scores import FREQUENT_COUNT, Scores
from gutenbpe.analysis.statistics import paired_interval

# The one vocabulary size to build, and what each other would cost. Test has no say.

ENOUGH = 0.95
_SUPPORT = f"{ENOUGH:.0%} of the merged tokens occur {FREQUENT_COUNT} times or more in train"
RULE = f"Of the sizes at which at least {_SUPPORT}, take the one with the least compute per byte."
FALLBACK = f"At none of these sizes do {_SUPPORT}, so take the one that comes closest."

Shape = Mapping[str, int]
"""The `layers` and the `width` of the transformer that will read the tokens."""


def recommend(
    sizes: Iterable[Scores], baselines: Mapping[str, Scores], shape: Shape
) -> dict[str, Any] | None:
    """Sizes go by the ids that they reached. Of equals, the smallest wins."""
    by_size = dict(sorted({scores["vocab_size"]: scores for scores in sizes}.items()))
    if not by_size:
        return None
    if supported := list(filter(is_supported, by_size.values())):
        chosen = min(supported, key=lambda scores: costs(scores, shape)["flops_per_byte"])
    else:
        chosen = max(by_size.values(), key=lambda scores: scores["frequent_token_share"])
    size = chosen["vocab_size"]
    return {
        "vocab_size": size,
        "rule": RULE if supported else FALLBACK,
        "is_supported": bool(supported),
        "model": dict(shape),
        "smaller": max((other for other in by_size if other < size), default=None),
        "larger": min((other for other in by_size if other > size), default=None),
        "sizes": {str(key): compare(scores, chosen, shape) for key, scores in by_size.items()},
        "baselines": {name: compare(scores, chosen, shape) for name, scores in baselines.items()},
    }


def is_supported(scores: Scores) -> bool:
    return bool(scores["frequent_token_share"] >= ENOUGH)


def costs(scores: Scores, shape: Shape) -> dict[str, int]:
    """A forward pass takes two operations for each weight of the layers and of the output."""
    embedding = scores["vocab_size"] * shape["width"]
    flops_per_token = 2 * (12 * shape["layers"] * shape["width"] ** 2 + embedding)
    return {
        "embedding_parameters": embedding,
        "flops_per_byte": round(flops_per_token / scores["bytes_per_token"]["val"]),
    }


def compare(scores: Scores, chosen: Scores, shape: Shape) -> dict[str, Any]:
    """What a tokenizer costs, and how it stands against the recommended one."""
    own = costs(scores, shape)
    compute = own["flops_per_byte"] / costs(chosen, shape)["flops_per_byte"]
    difference = scores["trigram_bpb"]["val"] - chosen["trigram_bpb"]["val"]
    interval = paired_interval(scores["val_blocks"], chosen["val_blocks"])
    low_and_high = interval and [_rounded(end) for end in interval]
    return {
        **own,
        "relative_compute": _rounded(compute),
        "is_supported": is_supported(scores),
        "trigram_bpb": {
            "val": scores["trigram_bpb"]["val"],
            "difference": _rounded(difference),
            "interval": low_and_high,
            "verdict": _verdict(low_and_high),
        },
    }


def _verdict(interval: list[float] | None) -> str:
    if interval is None:
        return "too little text"
    low, high = interval
    return "worse" if low > 0 else "better" if high < 0 else "within noise"


def _rounded(value: float) -> float:
    return round(value, 4) + 0.0  # never -0.0


# The measures that are drawn against the vocabulary's size, and the size that each favours.
#
# The size to build comes from recommendation.py. What single measures favour is only stored, as
# `best` and `note` in sweep.json, for the programs and the records that have those keys.

NOTE = (
    "The best size depends on the model that will read the tokens: the measures can disagree, and "
    "a larger model or more text may favour another size. Sizes are chosen on val, never on test."
)


@dataclass(frozen=True)
class Measure:
    key: str
    title: str
    meaning: str
    lower_is_better: bool = False
    enough: float | None = None
    """Where set, it favours the largest size that still reaches this value."""
    split: str = "val"
    unit: int = 1

    def value(self, metrics: Mapping[str, Any]) -> float:
        found = metrics[self.key]
        return float(found[self.split] if isinstance(found, Mapping) else found) / self.unit

    def best(self, by_size: Mapping[int, Mapping[str, Any]]) -> int:
        """The favoured size. Of equals, the smallest."""
        values = {size: self.value(by_size[size]) for size in sorted(by_size)}
        if self.enough is not None and max(values.values()) >= self.enough:
            passing = [size for size in values if values[size] >= self.enough]
            return max(passing, key=lambda size: by_size[size]["vocab_size"])
        return (min if self.lower_is_better else max)(values, key=values.__getitem__)


COMPUTE = Measure(
    "flops_per_byte",
    "MFLOPs per byte",
    "The model’s forward pass. Fewer tokens save compute, and a wider output layer costs it.",
    unit=10**6,
)
MEASURES = (
    Measure(
        "frequent_token_share",
        "Tokens seen 100 times",
        "The share of merged tokens with enough examples to learn. The data supports a size "
        f"at {ENOUGH} or more.",
        enough=ENOUGH,
        split="train",
    ),
    Measure(
        "trigram_bpb",
        "Trigram bits per byte",
        "The cost of unseen text to a model that looks two tokens back. Lower is better.",
        lower_is_better=True,
    ),
    Measure(
        "bigram_bpb",
        "Bigram bits per byte",
        "The same for a model that looks one token back. Lower is better.",
        lower_is_better=True,
    ),
    Measure(
        "bytes_per_token",
        "Bytes per token",
        "Compression. No merge lowers it, so it always says “bigger”.",
    ),
    Measure(
        "tokens_per_word",
        "Tokens per word",
        "How long the sequences are. It too always says “bigger”.",
        lower_is_better=True,
    ),
    Measure(
        "renyi_efficiency",
        "Rényi efficiency",
        "How evenly the text uses the whole vocabulary (α = 2.5). Higher is better.",
    ),
    Measure(
        "used_id_share",
        "Share of ids used",
        "The ids that occur at all; the others are idle embeddings. Higher is better.",
    ),
)


def best_sizes(by_size: Mapping[int, Mapping[str, Any]]) -> dict[str, int]:
    return {measure.key: measure.best(by_size) for measure in MEASURES if by_size}
