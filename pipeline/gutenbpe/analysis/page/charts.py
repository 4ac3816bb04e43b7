"""The geometry of the page's curves and bars, and the tokenizers that they compare."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple

from gutenbpe.analysis.recommendation import Measure, compare
from gutenbpe.analysis.scores import Scores
from gutenbpe.analysis.statistics import log2

# The tokenizers that the page sets side by side: the sweep's, the one built, and the baselines.


@dataclass(frozen=True)
class Compared:
    scores: Scores
    """With `cuts`, and if there is a recommendation, its costs and how it `stands` against that."""
    baseline: str | None = None
    """Its name, if it is one."""
    is_built: bool = False
    is_recommended: bool = False
    is_neighbour: bool = False
    """Whether it is the sweep's next size below or above the recommended one."""


def compared_tokenizers(
    *,
    built: Scores,
    sweep: Mapping[str, Any],
    details: Mapping[str, Scores],
    baselines: Mapping[str, Scores],
) -> list[Compared]:
    """Each size reached, in order, and then the baselines. The built size need not be swept."""
    swept = {}
    for key in filter(str.isdigit, sweep):
        size = sweep[key]["vocab_size"]
        groups = {group: figures["sizes"][key] for group, figures in sweep["groups"].items()}
        swept[size] = {**sweep[key], **details[str(size)], "groups": groups}
    advice = sweep["recommendation"] or {}

    def with_costs(scores: Scores) -> Scores:
        if not advice:
            return scores
        stands = compare(scores, swept[advice["vocab_size"]], advice["model"])
        return {**scores, "flops_per_byte": stands["flops_per_byte"], "stands": stands}

    sizes = [
        Compared(
            with_costs(scores),
            is_built=scores is built,
            is_recommended=size == advice.get("vocab_size"),
            is_neighbour=size in (advice.get("smaller"), advice.get("larger")),
        )
        for size, scores in sorted((swept | {built["vocab_size"]: built}).items())
    ]
    return sizes + [Compared(with_costs(scores), name) for name, scores in baselines.items()]


# The geometry of the page's curves. The template turns it into SVG.

WIDTH, HEIGHT = 260, 160
LEFT, RIGHT, TOP, BOTTOM = 36, 256, 18, 124
_INSET = 20
"""Between the ends of the grid and the outermost points."""
_LABEL_WIDTH = 36


class Point(NamedTuple):
    x: float
    y: float
    value: float
    tokenizer: Compared


@dataclass(frozen=True)
class Chart:
    measure: Measure
    points: list[Point]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def chart(measure: Measure, tokenizers: Sequence[Compared]) -> Chart:
    """One measure against the size reached, on a logarithmic axis."""
    everything = [each.scores for each in tokenizers]
    sizes = sorted({metrics["vocab_size"] for metrics in everything})
    values = [measure.value(metrics) for metrics in everything]
    ticks = _round_ticks(min(values), max(values))

    def x(size: int) -> float:
        return _scale(log2(size), log2(sizes[0]), log2(sizes[-1]), LEFT + _INSET, RIGHT - _INSET)

    def y(value: float) -> float:
        return _scale(value, float(ticks[0]), float(ticks[-1]), BOTTOM, TOP)

    x_ticks: list[tuple[float, str]] = []
    for size in sizes:
        if not x_ticks or x(size) - x_ticks[-1][0] >= _LABEL_WIDTH:
            x_ticks.append((x(size), str(size)))
    return Chart(
        measure,
        [
            Point(x(each.scores["vocab_size"]), y(value), value, each)
            for each, value in zip(tokenizers, values, strict=True)
        ],
        x_ticks,
        [(y(float(tick)), f"{tick:f}") for tick in ticks],
    )


def _scale(value: float, low: float, high: float, start: float, end: float) -> float:
    share = (value - low) / (high - low) if high > low else 0.5
    return round(start + share * (end - start), 1)


def _round_ticks(low: float, high: float) -> list[Decimal]:
    """At most five round numbers that span `low` to `high`."""
    least, most = Decimal(str(low)), Decimal(str(high))
    for exponent in range(-3, 20):
        for digit in (1, 2, 5):
            step = Decimal(digit).scaleb(exponent)
            first, last = math.floor(least / step), math.ceil(most / step)
            if last - first < 5:
                return [index * step for index in range(first, last + 1)]
    return [least, most]


# The corpus's make-up as stacked bars, one for each split. The template turns them into SVG.

COLOURS = 7
"""The largest groups have one each, and all the others share the next."""


class Segment(NamedTuple):
    colour: int
    start: float
    width: float
    """With `start`, in per cent."""


class Bars(NamedTuple):
    names: list[str]
    """Of each colour."""
    rows: dict[str, list[Segment]]


def make_up_bars(groups: Mapping[str, Any], make_up: Mapping[str, Any]) -> Bars:
    names = list(groups)
    if len(names) > COLOURS + 1:
        names[COLOURS:] = [f"{len(names) - COLOURS:,} others"]
    rows = {"train.mix": [make_up["mix"].get(group, 0) for group in groups]}
    for split in next(iter(groups.values()))["bytes"]:
        rows[split] = [figures["bytes"][split] for figures in groups.values()]
    return Bars(names, {name: _segments(row) for name, row in rows.items() if any(row)})


def _segments(amounts: list[float]) -> list[Segment]:
    total = math.fsum(amounts)
    segments, start = [], 0.0
    for colour, amount in enumerate([*amounts[:COLOURS], math.fsum(amounts[COLOURS:])]):
        if amount:
            segments.append(Segment(colour, round(start, 2), round(100 * amount / total, 2)))
            start += 100 * amount / total
    return segments
