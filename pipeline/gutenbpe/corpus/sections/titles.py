"""Headings that have no number: known from the contents list, or from how they are set."""

import re
from collections import Counter
from difflib import get_close_matches
from itertools import pairwise, takewhile

from gutenbpe.corpus.sections.layout import Heading, Layout, Paragraph
from gutenbpe.corpus.sections.numbers import fold

_MAX_CONTENTS_LINES = 3000
_MAX_COMPARISONS = 20_000  # of titles that are spelled otherwise than in the contents

_CONTENTS = re.compile(
    r"[\W_]*(?:(?:table of |the )?contents(?: of .*)?|table(?: des matieres)?|sommaire|indice"
    r"|inhalt(?:sverzeichnis)?|inhoud|(?:list of )?(?:stories|tales))[\W_]*"
)
_PICTURES = re.compile(r"[_ ]*(?:list of |full-page )*(?:illustrations|plates|maps)\W*$", re.I)
_ENDS_SPEECH = tuple(stop + quote for stop in ".,?!" for quote in '”"')
_PREFACE = re.compile(
    r"[_ ]*(?:the |author\Ws )?(?:pr[eé]face|foreword|prologue)\b\D*(?:\d{4}|$)", re.I
)
_NUMBERING = re.compile(r"^(?:(?i:chapter) )?(?:\d+|[IVXLC]+)(?:[.:)—–-]+\s*|\s{2,})")
_PAGE = re.compile(r"(?:(?:\s\s|\. ?\.|\t)\s*(?:[\d–-]+|[ivxlc]+)\.?|\[\d+\])$")
# The apparatus around a book, and the names of parts, are not its chapters.
_APPARATUS = re.compile(
    r"(?:(?:authors?|editors?|translators?|publishers?|transcribers?|original) )*"
    r"(?:preface\b.*|foreword|introduction|dedication|(?:table of )?contents\b.*|page|index"
    r"|(?:list of )?illustrations?\b.*|(?:foot)?notes?|appendix\b.*|bibliography|glossary|end"
    r"|finis|fin|by (?!the |an? ).*|(?:part|book|volume) \w+|\w+ part|[\divx ]*)"
)


def title_key(text: str) -> str:
    """A title without what differs between its two printings: case, punctuation, an article."""
    text = fold(_PAGE.sub("", _NUMBERING.sub("", text.strip("_*= "))))
    words = re.findall(r"[^\W_]+", re.sub(r"['’]|</?\w>", "", text))
    return " ".join(words[1:] if words[:1] == ["the"] else words)


def find_contents(layout: Layout) -> tuple[int, int] | None:
    """The paragraphs of the contents list, from its label to where the book takes over."""
    paragraphs = layout.paragraphs
    for label, paragraph in enumerate(paragraphs):
        line = layout.lines[paragraph.start]
        if len(line) < 45 and line[0] not in "\"“‘'" and _CONTENTS.fullmatch(fold(line)):
            return label, _contents_stop(layout, label)
    return None


def _contents_stop(layout: Layout, label: int) -> int:
    """A list ends where one of its entries comes again over some text, or else at running prose."""
    paragraphs = layout.paragraphs
    seen: set[str] = set()
    prose = 0
    for at in range(label, len(paragraphs)):
        paragraph = paragraphs[at]
        if paragraph.stop - paragraphs[label].start > _MAX_CONTENTS_LINES:
            return at
        if layout.is_short(paragraph) and title_key(layout.text(paragraph)) in seen:
            following = paragraphs[at + 1 : at + 3]
            if any(title_key(layout.lines[p.start][:200]) not in seen for p in following):
                return at
        prose = prose + 1 if is_prose(layout, paragraph) else 0
        if prose and _PREFACE.match(layout.lines[paragraphs[at - 1].start]):
            return at - 1
        if prose == 3:
            return at - 2
        seen.update(key for key in _entries(layout, paragraph) if not _is_filler(key))
    return len(paragraphs)


def _is_filler(key: str) -> bool:
    return bool(re.fullmatch(r"(?:chapter|page|part|book)?[\divxlc ]*|chapter page", key))


def _entries(layout: Layout, paragraph: Paragraph) -> list[str]:
    """Each line, and each pair of lines in case an entry is wrapped."""
    lines = [line[:200] for line in layout.lines[paragraph.start : paragraph.stop]]
    pairs = [f"{line} {after}" for line, after in pairwise(lines)]
    keys = [title_key(text) for text in lines + pairs]
    return keys + [key.rstrip("0123456789 ") for key in keys if key[-1:].isdigit()]


