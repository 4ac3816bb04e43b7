"""Recommends one vocabulary size, and says what each other size would cost.

The choice goes by train and val. Test has no say in it.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from gutenbpe.analysis.scores import FREQUENT_COUNT, Scores
from gutenbpe.analysis.statistics import paired_interval

ENOUGH = 0.95
_SUPPORT = f"{ENOUGH:.0%} of the merged tokens occur {FREQUENT_COUNT} times or more in train"
RULE = f"Of the sizes at which at least {_SUPPORT}, take the one with the least compute per byte."
FALLBACK = f"At none of these sizes do {_SUPPORT}, so take the one that comes closest."

Shape = Mapping[str, int]
"""The `layers` and the `width` of the transformer that will read the tokens."""


def recommend(
    sizes: Iterable[Scores], baselines: Mapping[str, Scores], shape: Shape
) -> dict[str, Any] | None:
    """Choose among the sizes by RULE, and compare every tokenizer with the chosen one.

    A size goes by the number of ids that training reached. Of equals, the smallest wins.
    """
    by_size = dict(sorted({scores["vocab_size"]: scores for scores in sizes}.items()))
    if not by_size:
        return None
    if supported := list(filter(_is_supported, by_size.values())):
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


def _is_supported(scores: Scores) -> bool:
    return bool(scores["frequent_token_share"] >= ENOUGH)


def costs(scores: Scores, shape: Shape) -> dict[str, int]:
    """Work out what a tokenizer costs a transformer of this shape.

    A forward pass takes two operations for each weight of the layers and of the output.
    """
    embedding = scores["vocab_size"] * shape["width"]
    flops_per_token = 2 * (12 * shape["layers"] * shape["width"] ** 2 + embedding)
    return {
        "embedding_parameters": embedding,
        "flops_per_byte": round(flops_per_token / scores["bytes_per_token"]["val"]),
    }


def compare(scores: Scores, chosen: Scores, shape: Shape) -> dict[str, Any]:
    """Say what a tokenizer costs, and how it stands against the recommended one."""
    own = costs(scores, shape)
    compute = own["flops_per_byte"] / costs(chosen, shape)["flops_per_byte"]
    difference = scores["trigram_bpb"]["val"] - chosen["trigram_bpb"]["val"]
    interval = paired_interval(scores["val_blocks"], chosen["val_blocks"])
    low_and_high = interval and [_rounded(end) for end in interval]
    return {
        **own,
        "relative_compute": _rounded(compute),
        "is_supported": _is_supported(scores),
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
    return round(value, 4) + 0.0  # Adding zero turns -0.0 into 0.0.
