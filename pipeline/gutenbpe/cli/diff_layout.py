"""A comparison for a terminal, and as Markdown."""

import re
import textwrap
from collections.abc import Iterator

from gutenbpe.audit.diff.comparison import Comparison
from gutenbpe.cli.diff_wording import Line, Wording, scores_heading

_WIDTH = 100


def screen(comparison: Comparison) -> str:
    words = Wording(mark=str)
    lines = [f"A  {words.side(comparison.a)}", f"B  {words.side(comparison.b)}"]
    for heading, part in _parts(words, comparison):
        lines.append(heading)
        above = ["", *(label for label, _ in part)]
        for (label, text), last in zip(part, above, strict=False):
            lines.append(f"  {'' if label == last else label:<9}{text}")
    if comparison.scores:
        table = words.table(comparison.scores)
        first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
        lines.append(scores_heading(comparison.scores))
        for name, *cells in table:
            lines.append("  ".join(["", name.ljust(first), *map(str.rjust, cells, widths)]))
    for note in comparison.notes:
        lines += textwrap.wrap(f"note: {note}", _WIDTH, break_on_hyphens=False)
    return "\n".join(lines)


def markdown(comparison: Comparison) -> str:
    words = Wording(mark=_code_span)
    blocks = [
        "### gutenbpe diff",
        f"- **A** {words.side(comparison.a)}\n- **B** {words.side(comparison.b)}",
    ]
    for heading, part in _parts(words, comparison):
        blocks += [f"#### {heading}", "\n".join(f"- **{label}** {text}" for label, text in part)]
    if comparison.scores:
        head, *rows = words.table(comparison.scores)
        rule = [":--", *["--:"] * (len(head) - 1)]
        table = "\n".join(map(_table_row, [head, rule, *rows]))
        blocks += [f"#### {scores_heading(comparison.scores)}", table]
    return "\n\n".join([*blocks, *(f"> {note}" for note in comparison.notes)])


def _parts(words: Wording, comparison: Comparison) -> Iterator[tuple[str, list[Line]]]:
    yield "Cause", words.cause(comparison)
    if comparison.b.unbuilt:
        yield "Changed in B, and not built", words.unbuilt(comparison.b.unbuilt)
    if comparison.effect:
        yield "Effect", words.effect(comparison.effect, quoting=comparison.quotes_tokens)


def _code_span(text: str) -> str:
    """Inside one, nothing is a link, a tag or a mention."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    padding = " " if text.strip("` ") != text else ""
    return f"{fence}{padding}{text}{padding}{fence}"


def _table_row(cells: list[str]) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"