def is_prose(layout: Layout, paragraph: Paragraph) -> bool:
    """Whether a paragraph is filled lines of sentences, and not a list or a chapter's summary."""
    start, stop, _ = paragraph
    size = layout.size(start, stop)
    if size < 200 or size < 45 * (stop - start - 1):
        return False
    text = " ".join(layout.lines[start : min(stop, start + 8)])[:600]
    letters = len(text.split())
    capitals = sum(word[0].isupper() or word[0].isdigit() for word in text.split())
    listed = _NUMBERING.match(text) or text[:4].upper() == "CHAP"
    return not listed and capitals < 0.3 * letters and text.count("--") + text.count("—") < 5


def titles_from_contents(layout: Layout, contents: tuple[int, int]) -> list[Heading]:
    """Short paragraphs that repeat an entry of the contents list."""
    label, stop = contents
    listed = takewhile(
        lambda p: not _PICTURES.match(layout.lines[p.start]), layout.paragraphs[label:stop]
    )
    entries = {key for paragraph in listed for key in _entries(layout, paragraph)}
    entries = {key for key in entries if not _APPARATUS.fullmatch(key)}
    at_the_back = layout.size(0, layout.paragraphs[label].start) > 0.8 * layout.chars
    text = layout.paragraphs[:label] if at_the_back else layout.paragraphs[stop:]
    found: dict[str, Paragraph] = {}
    others = []
    for paragraph in text:
        if not layout.is_short(paragraph) or layout.lines[paragraph.start].startswith("["):
            continue
        if paragraph.above == 1 and layout.lines[paragraph.stop - 1].endswith(_ENDS_SPEECH):
            continue
        key = title_key(layout.text(paragraph))
        if key not in entries and paragraph.above > 1:
            first_line = title_key(layout.lines[paragraph.start])
            key = first_line if first_line in entries else key
        if key not in entries:
            others.append((key, paragraph))
        elif key not in found or paragraph.above > found[key].above:
            found[key] = paragraph
    if not found:
        return []
    # Real headings share their spacing. Subheadings and chance repeats have less.
    above = Counter(p.above for p in found.values()).most_common(1)[0][0]
    opening = min(found.values()).stop + 5  # under the book's own title, the spacing is free
    titles = [p for p in found.values() if p.above >= min(above, 3) or p.start < opening]
    if above > 1:
        spaced = [(key, p) for key, p in others if p.above >= above]
        titles += _respelled(spaced, sorted(entries - found.keys()))
    return _over_text(layout, sorted(titles), 1)


def _respelled(candidates: list[tuple[str, Paragraph]], entries: list[str]) -> list[Paragraph]:
    """Headings that differ from their entry by a letter or two, or by words at one end."""
    matched = []
    for key, paragraph in candidates[: _MAX_COMPARISONS // (len(entries) + 1)]:
        if _APPARATUS.fullmatch(key):
            continue
        close = get_close_matches(key[:80], entries, n=1, cutoff=0.88) or [
            entry for entry in entries if _extends(key, entry) or _extends(entry, key)
        ]
        if close:
            entries.remove(close[0])
            matched.append(paragraph)
    return matched


def _extends(longer: str, shorter: str) -> bool:
    return len(shorter) >= 8 and (
        longer.startswith(f"{shorter} ") or longer.endswith(f" {shorter}")
    )


def titles_by_setting(layout: Layout) -> list[Heading]:
    """With no contents list: short lines set off by a wide space, in capitals or title case."""
    for above, capitals in ((3, True), (3, False), (2, True)):
        titles = [
            paragraph
            for paragraph in layout.paragraphs
            if paragraph.above >= above
            and layout.is_short(paragraph)
            and _reads_as_title(layout.text(paragraph), capitals)
        ]
        headings = _over_text(layout, titles, 600)
        if len(headings) >= 3 and layout.coverage(headings) >= 0.7:
            return headings
    return []


def _reads_as_title(text: str, capitals: bool) -> bool:
    text = text.strip("_*=# ")
    if not text[:1].isupper() or len(text) > 80 or text.endswith((",", ":", ";", "-", "—")):
        return False
    if _APPARATUS.fullmatch(title_key(text)):
        return False
    if capitals:
        return text.isupper()
    return all(word[0].isupper() or len(word) < 5 for word in text.split()) and text[-1] != "."


def _over_text(layout: Layout, titles: list[Paragraph], least: int) -> list[Heading]:
    """Those with text under them; a title straight above another names the book or a part."""
    stops = [paragraph.start for paragraph in titles[1:]] + [len(layout.lines)]
    return [
        Heading(paragraph.start, layout.text(paragraph))
        for paragraph, stop in zip(titles, stops, strict=False)
        if layout.size(paragraph.stop, stop) >= least
    ]
