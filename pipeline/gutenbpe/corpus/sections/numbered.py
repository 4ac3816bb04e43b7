"""Lines that look like numbered headings, sorted into families of one form each."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator

from gutenbpe.corpus.sections.layout import MAX_HEADING_CHARS, Heading, Layout, Paragraph
from gutenbpe.corpus.sections.numbers import LAST, chinese, fold, numeral, spelled

# A family is the kind of division, then whatever tells its headings from similar ones.
Family = tuple[str, str]
_Parsed = tuple[Family, int, str, str]  # then the number, its spelling, and the words after it
CHAPTER, UNIT, NUMERAL, PART = "chapter", "unit", "numeral", "part"

_KEYWORDS: dict[str, Family] = {
    word: (kind, words.split()[0])
    for kind, groups in (
        (CHAPTER, "chapter chap chapitre capitulo capitolo cap kapitel capitel hoofdstuk luku"),
        (CHAPTER, "chapter kapittel caput rozdział kapitola глава κεφαλαιον"),
        (UNIT, "act acte acto atto actus akt aufzug,stave,canto chant gesang,fit fytte,lecture"),
        (UNIT, "lesson,sermon"),
        (PART, "letter lettre carta brief epistle,essay,night,episode"),
        (PART, "book livre libro livro buch liber,part partie parte teil,section,scene"),
    )
    for words in groups.split(",")
    for word in words.split()
}
# Emphasis, a Markdown heading or a page number such as "[p.16]" may come first.
_LEAD = re.compile(r"(?:\[(?:p|pg|page)\.? ?\w{1,5}\] ?|\{\d{1,4}\} ?|<\w{1,2}>|[#_*=~ ])*", re.I)
_KEYWORD_FIRST = re.compile(r"((?i:chap ter)|[^\W\d_]{3,9})[-—–.,:\s]{1,4}(?i:the )?")
_KEYWORD_SECOND = re.compile(r"\.? ([^\W\d_]{3,9})\b")
_NUMERAL = re.compile(r"(\d{1,4}|[IVXLCDM]{1,12}|[ivxlc]{1,12})(?:[a-c](?=\.))?\b")
_MISPRINT = re.compile(r"[IVXLC][IVXLCYHTl1]{1,8}\b")
_BARE = re.compile(r"([-—–\[(§ ]{0,4})(\d{1,3}|[IVXLC]{1,12})[-—–\])._*= ]{0,5}")
_TITLED = re.compile(
    r"(?:(?i:adventure|story|tale) )?((\d{1,3}|[IVXLC]{1,12})[a-c]?)"
    r"(\.?\s?[-—–:]{1,2}\s*|\.\s+|\s+)([_*“\"‘'«(¿¡]{0,3}[^\W_].*)"
)
_STANDS_OUT = ("CHAP", "Chap", "ACT ", "STAVE ", "CANTO ", "第")
# Most paragraphs give themselves away at once, which saves trying every form on them.
_PROSE = re.compile(r"""[“"‘'«a-z]|[A-Z][a-z]*,? [a-z]+,? [a-z]+,? [a-z]""")
_CHINESE = re.compile(r"第([〇○零一二三四五六七八九十百千\d]{1,6})[章回](?:\s+(.*))?")


def find_numbered(layout: Layout) -> dict[Family, list[Heading]]:
    families: dict[Family, list[Heading]] = defaultdict(list)
    for index, paragraph in _candidates(layout):
        found = _parse(layout, index, paragraph)
        if found and not _in_list(layout, index, paragraph, found[0]):
            family, number, label, rest = found
            if number == LAST:
                number = families[family][-1].number + 1 if families[family] else 1
            families[family].append(Heading(index, layout.lines[index], number, label, rest))
    return families


def _parse(layout: Layout, index: int, paragraph: Paragraph) -> _Parsed | None:
    line = layout.lines[index][:MAX_HEADING_CHARS]
    plain = line if line[0].isalnum() else _LEAD.sub("", line, count=1)
    return _with_keyword(plain, paragraph) or _without_keyword(plain, layout, paragraph)


def _in_list(layout: Layout, index: int, paragraph: Paragraph, family: Family) -> bool:
    """Whether a line of the same form touches this one: no chapter is that short."""
    beside = (at for at in (index - 1, index + 1) if paragraph.start <= at < paragraph.stop)
    return any((found := _parse(layout, at, paragraph)) and found[0] == family for at in beside)


