"""Reads a body's lines as numbered headings, and sorts them into families of one form each.

A heading's number may be in digits, in Roman, Greek or Chinese numerals, or in words. Only the few
lines that could be a heading are given to the rules.
"""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import pairwise, repeat
from operator import sub
from statistics import median
from typing import NamedTuple

import numpy as np

from gutenbpe.gutenberg.sections.languages import (
    APPARATUS,
    CHAPTER,
    CHAPTER_WORDS,
    KEYWORDS,
    LABELS,
    LANGUAGES,
    NUMERAL,
    PART,
    PIECE,
    UNIT,
    WORD,
    Family,
    fold,
)

MAX_HEADING_CHARS = 200
_HAN = re.compile("[\u3040-\u30ff\u4e00-\u9fff]")


LAST = -1  # "CHAPTER THE LAST"
UNREAD = -2  # a word where the number should be, which no language spells so

_WORD = re.compile(r"[ -]{0,2}([^\W\d_]{1,40})")
_ROMAN = re.compile(r"M{0,3}(?:CM|CD|D?C{0,3})(?:XC|XL|L?X{0,4})(?:IX|IV|V?I{0,4})")
_ROMAN_DIGITS = {"I": 1, "V": 5, "X": 10, "L": 50, "C": 100, "D": 500, "M": 1000}
_UPPER_MIDDLE_LOWER = {"上": 1, "中": 2, "下": LAST}  # a work in two or three volumes
_GREEK_ONES, _GREEK_TENS = "αβγδεσζηθ", "ικλμνξοπ"
_GREEK_NUMERALS = re.compile(f"([{_GREEK_TENS}])?([{_GREEK_ONES}])?")
_LIKE_GREEK = str.maketrans("abezhikmn", "αβεζηικμν")  # capitals that typists take from Latin


# Emphasis, a Markdown heading or a page number such as "[p.16]" may come first.
_LEAD = re.compile(r"(?:\[(?:p|pg|page)\.? ?\w{1,5}\] ?|\{\d{1,4}\} ?|<\w{1,2}>|[#_*=~+ ])*", re.I)
_FRAMED = re.compile(r"[-—–]+ ?([^\W\d_]+ \w+)\.? ?[-—–]+")
_CYRILLIC_NUMERAL = re.compile(r"\b[IVXL]*[ХІ][IVXLХІ]*\b")  # typed with the letters at hand
_AS_LATIN = str.maketrans("ХІ", "XI")
_SPACED_OUT = re.compile(r"(?:[^\W\d_] ){2,}[^\W\d_]\b")
_KEYWORD_FIRST = re.compile(r"((?i:chap ter)|[^\W\d_]{3,14})[-—–.,:\s]{1,4}(?i:the )?")
_KEYWORD_SECOND = re.compile(r"\.?(?: (?i:na))? {1,3}([^\W\d_]{3,14})\b")
_NUMERAL = re.compile(
    r"(\d{1,4}|[IVXLCDM]{1,12}|[ivxlc]{1,12})"
    r"(?:[a-c](?=\.)|(?P<ordinal>:[a-z]{1,3}|\.?[ºª]|(?<![a-z])(?:st|nd|rd|th|er|re|ère|e|[sd]?te)))?\b"
)
_GREEK = re.compile(r"([^\W\d_]{1,3})(?:['’΄ʹʹ´]|(?<=[Α-Ω])(?=\.|$))")
_MISPRINT = re.compile(r"[IVXLCl][IVXLCYHTl1]{1,8}\b")
_BARE = re.compile(r"([-—–\[(§ ]{0,4})(\d{1,3}|[IVXLC]{1,12})[-—–\])._*=~+ ]{0,5}(?:\[\w{1,3}\])?")
_TITLED = re.compile(
    r"(?:(?i:adventure|story|tale) )?((\d{1,3}|[IVXLC]{1,12})[a-c]?)"
    r"(\.?\s?[-—–:]{1,2}(?!\d+ )\s*|\.\s+|\s+)([_*=“\"‘'«»„(¿¡.]{0,3}[^\W_].*)"
)
_TITLED_OPENING = re.compile(r"(?:(?i:adventure|story|tale)|[IVXLC]+[a-c]?)(?![^\W\d_])")
_NAMED_WORK = re.compile(r"(\S.{0,40}?) ([^\W\d_]{4,10})\.? (\d{1,3}|[IVXLC]{1,12})\.?")
_REFERS = re.compile(
    r"\b(?:end|fine?|notes?|footnotes|see)\b|\b(?:to|of|on|in|for|from|and)$", re.I
)
_TITLE_FOLLOWS = re.compile(r"[_*= ]*(?:$|[.:—–-])")

