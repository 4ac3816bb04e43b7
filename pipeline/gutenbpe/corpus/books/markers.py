"""The lines with which Project Gutenberg opens and closes a book."""

import re

from gutenbpe.corpus.books.lines import Lines, Span

START, END, SMALL_PRINT_END = "START marker", "END marker", "end of the small print"

_MARKER = re.compile(
    r"\*+ ?(START|END) OF (?:THE |THIS )?(?:COPYRIGHTED )?PROJECT GUTENBERG\b"
    r"(?!(?:-tm|™)? LICEN)",
    re.IGNORECASE,
)
_SMALL_PRINT_END = re.compile(
    r"\*+ ?END[ *]{1,3}THE SMALL PRINT|\*+ ?SMALL PRINT!.*\*END\*|\[\"Small Print\" V",
    re.IGNORECASE,
)
# Not markers, but as much Project Gutenberg's own: a header's first line, and a book's last.
TITLE_LINE = re.compile(
    r"[ *]*(?:This is )?(?:The |A )?Project Gutenberg(?:,? E-?(?:book|text)\b|['’]s .*\bby\b)",
    re.IGNORECASE,
)
CLOSING_LINE = re.compile(
    r"[ *\[]*(?:(?:(?:This is )?The )?End (?:of )?(?:the |this )?|Here ends (?:the |this )"
    r"|Fin d[eu] |Ende (?:dieses |des )?)(?:Proje[ck]t Gutenberg|e-?text\b|e-?book\b)"
    # In a sentence of the author's, some other small word would follow.
    r"(?! (?!e[- ]?text|e[- ]?book|edition|version|text|file|copyrighted|(?:of|by|de)\b)"
    r"(?-i:[a-z]))",
    re.IGNORECASE,
)


def find_markers(lines: Lines) -> list[Span]:
    """Every marker, in order. A wrapped one covers all of its lines."""
    markers: list[Span] = []
    for index in lines.containing(
        b"start of", b"*end of", b"* end of", b"  end of", b"small print"
    ):
        if not lines[index].startswith(("*", "[")) or (markers and index < markers[-1].stop):
            continue
        if _SMALL_PRINT_END.match(lines[index]):
            markers.append(Span(index, index + 1, SMALL_PRINT_END))
        elif found := _MARKER.match(lines.joined(index, index + 2)):
            kind = START if found[1].upper() == "START" else END
            markers.append(Span(index, _marker_stop(lines, index), kind))
    return markers


def _marker_stop(lines: Lines, index: int) -> int:
    """A marker runs to its closing stars. Without any it is one line, so no text goes with it."""
    for last in range(index, index + 4):
        line = lines[last]
        if not line or (last > index and line.startswith("*") and line.strip("*")):
            break
        if line.endswith("*" if last == index else "**"):
            return last + 1
    return index + 1