def _candidates(layout: Layout) -> Iterator[tuple[int, Paragraph]]:
    """Lines that begin a paragraph, or stand out inside one; not a sentence's "Chapter IV."."""
    lines, paragraphs = layout.lines, layout.paragraphs
    indexes = {p.start for p in paragraphs if not _PROSE.match(lines[p.start])}
    for index in [at for at, line in enumerate(lines) if line.startswith(_STANDS_OUT)]:
        ending = lines[index - 1][-1:] if index else ""
        if not lines[index].startswith("Chap") or not (ending.islower() or ending in (",", ";")):
            indexes.add(index)
    starts = [paragraph.start for paragraph in paragraphs]
    for index in sorted(indexes):
        if len(lines[index]) <= MAX_HEADING_CHARS:
            yield index, paragraphs[bisect_right(starts, index) - 1]


def _with_keyword(line: str, paragraph: Paragraph) -> _Parsed | None:
    """Such as "CHAPTER IV", "Book the First", "THIRD ACT", "Erstes Kapitel" or "第三回"."""
    if found := _CHINESE.fullmatch(line):
        return (CHAPTER, "chinese"), chinese(found[1]), found[1], found[2] or ""
    parsed = _keyword_then_number(line) or _number_then_keyword(line)
    if parsed is None or line[0].islower():
        return None
    family, number, label, rest = parsed
    goes_on = rest.lstrip(" ,;")[:1].islower() and "contin" not in rest and line[:4] != "CHAP"
    if goes_on or rest[:1] in ("'", "’"):
        return None  # a sentence: "Chapter 3 shows that ..."
    runs_on = len(line) > 55 and paragraph.stop - paragraph.start > 3 and not line.isupper()
    if runs_on and family[0] != CHAPTER:
        return None
    return family, number, label, rest.strip(" .:-—–_*=]")


def _keyword_then_number(line: str) -> _Parsed | None:
    found = _KEYWORD_FIRST.match(line)
    family = _KEYWORDS.get(fold(found[1]).replace(" ", "")) if found else None
    if not found or not family:
        return None
    tail = line[found.end() :].lstrip().replace("_", " ")
    if (token := _NUMERAL.match(tail)) and (number := numeral(token[1])) is not None:
        return family, number, token[0], tail[token.end() :]
    if words := spelled(tail):
        return family, words[0], tail[: words[1]], tail[words[1] :]
    if family[0] == CHAPTER and (token := _MISPRINT.match(tail)):
        return family, LAST, token[0], tail[token.end() :]
    return None


def _number_then_keyword(line: str) -> _Parsed | None:
    if len(line) > 60:
        return None
    line = line[4:] if line[:4] in ("THE ", "The ") else line
    token = _NUMERAL.match(line)
    number, end = (numeral(token[1]), token.end()) if token else spelled(line) or (None, 0)
    found = _KEYWORD_SECOND.match(line, end) if number else None
    family = _KEYWORDS.get(fold(found[1])) if found else None
    if not (number and found and family) or found[1][0].islower() or number == LAST:
        return None
    rest = line[found.end() :]
    return None if re.match(r" \w", rest) else (family, number, line[:end], rest)


def _without_keyword(line: str, layout: Layout, paragraph: Paragraph) -> _Parsed | None:
    """Such as "IV", "[ 4 ]", "FOUR" or "IV. The Title"."""
    if found := _BARE.fullmatch(line):
        number = numeral(found[2])
        form = f"bare {found[2].isdecimal()} {found[1].strip()}"
        return ((NUMERAL, form), number, found[2], "") if number else None
    if not layout.is_short(paragraph):
        return None
    if found := _TITLED.fullmatch(line):
        number, rest = numeral(found[2]), found[4]
        list_item = paragraph.above == 1 and paragraph.stop - paragraph.start > 1 and len(line) > 55
        if list_item and not line.isupper():
            return None
        if number and not rest.lstrip("_*“\"‘'«(")[0].islower():
            form = f"titled {found[2].isdecimal()} {found[3].isspace()}"
            return (NUMERAL, form), number, found[1], rest
    elif paragraph.above > 1 and len(line) < 20 and line[:1].isupper():
        words = spelled(line)
        if words and words[0] > 0 and line[words[1] :] in ("", "."):
            return (NUMERAL, "word"), words[0], line[: words[1]], ""
    return None
