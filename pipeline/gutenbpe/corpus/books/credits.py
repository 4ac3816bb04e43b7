"""The wordings in which the makers of an electronic text are credited."""

import re

from gutenbpe.corpus.books.lines import Lines

MAX_LINES = 10

ETEXT = r"\b(?:e-?text|e-?book|electronic (?:text|edition|version))"
_ONLY_TO_FILES = r"scanned|digiti[sz]ed|keyed(?: in)?|proofed|proof-?read|OCR'?e?d|re-?formatted"
_ALSO_TO_BOOKS = r"produced|prepared|transcribed|typed(?: in)?|entered"
_MADE = (
    rf"(?:{_ONLY_TO_FILES}|{_ALSO_TO_BOOKS}|created|converted|provided|contributed|donated"
    r"|modified|formatted|corrected|submitted)"
)
_AND_MORE = r"(?:(?:,? and |,? & |, |/| )(?:\w+ed|proof-?read)){0,3}"
_BY = rf"{_MADE}{_AND_MORE}(?: for (?:the )?Project Gutenberg)?"
_WAS = r"(?:(?:was|has been|is) (?:originally |first |kindly )?)?"
# Not "by the heat of the sun", nor "by scanning".
_SOMEBODY = (
    r"by\b(?! (?-i:(?:the|an?|its|his|her|their|this|such|these) (?!anonymous|volunteer|team)[a-z]"
    r"|[a-z]+ing ))"
)
BUILD_A_BOOK = r"This \w+ (?:has been|is|was) put on-line as part of the BUILD-A-BOOK\b"
SUPPLIERS = (
    r"Distributed Proofread|Proofreading Team|Gutenberg Volunteer|pgdp(?:canada)?\.net|gallica\.bnf"
    r"|\b(?:by|from|at|of) (?:the )?(?:Internet Archive|Google (?:Books|Print)|HathiTrust)"
    r"|Internet Archive[^.()]*\.?\)|Projekti Lönnrot|Project Runeberg|Progetto Manuzio"
    r"|OmniPage|Caere Corp"
)
CONTACT = re.compile(
    r"\w@[\w-]+\.\w|https?:|\bwww[.:]|\b(?:e-?mail|surface mail|phone|fax):", re.IGNORECASE
)

