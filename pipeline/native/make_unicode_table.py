"""Print unicode_table.inc. Needs `pip install unicodedata2==16.0.0`.

The version is part of the tokenizer format: another one would change the ids of stored tokenizers.
"""

from itertools import groupby

import regex
import unicodedata2


def class_of(code: int) -> str:
    if regex.match(r"\s", chr(code)):
        return "S"
    category: str = unicodedata2.category(chr(code))[0]
    return category if category in "LN" else ""


def main() -> None:
    ranges = []
    for kind, group in groupby(range(0x110000), class_of):
        codes = list(group)
        if kind:
            ranges.append(f"{{0x{codes[0]:X}, 0x{codes[-1]:X}, {kind}}},")
    print(f"// Unicode {unicodedata2.unidata_version}, printed by make_unicode_table.py.")
    for start in range(0, len(ranges), 4):
        print(*ranges[start : start + 4])


if __name__ == "__main__":
    main()
