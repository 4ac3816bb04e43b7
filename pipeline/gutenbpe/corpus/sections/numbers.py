"""The numbers that headings are counted in: digits, Roman numerals and words."""

import re
import unicodedata
from itertools import pairwise

LAST = -1  # "CHAPTER THE LAST"

_COUNTING = (
    "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen",
    "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth "
    "fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth",
    "un deux trois quatre cinq six sept huit neuf dix onze douze treize quatorze quinze seize",
    "premier/premiere/unieme deuxieme/seconde troisieme quatrieme cinquieme sixieme septieme "
    "huitieme neuvieme dixieme onzieme douzieme treizieme quatorzieme quinzieme seizieme",
    "primer@ segund@ tercer@ cuart@ quint@ sext@ septim@ octav@ noven@ decim@ undecim@ duodecim@",
    "prim@/primeir@ second@ terz@/terceir@ quart@ quint@ sest@ settim@/setim@ ottav@/oitav@ non@",
    "primus secundus tertius quartus quintus",
    "erste# zweite# dritte# vierte# funfte# sechste# siebente#/siebte# achte# neunte# zehnte# "
    "elfte# zwolfte# dreizehnte# vierzehnte# funfzehnte# sechzehnte# siebzehnte# achtzehnte# "
    "neunzehnte#",
)
_TENS = (
    "twenty thirty forty fifty sixty seventy eighty ninety hundred",
    "twentieth thirtieth fortieth fiftieth sixtieth seventieth eightieth ninetieth hundredth",
    "vingt/vingtieme/zwanzigste# trente/trentieme quarante/quarantieme cinquante/cinquantieme",
)
_WORD = re.compile(r"(?:[ -](?:and |et[ -])?)?([^\W\d_]+)", re.IGNORECASE)
_ROMAN = re.compile(r"M{0,3}(?:CM|CD|D?C{0,3})(?:XC|XL|L?X{0,4})(?:IX|IV|V?I{0,4})")
_ROMAN_DIGITS = {"I": 1, "V": 5, "X": 10, "L": 50, "C": 100, "D": 500, "M": 1000}


def _spellings(entry: str) -> list[str]:
    """`@` stands for the endings -o and -a, and `#` for German's -r and -s."""
    return [
        word.replace("@", ending[0]).replace("#", ending[1])
        for word in entry.split("/")
        for ending in ("or", "as")
    ]


_WORDS = {
    word: first + step * place
    for rows, first, step in ((_COUNTING, 1, 1), (_TENS, 20, 10))
    for row in rows
    for place, entry in enumerate(row.split())
    for word in _spellings(entry)
} | dict.fromkeys(("last", "dernier", "ultimo", "letztes"), LAST)


def fold(text: str) -> str:
    """Lower case, without accents."""
    if not text.isascii():
        parts = unicodedata.normalize("NFKD", text)
        text = "".join(part for part in parts if not unicodedata.combining(part))
    return text.casefold()


def numeral(token: str) -> int | None:
    """The value of "14" or "XIV"."""
    if token.isdecimal():
        return int(token) if len(token) <= 4 else None
    if not token or not _ROMAN.fullmatch(token.upper()):
        return None
    digits = [_ROMAN_DIGITS[letter] for letter in token.upper()]
    return sum(-digit if digit < after else digit for digit, after in pairwise([*digits, 0]))


def spelled(text: str) -> tuple[int, int] | None:
    """The number that `text` spells at its start, and where it ends.

    >>> spelled("Twenty-One. The Storm")
    (21, 10)
    """
    total = end = 0
    room = 101  # "TWENTY ONE" is one number, but "TWO THREE MEN" is a number and a title
    while (found := _WORD.match(text, end)) and (value := _WORDS.get(fold(found[1]))):
        if value == 100 and 0 < total < 10:
            total, room = total * 100, 100
        elif value < room and not (value == LAST and total):
            total += value
            room = 100 if value == 100 else 10 if value > 0 and value % 10 == 0 else -1
        else:
            break
        end = found.end()
    return (total, end) if end else None


def chinese(token: str) -> int:
    """The value of "二十三", or of "二三" written digit by digit."""
    total = digits = 0
    for character in token:
        value = int(unicodedata.numeric(character, 0))
        if value < 10:
            digits = digits * 10 + value
        else:
            total, digits = total + (digits or 1) * value, 0
    return total + digits