# These say that they are about the electronic text, so they may follow the title.
_PLAIN = re.compile(
    r"\W{0,3}(?:"
    rf"(?:This |The )?(?:Project Gutenberg(?:'s)? )?{ETEXT} {_WAS}{_BY} {_SOMEBODY}"
    rf"|(?:Text |Originally |(?=(?-i:[A-Z])))(?:{_ONLY_TO_FILES}){_AND_MORE}"
    rf"(?: for (?:the )?Project Gutenberg)? by:? (?-i:[A-Z])"
    rf"|(?:Transcribed|Scanned){_AND_MORE} (?:f(?:ro|or)m )?(?:the )?\S*[0-9]{{4}}\b.*\bedition\b"
    r".*\bby\b"
    rf"|(?:The )?(?:HTML|ASCII|plain text|text) (?:version|file|conversion) "
    rf"(?:{_BY} )?by (?-i:[A-Z])"
    r"|Scanning(?:,| and| by)\b.*\b(?:proof|OCR)|de-?HTML\b"
    r"|This (?:text|file) was (?:converted|prepared|produced)\b.{0,60}\bProject (?-i:[A-Z])"
    r"|This (?:text|file|book|e-?book) was produced from (?:\w+ )?(?:images|scans)\b"
    rf"|{BUILD_A_BOOK}"
    r"|(?:Tämän )?e-kirjan (?:ovat tuottaneet|on tuottanut|tuotti)"
    r")",
    re.IGNORECASE,
)
# These could be a play's or a report's own words, so they count only above the title.
_OPENING = re.compile(
    rf"\W?(?:(?:This |The )?(?:{ETEXT}|(?:text |HTML )?file|HTML version|text(?! by| from)) "
    rf"(?:{_WAS}{_BY} )?(?:by|from)\b|Credits?:"
    r"|Produit par|Produzido por|Producido por|Prodotto da|Geproduceerd door|Digitalizado por"
    r"|Numérisé par|Digitalisiert von"
    rf"|(?:{_ONLY_TO_FILES}|{_ALSO_TO_BOOKS}){_AND_MORE} "
    rf"(?:f(?:ro|or)m\b.*\b(?:by|edition|images|scans)\b|{_SOMEBODY}))",
    re.IGNORECASE,
)
# What is left of a credit whose first line has been moved to the header holds one of these.
_MAKERS = re.compile(
    rf"{SUPPLIERS}|Anonymous Volunteer"
    r"|(?:generously|kindly|graciously) (?:made|provided|contributed)"
    r"|(?:produced|prepared|made) from (?:\w+ ){0,3}(?:images|scans)\b"
    r"|Proje[ck]t Gutenberg\W{1,3}DE\b|Gutenberg Proje[ck]t\W{1,3}DE\b|Ebooks libres et gratuits",
    re.IGNORECASE,
)
_SOURCE_WORDS = re.compile(
    rf"{ETEXT}|proofread|gutenberg|https?:|www\b|\w@\w|\bOCR\b|\bHTML\b|\bimages?\b|\bscan|archive",
    re.IGNORECASE,
)
_FILE_WORDS = re.compile(rf"{ETEXT}|Project Gutenberg|\bOCR\b|\bHTML\b", re.IGNORECASE)
_SENTENCE = re.compile(r"\W*\w+ by [^,.]+, (?!and |with |from |who |using )(?:[a-z]+ ){3}")
_THANKS = re.compile(
    r"\W?(?:We (?:would like to )?thank|Nous remercions"
    r"|(?:Special |Many |With )?thanks\b)",
    re.IGNORECASE,
)
_NAMES_SOMEONE = re.compile(
    rf"\b{_MADE}\b.{{0,70}}\bby\b|\bthanks?\b|\bcredit"
    rf"|^\W*{ETEXT}.{{0,20}} by|\w@[\w-]+\.\w|proofreader|{SUPPLIERS}",
    re.IGNORECASE,
)
_EQUIPMENT = re.compile(r"\bOCR\b|flatbed scanner")
_GOES_ON = re.compile(
    r"and |(?:provided|supplied|donated|obtained|made available) (?:by|from)\b"
    r"|(?:\w+ )?[Pp]roof\w* by\b"
)
_CARRIES_ON = (",", "&", "(", "-", ":", *(f" {word}" for word in (
    "and", "by", "the", "with", "at", "of", "from", "for", "email", "using"
)))  # fmt: skip


def is_plain_credit(text: str) -> bool:
    """Whether this is a credit wherever near the ends of a book it stands."""
    return bool(_PLAIN.match(text) and (_FILE_WORDS.search(text) or not _is_prose(text)))


def _is_prose(text: str) -> bool:
    """As "Scanned by Holmes, the letter gave up its secret": a sentence, not names."""
    return bool(_SENTENCE.match(text)) and not CONTACT.search(text)


def is_opening_credit(text: str, *, credited: bool) -> bool:
    """Whether this is a credit, given that it stands above the title, perhaps below another."""
    about_source = bool(_SOURCE_WORDS.search(text))
    if _OPENING.match(text):
        return about_source or not credited
    if _THANKS.match(text):
        return about_source if credited else bool(_FILE_WORDS.search(text) or "scanning" in text)
    return False


def gives_credit(text: str) -> bool:
    """Whether this piece of boilerplate says who made the electronic text."""
    return bool(_NAMES_SOMEONE.search(text))


def names_makers(text: str) -> bool:
    """Whether this names a team or library that makes electronic texts."""
    return bool(_MAKERS.search(text))


def credit_stop(lines: Lines, first: int, end: int) -> int:
    """Where a credit ends, which is early if the book follows it with no blank line."""
    for index in range(first + 1, min(end, first + MAX_LINES)):
        before, line, so_far = lines[index - 1], lines[index], lines.joined(first, index)
        if before.endswith(_CARRIES_ON) or _GOES_ON.match(line) or _SOURCE_WORDS.search(line):
            continue
        ahead = lines.joined(index, min(end, index + 3))
        if so_far.count("(") > so_far.count(")") and ")" in ahead:
            continue
        if names_makers(line) or line.lower().startswith("for project") or _PLAIN.match(line):
            continue
        if not line.isupper() and (CONTACT.search(ahead) or _EQUIPMENT.search(ahead)):
            continue
        wrapped = len(before) + len(line.partition(" ")[0]) >= 55
        if not wrapped or line.isupper() or (before.endswith((".", ")")) and end - index > 2):
            return index
    return end if end - first <= MAX_LINES else first + 1