HAN_DIGITS = "〇○零一二三四五六七八九十廿卅百千"
_HAN_NUMBER = rf"[{HAN_DIGITS}\d]{{1,6}}"
_HAN_ORDINAL = re.compile(rf"(?:(\w{{1,12}})\s+)??[【〔●○◎]?第\s*({_HAN_NUMBER})\s*(\w)[】〕]?(.*)")
_HAN_VOLUME = re.compile(
    rf"[\w《》]{{0,14}}?\s*[【〔●○◎]?([卷巻])[之第の]?({_HAN_NUMBER}|[上中下]$)(\W.*|\w{{0,12}})"
)
_HAN_TITLE_FIRST = re.compile(rf"\w{{1,10}}\s?第({_HAN_NUMBER})")
_HAN_BARE = re.compile(
    rf"([（(【〔]?|その|其の?)([{HAN_DIGITS}]{{1,5}})[）)】〕]?(?:[\s、．.]+([^。]{{0,25}}))?"
)


_LOUD_WORDS = [word.upper() for word in CHAPTER_WORDS if len(word) > 3]
_LOUD_WORDS += ["Chap", "ACT ", "STAVE ", "CANTO ", "第"]
_INITIALS = "".join(word[0] for word in _LOUD_WORDS)  # Trying these first makes the search quick.
_STANDS_OUT = re.compile(rf"\n(?=[{_INITIALS}])(?:{'|'.join(_LOUD_WORDS)})")
_HAN_OPENING = re.compile(rf".{{0,15}}[第卷巻]|.{{0,2}}[{HAN_DIGITS}]|\d+$")
# Most paragraphs give themselves away at once, which saves trying every form on them.
_PROSE = re.compile(r"""[“"‘'«]|(?!chap|[ck]ap)[a-z]|[A-Z][a-z]*,? [a-z]+,? [a-z]+,? [a-z]""")
_ITEM = re.compile(r"(\d{1,3})[.:)]? +\S")


class Paragraph(NamedTuple):
    start: int  # lines, from 0
    stop: int
    above: int  # blank lines before it


class Heading(NamedTuple):
    line: int  # from 0
    title: str
    number: int = 0
    label: str = ""  # the number as printed
    rest: str = ""  # the words after the number


