"""Compiling a user's regular expression. Compiling has no time limit, so size is limited."""

import math
import re
from typing import TYPE_CHECKING

from gutenbpe.common.errors import GutenbpeError

if TYPE_CHECKING:
    import regex

MAX_ITEMS = 100_000


def compile_expression(expression: str, *, multiply_counts: bool = False) -> "regex.Pattern[str]":
    """Compile with `regex`. An error gives only the reason, so the caller names the expression.

    `multiply_counts` adds a cruder bound, on the product of all repeat counts, nested or not. It
    would refuse a pattern of many alternatives, such as `x{64}|y{40}|z{32}|w{4}`.
    """
    import regex

    counts = re.findall(r"\{\s*0*(\d{1,18})", expression) if multiply_counts else []
    if math.prod(max(int(count), 1) for count in counts) > MAX_ITEMS:
        raise GutenbpeError(f"its repeat counts multiply to more than {MAX_ITEMS:,}; use + or *")
    if _unrolled_size(expression) > MAX_ITEMS:
        raise GutenbpeError(
            f"it has over {MAX_ITEMS:,} items once its repeats are spelled out; "
            "use smaller counts, or +"
        )
    try:
        return regex.compile(expression)
    except (regex.error, RecursionError, OverflowError, ValueError, LookupError) as error:
        raise GutenbpeError(str(error)) from None


def _unrolled_size(pattern: str) -> int:
    """Roughly how many items `regex` makes of a pattern: it copies X{n} n times when compiling."""
    sizes = [0]  # of the groups that are open
    last = 1  # of the item that a repeat would apply to
    for item in re.findall(r"\\.|\[\^?\]?(?:\\.|[^]\\])*+\]?|\{\s*\d[\s\d]{0,30}+|\S", pattern):
        if item == "(":
            sizes.append(0)
        elif item == ")" and len(sizes) > 1:
            last = sizes.pop()
            sizes[-1] += last
        elif item[0] == "{" and item[1:]:
            sizes[-1] += last * max(int("".join(item[1:].split())) - 1, 0)
        else:
            last = 1
            sizes[-1] += 1
    return sum(sizes)
