"""Write the core's Unicode tables. Needs `pip install unicodedata2==16.0.0 tokenizers==0.23.3`.

The versions are part of the tokenizer format: others would change the ids of stored tokenizers.
Classes are those of Unicode 16.0. NFC is that of Unicode 9.0, because tokenizers' is.
"""

from collections.abc import Callable, Iterator
from itertools import groupby
from pathlib import Path

import regex
import unicodedata2
from tokenizers.normalizers import NFD

CHARACTERS = [chr(code) for code in range(0x110000) if not 0xD800 <= code < 0xE000]
# As in unicode.hpp.
KINDS = {"L": 1, "N": 2}
SPACE, UPPER, LOWER, SYMBOL, WORD, UNSTABLE = 3, 4, 8, 16, 32, 64
# As in nfc.cpp.
MAY_CHANGE = 256

HANGUL_ENDINGS = {chr(code) for code in [*range(0x1161, 0x1176), *range(0x11A8, 0x11C3)]}
decompose = NFD().normalize_str


def canonical_parts(character: str) -> str:
    """One step of decomposition. Empty for Hangul, which is computed, and for later characters."""
    listed = unicodedata2.decomposition(character)
    if not listed or "<" in listed or decompose(character) == character:
        return ""
    return "".join(chr(int(code, 16)) for code in listed.split())


PARTS = {c: parts for c in CHARACTERS if (parts := canonical_parts(c))}
COMPOSED = {parts: c for c, parts in PARTS.items() if unicodedata2.normalize("NFC", c) == c}
CHANGING = (PARTS.keys() - COMPOSED.values()) | {pair[1] for pair in COMPOSED} | HANGUL_ENDINGS


def nfc_facts(character: str) -> int:
    order: int = unicodedata2.combining(character)
    between_extremes = f"\u0345{character}\u0334"
    if order and decompose(between_extremes) == between_extremes:  # later than Unicode 9.0
        order = 0
    return order | MAY_CHANGE * (character in CHANGING)


def traits(character: str) -> int:
    category: str = unicodedata2.category(character)
    if category in ("Cn", "Co"):
        return 0
    is_caseless = category in ("Lm", "Lo") or category[0] == "M"
    return (
        (SPACE if regex.match(r"\s", character) else KINDS.get(category[0], 0))
        | UPPER * (is_caseless or category in ("Lu", "Lt"))
        | LOWER * (is_caseless or category == "Ll")
        | SYMBOL * (category[0] in "PS")
        | WORD * bool(regex.match(r"\w", character))
        | UNSTABLE * bool(nfc_facts(character))
    )


def ranges(value_of: Callable[[str], int]) -> Iterator[tuple[int, ...]]:
    for value, group in groupby(CHARACTERS, value_of):
        characters = list(group)
        if value:
            yield ord(characters[0]), ord(characters[-1]), value


def write(name: str, title: str, rows: list[tuple[int, ...]]) -> None:
    cells = ["{" + ",".join(f"0x{number:X}" for number in row) + "}," for row in rows]
    lines = ["".join(cells[start : start + 4]) for start in range(0, len(cells), 4)]
    heading = f"// {title}. Written by make_unicode_table.py."
    Path(__file__).with_name(name).write_text("\n".join([heading, *lines, ""]))


def main() -> None:
    write("unicode_table.inc", "Unicode 16.0: first, last, traits", list(ranges(traits)))
    write("nfc_facts.inc", "Unicode 9.0: first, last, facts", list(ranges(nfc_facts)))
    parts = [tuple(map(ord, c + parts.ljust(2, "\0"))) for c, parts in PARTS.items()]
    write("nfc_parts.inc", "Unicode 9.0: a character, and its one or two parts", parts)


if __name__ == "__main__":
    main()