class Layout:
    """How a body lies on the page: its lines, its paragraphs and the space between them."""

    def __init__(self, lines: Iterable[str], han: bool | None = None) -> None:
        self.lines = list(map(str.strip, lines))
        self.body = "\n".join(self.lines)
        sample = self.body[:: len(self.body) // 200 + 1]
        self.han = len(_HAN.findall(sample)) > 0.2 * len(sample) if han is None else han
        """Whether the text is Chinese or Japanese."""
        lengths = np.fromiter(map(len, self.lines), np.int64, len(self.lines))
        self._before: Sequence[int] = np.concatenate(([0], lengths.cumsum())).data
        self.chars = self._before[-1]
        edges = np.flatnonzero(np.diff(lengths > 0, prepend=False, append=False)).tolist()
        starts, stops = edges[::2], edges[1::2]
        spaces = map(sub, starts, [-9, *stops])  # The top of the text counts as a wide space.
        rows = zip(starts, stops, spaces, strict=True)
        # This makes the paragraphs several times as fast as calling their class does.
        self.paragraphs: list[Paragraph] = list(map(tuple.__new__, repeat(Paragraph), rows))

    def size(self, start: int, stop: int) -> int:
        """Return characters in these lines, not counting indentation or line ends."""
        return self._before[stop] - self._before[start]

    def line_at(self, offset: int) -> int:
        """Return the line that holds this character of `body`, or that ends there."""
        return bisect_right(range(len(self.lines)), offset, key=lambda n: self._before[n] + n) - 1

    def text(self, paragraph: Paragraph) -> str:
        return " ".join(" ".join(self.lines[paragraph.start : paragraph.stop]).split())

    def is_short(self, paragraph: Paragraph) -> bool:
        """Tell whether a paragraph is small enough to be a heading."""
        start, stop, _ = paragraph
        return stop - start <= 3 and self.size(start, stop) <= MAX_HEADING_CHARS

    def sizes(self, headings: list[Heading]) -> list[int]:
        """Return how much text stands under each heading."""
        starts = [heading.line for heading in headings] + [len(self.lines)]
        return [self.size(start + 1, stop) for start, stop in pairwise(starts)]

    def coverage(self, headings: list[Heading]) -> float:
        """Return the share of the book that these headings divide into pieces of comparable size.

        A contents list, footnotes or the parts of one story leave one huge piece, and score low.
        """
        if len(headings) < 2:
            return 0.0
        *sizes, last = self.sizes(headings)
        usual = median(sizes)
        covered = sum(min(size, 12 * usual) for size in sizes) + min(last, 4 * usual)
        return covered / max(self.chars - sum(len(heading.title) for heading in headings), 1)


def numeral(token: str) -> int | None:
    """Return the value of "14" or "XIV"."""
    if token.isdecimal():
        return int(token) if len(token) <= 4 else None
    if not token or not _ROMAN.fullmatch(token.upper()):
        return None
    digits = [_ROMAN_DIGITS[letter] for letter in token.upper()]
    return sum(-digit if digit < after else digit for digit, after in pairwise([*digits, 0]))


def greek(token: str) -> int | None:
    """Return the value of a number in Greek letters, such as "ΙΔ"."""
    letters = re.sub("στ|ϛ", "σ", fold(token))  # the ways to write 6
    found = _GREEK_NUMERALS.fullmatch(letters.translate(_LIKE_GREEK))
    if not found or not token:
        return None
    tens = _GREEK_TENS.index(found[1]) + 1 if found[1] else 0
    return 10 * tens + (_GREEK_ONES.index(found[2]) + 1 if found[2] else 0)


def chinese(token: str) -> int:
    """Return the value of "二十三", or of "二三" written digit by digit."""
    if token in _UPPER_MIDDLE_LOWER:
        return _UPPER_MIDDLE_LOWER[token]
    total = digits = 0
    for character in token:
        value = int(unicodedata.numeric(character, 0))
        if value < 10:
            digits = digits * 10 + value
        else:
            total, digits = total + (digits or 1) * value, 0
    return total + digits


def number_in_words(text: str, languages: Iterable[str] | None = None) -> tuple[int, int] | None:
    """Return the number in words at the start of `text`, and where it ends.

    >>> number_in_words("Twenty-One. The Storm")
    (21, 10)
    """
    first = _WORD.match(text)
    speakers = _speakers(first[1]) if first else ()
    if not speakers:
        return None
    readings = (
        _read_number(text, name) for name in speakers if languages is None or name in languages
    )
    total, end = max(readings, key=lambda reading: reading[1], default=(0, 0))
    return (total, end) if end else None


def _read_number(text: str, language: str) -> tuple[int, int]:
    total = end = position = 0
    while (found := _WORD.match(text, position)) and (values := _values(fold(found[1]), language)):
        grown: int | None = total
        for value in filter(None, values):
            grown = None if grown is None else _joined(grown, value)
        if grown is None:
            break
        position = found.end()
        if grown != total:  # an "and" belongs to the number only if more of the number follows
            total, end = grown, position
    return total, end


def _joined(total: int, value: int) -> int | None:
    """Join two numbers, as in "TWENTY ONE", or give None, as for "TWO THREE MEN"."""
    if not total:
        return value
    if LAST in (total, value):
        return None
    if value == 100:
        return total * 100 if total < 10 else None
    both_have_ones = total % 10 and value % 10
    both_have_tens = total % 100 >= 10 and value >= 10
    return None if both_have_ones or both_have_tens else total + value


@lru_cache(maxsize=4096)
def _speakers(word: str) -> tuple[str, ...]:
    """Return the languages in which a number can begin with this word."""
    folded = fold(word)
    return tuple(name for name in _by_opening().get(folded[:2], ()) if _values(folded, name))


@lru_cache(maxsize=4096)
def _values(word: str, language: str) -> tuple[int, ...]:
    """Return the numbers that a word is made of, if it is, with 0 for a joiner."""
    known = _number_words(language)
    if word in known:
        return (known[word],)
    for cut in range(len(word) - 2, 0, -1):
        if word[:cut] in known and (rest := _values(word[cut:], language)):
            return (known[word[:cut]], *rest)
    return ()


@cache
def _number_words(name: str) -> dict[str, int]:
    language = LANGUAGES[name]
    endings = ["", *fold(language.endings).split()]
    rows = ((language.ones, 1, 1), (language.tens, 20, 10), (language.last, LAST, 0))
    return dict.fromkeys(fold(language.joiners).split(), 0) | {
        stem + ending: first + step * place
        for row, first, step in rows
        for place, entry in enumerate(fold(row).split())
        for stem in entry.split("/")
        for ending in endings
    }


@cache
def _by_opening() -> dict[str, list[str]]:
    languages: dict[str, list[str]] = {}
    for name in LANGUAGES:
        for opening in {word[:2] for word in _number_words(name)}:
            languages.setdefault(opening, []).append(name)
    return languages


class Reading(NamedTuple):
    family: Family
    number: int
    label: str  # the number as printed
    rest: str  # the words after it


def read_heading(line: str, layout: Layout, paragraph: Paragraph) -> Reading | None:
    """Return what a line of this paragraph would be as a heading, if it has the form of one."""
    if not line[0].isalnum():
        line = _LEAD.sub("", line, count=1)
        if framed := _FRAMED.fullmatch(line):
            line = framed[1]
    if "Х" in line or "І" in line:
        line = _CYRILLIC_NUMERAL.sub(lambda found: found[0].translate(_AS_LATIN), line)
    if line[1:4:2] == "  " and (spaced := _SPACED_OUT.match(line)):
        line = _closed_up(spaced[0]) + line[spaced.end() :]
    short = layout.is_short(paragraph)
    set_off = short and paragraph.above > 1
    named = _after_a_name(line) if set_off else None
    found = _keyword_then_number(line, set_off)
    if not found or found.family[0] == WORD:  # "TWENTY-FIRST CHAPTER" is not the first "TWENTY"
        found = _number_then_keyword(line, short) or found
    if found and found.family[0] != WORD and not (named and found.family[0] == PART):
        return found._replace(rest=_title(found)) if _is_heading(found, line, paragraph) else None
    if reading := named or _without_keyword(line, paragraph, short):
        return reading
    if not (set_off and line[:1].isupper()):
        return None
    if found and _TITLE_FOLLOWS.match(found.rest):
        return found._replace(rest=_title(found))
    return _with_unread_number(line)


def read_han_heading(line: str) -> Reading | None:
    """Read a heading such as "第三回：…", "卷一", "學而第一" or "十二"."""
    if (found := _HAN_ORDINAL.fullmatch(line)) and found[3] in KEYWORDS:
        in_a_sentence = found[4][:1] == "，" or (found[4][:1].isalpha() and "。" in found[4])
        title = found[4].strip(" 　：:、．.")
        family = KEYWORDS[found[3]][0]
        return None if in_a_sentence else Reading(family, chinese(found[2]), found[2], title)
    if "。" in line:
        return None
    if (found := _HAN_VOLUME.fullmatch(line)) and found[3].strip() not in ("終", "终", "完"):
        return Reading(KEYWORDS[found[1]][0], chinese(found[2]), found[2], found[3].strip())
    if found := _HAN_TITLE_FIRST.fullmatch(line):
        return Reading((PIECE, "第"), chinese(found[1]), found[1], "")
    if found := _HAN_BARE.fullmatch(line):
        return Reading((NUMERAL, f"han {found[1]}"), chinese(found[2]), found[2], found[3] or "")
    return None


def _closed_up(letters: str) -> str:
    """Join the letters of the keyword in "C H A P T E R I I", and those of its number."""
    word = letters.replace(" ", "")
    cuts = (cut for cut in range(len(word), 2, -1) if fold(word[:cut]) in KEYWORDS)
    cut = next(cuts, len(word))
    return f"{word[:cut]} {word[cut:]}".rstrip()


def _title(reading: Reading) -> str:
    return reading.rest.strip(" .:-—–_*=]")


def _is_heading(reading: Reading, line: str, paragraph: Paragraph) -> bool:
    """Tell whether a keyword and a number are no part of a sentence: "Chapter 3 shows that ..."."""
    rest = reading.rest
    lines = paragraph.stop - paragraph.start
    in_capitals = reading.family[0] == CHAPTER and line[:3].isupper()
    goes_on = rest.lstrip(" ,;")[:1].islower() and "contin" not in rest and not in_capitals
    if goes_on or rest[:1] in ("'", "’"):
        return False
    if line[0].islower():
        return lines <= 2 and reading.family[0] == CHAPTER
    runs_on = len(line) > 55 and lines > 3 and not line.isupper()
    return not runs_on or reading.family[0] == CHAPTER


def _keyword(word: str) -> tuple[Family, tuple[str, ...] | None] | None:
    """Return a word's family and its languages, or None for a label such as "Figure"."""
    folded = fold(word).replace(" ", "")
    if folded in KEYWORDS:
        return KEYWORDS[folded]
    return None if folded in LABELS or folded in APPARATUS else ((WORD, folded), None)


def _number(text: str, languages: tuple[str, ...] | None) -> tuple[int, str, int] | None:
    """Return the number at the start of `text`: its value, its spelling, and where it ends."""
    token = _NUMERAL.match(text)
    is_a_word = token and token["ordinal"] and token[1] in "LCDM"  # "Le", "Der"
    if token and not is_a_word and (number := numeral(token[1])) is not None:
        return number, token[1] if token["ordinal"] else token[0], token.end()
    if words := number_in_words(text, languages):
        return words[0], text[: words[1]], words[1]
    return None


def _keyword_then_number(line: str, set_off: bool) -> Reading | None:
    """Read a heading such as "CHAPTER IV" or "Book the First"."""
    found = _KEYWORD_FIRST.match(line)
    if not found or not (keyword := _keyword(found[1])):
        return None
    family, languages = keyword
    if family[0] == WORD and (not set_off or len(line) > 80):
        return None
    tail = line[found.end() :].lstrip().replace("_", " ")
    if (
        "Greek" in (languages or ())
        and (token := _GREEK.match(tail))
        and (value := greek(token[1]))
    ):
        return Reading(family, value, token[1], tail[token.end() :])
    if number := _number(tail, languages):
        return Reading(family, number[0], number[1], tail[number[2] :])
    if family[0] == CHAPTER and (token := _MISPRINT.match(tail)):
        return Reading(family, LAST, token[0], tail[token.end() :])
    return None


def _number_then_keyword(line: str, short: bool) -> Reading | None:
    """Read a heading such as "THIRD ACT", "Erstes Kapitel" or "3. luku"."""
    number = _number(line, None) if short or len(line) <= 60 else None
    found = _KEYWORD_SECOND.match(line, number[2]) if number else None
    if not (number and number[0] and found and (keyword := _keyword(found[1]))):
        return None
    family, rest = keyword[0], line[found.end() :]
    if re.match(r" \w", rest):
        return None
    if found[1][0].islower() and not (short and _TITLE_FOLLOWS.match(rest)):
        return None
    # "THE LAST NIGHT" and "2. Letter, to a friend" are titles.
    titled = number[0] == LAST or (number[1].isdecimal() and rest.strip(" ._*="))
    if titled and family[0] not in (CHAPTER, UNIT):
        return None
    return Reading(family, number[0], number[1], rest)


def _after_a_name(line: str) -> Reading | None:
    """Read "Matthew Chapter 1" or "Inferno: Canto I", but not "Notes to Chapter I"."""
    found = _NAMED_WORK.fullmatch(line)
    if not found or found[2][0].islower() or _REFERS.search(found[1]):
        return None
    keyword, number = KEYWORDS.get(fold(found[2])), numeral(found[3])
    if not keyword or not number or keyword[0][0] not in (CHAPTER, UNIT, PART):
        return None
    kind, word = keyword[0]
    return Reading((kind, word if kind == PART else f"named {word}"), number, found[3], "")


def _with_unread_number(line: str) -> Reading | None:
    """Read a chapter's keyword beside one other word, such as a misspelled ordinal."""
    words = line.rstrip("._*= ").split()
    if len(words) == 2:
        for word, other in (words, words[::-1]):
            family, _ = KEYWORDS.get(fold(word), ((WORD, ""), ()))
            if family[0] == CHAPTER and len(word) > 3 and _keyword(other):
                return Reading(family, UNREAD, other, "")
    return None


def _without_keyword(line: str, paragraph: Paragraph, short: bool) -> Reading | None:
    """Read a heading such as "IV", "[ 4 ]", "FOUR" or "IV. The Title"."""
    if found := _BARE.fullmatch(line):
        number = numeral(found[2])
        form = f"bare {found[2].isdecimal()} {found[1].strip()}"
        return Reading((NUMERAL, form), number, found[2], "") if number else None
    if not short:
        return None
    if found := _TITLED.fullmatch(line):
        number, rest = numeral(found[2]), found[4]
        list_item = paragraph.above == 1 and paragraph.stop - paragraph.start > 1 and len(line) > 55
        if list_item and not line.isupper():
            return None
        if number and not rest.lstrip("_*=“\"‘'«»„(")[0].islower():
            form = f"titled {found[2].isdecimal()} {found[3].isspace()}"
            return Reading((NUMERAL, form), number, found[1], rest)
    elif paragraph.above > 1 and len(line) < 20 and line[:1].isupper():
        if (token := _GREEK.fullmatch(line.rstrip("."))) and (value := greek(token[1])):
            return Reading((NUMERAL, "greek"), value, token[1], "")
        words = number_in_words(line)
        if words and words[0] > 0 and line[words[1] :] in ("", "."):
            return Reading((NUMERAL, "word"), words[0], line[: words[1]], "")
    return None


def find_numbered(layout: Layout) -> dict[Family, list[Heading]]:
    families: dict[Family, list[Heading]] = defaultdict(list)
    for index, place in _candidates(layout):
        paragraph = layout.paragraphs[place]
        found = _read(layout, index, paragraph)
        if not found or _in_list(layout, index, paragraph, found):
            continue
        family, number, label, rest = found
        if family[0] == NUMERAL and rest and label.isdecimal() and _is_verse(layout, place, number):
            continue
        if number == UNREAD and not any(number_in_words(h.label) for h in families[family][-12:]):
            continue  # only a book that spells its numbers can misspell one
        if number in (LAST, UNREAD):
            number = families[family][-1].number + 1 if families[family] else 1
        families[family].append(Heading(index, layout.lines[index], number, label, rest))
    return families


def _read(layout: Layout, index: int, paragraph: Paragraph) -> Reading | None:
    line = layout.lines[index][:MAX_HEADING_CHARS]
    han = read_han_heading(line) if layout.han or line[0] == "第" else None
    return han or read_heading(line, layout, paragraph)


def _in_list(layout: Layout, index: int, paragraph: Paragraph, found: Reading) -> bool:
    """Tell whether a line of the same form touches this one: no chapter is that short."""
    beside = (at for at in (index - 1, index + 1) if paragraph.start <= at < paragraph.stop)
    others = filter(None, (_read(layout, at, paragraph) for at in beside))
    return any(other.family == found.family and other.label != found.label for other in others)


def _is_verse(layout: Layout, place: int, number: int) -> bool:
    """Tell whether the paragraph before or after carries on the count, with no text in between."""
    for step in (1, -1):
        if 0 <= place + step < len(layout.paragraphs):
            item = _ITEM.match(layout.lines[layout.paragraphs[place + step].start])
            if item and int(item[1]) == number + step:
                return True
    return False


def _candidates(layout: Layout) -> list[tuple[int, int]]:
    """Return the lines that could be headings, each with the index of its paragraph."""
    lines, paragraphs = layout.lines, layout.paragraphs
    places = {}
    for at, (start, stop, above) in enumerate(paragraphs):
        if not _PROSE.match(line := lines[start]):
            short = stop - start <= 3 and layout.is_short(paragraphs[at])
            is_set_off = layout.han or (short and above > 1)
            if is_set_off or _may_open_heading(line.partition(" ")[0], short or len(line) <= 60):
                places[start] = at
    for index in _standing_out(layout):
        places[index] = bisect_left(paragraphs, (index + 1,)) - 1
    return sorted(item for item in places.items() if len(lines[item[0]]) <= MAX_HEADING_CHARS)


@lru_cache(maxsize=1 << 14)
def _may_open_heading(token: str, is_brief: bool) -> bool:
    """Tell whether a heading with no wide space above it can begin with this word.

    It must begin with a keyword or, if it is brief, with a number.
    """
    word = _WORD.match(token)
    if not word or not token[0].isalpha() or token[0] == "第" or "Х" in token or "І" in token:
        return True
    if len(token) == 1 or fold(word[1]) in KEYWORDS or _TITLED_OPENING.match(token):
        return True
    return is_brief and bool(_NUMERAL.match(token) or _speakers(word[1]))


def _standing_out(layout: Layout) -> Iterator[int]:
    """Yield lines that may be headings with no blank line above; not a sentence's "Chapter IV."."""
    lines = layout.lines
    if layout.han:  # such books often have no blank lines at all
        yield from (at for at, line in enumerate(lines) if _HAN_OPENING.match(line))
    for found in _STANDS_OUT.finditer(layout.body):
        index = layout.line_at(found.end())
        ending = lines[index - 1][-1:]
        if not lines[index].startswith("Chap") or not (ending.islower() or ending in (",", ";")):
            yield index
