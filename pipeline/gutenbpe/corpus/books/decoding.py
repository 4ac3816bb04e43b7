"""Guessing a book's encoding, which is chardet's job."""

import codecs
import re

from gutenbpe.common.errors import GutenbpeError, warn
from gutenbpe.corpus.books.decoded import Decoded
from gutenbpe.corpus.books.replay import DAMAGED_UTF8, check_size, decode

_UTF8 = ("ascii", "utf-8", "utf-8-sig")
_LATIN = (
    "iso8859-1", "iso8859-2", "iso8859-3", "cp1250", "cp1252", "cp1254", "cp1257",
    "cp437", "cp850", "mac-roman",
)  # fmt: skip
_OTHERS = (
    "utf-16", "utf-16-le", "utf-16-be", "utf-32", "iso8859-5", "iso8859-7", "koi8-r",
    "cp1251", "cp1253", "cp1255", "big5hkscs", "gb18030", "cp932", "euc-jp", "cp949",
)  # fmt: skip
# Any bytes are letters in these, so they are chardet's answer for damaged text of other scripts.
_CATCH_ALLS = ("koi8-u", "cp1256")
# UTF-8's accented letters, signs and quotes. Read as Latin-1 they are "Ã©", "Â£" and "â€œ".
_UTF8_IN_LATIN = re.compile(rb"\xc3[\xa1-\xba\xbc]|\xc2[\xa3-\xba]|\xe2\x80[\x90-\xa6]")
# Latin letters never come in such a run of bytes outside ASCII; those of other scripts do.
_GIBBERISH = re.compile(rb"(?:([\x80-\x9f\xa1-\xe1\xe3-\xff])(?!\1)){8}")
_MARKUP = re.compile(rb"(?i)(?:\xef\xbb\xbf)?\s*(?:<(?:!doctype\s|html\b|\?xml\s)|\{\\rtf)")
_WAY_OUT = f"mend the file, or name its encoding, as in --encoding big5 or '{DAMAGED_UTF8}'"


def decode_book(raw: bytes, encoding: str | None = None) -> Decoded:
    """A book's text, in the encoding given or else guessed."""
    check_size(raw)
    if encoding:
        return decode(raw, recorded_name(encoding))
    try:
        return decode(raw, _guess_encoding(raw))
    except GutenbpeError as error:
        if isinstance(error.__cause__, UnicodeError):
            raise GutenbpeError(f"{error}; {_WAY_OUT}") from None
        raise


def warn_of_guesses(encodings: dict[str, str]) -> None:
    """One warning for those of the named books whose guessed encoding is not a Unicode one."""
    guessed = [f"{book} as {name}" for book, name in encodings.items() if name[:3] != "utf"]
    if guessed:
        warn(
            f"the encoding was guessed in reading {', '.join(guessed)}; "
            "if the accents or letters are wrong, give --encoding"
        )


def recorded_name(encoding: str) -> str:
    """The one spelling under which an encoding is pinned.

    >>> [recorded_name(name) for name in ("UTF8", "ISO-8859-1", "cp1250", "latin2")]
    ['utf-8', 'latin-1', 'windows-1250', 'iso-8859-2']
    """
    if encoding == DAMAGED_UTF8:
        return encoding
    try:
        "a".encode(encoding)
    except (LookupError, ValueError):
        raise GutenbpeError(
            f"{encoding!r} is no encoding; give one such as utf-8, windows-1250 or big5"
        ) from None
    name = codecs.lookup(encoding).name
    if name == "iso8859-1":
        return "latin-1"
    return name.replace("iso8859", "iso-8859").replace("cp125", "windows-125")


def _guess_encoding(raw: bytes) -> str:
    import chardet  # it takes a while to load, and replaying a pinned book does not need it

    candidates = _UTF8 + _LATIN + _OTHERS + _CATCH_ALLS
    found = chardet.detect(
        raw, max_bytes=len(raw) + 1, include_encodings=candidates, compat_names=False
    )
    encoding = found["encoding"]
    if encoding is None or _MARKUP.match(raw):
        what = "HTML, XML or RTF" if encoding else found["mime_type"]
        raise GutenbpeError(f"the file looks like {what}; use the plain-text file of the book")
    if encoding in _CATCH_ALLS or (encoding in _LATIN and _GIBBERISH.search(raw)):
        line = next(at for at, text in enumerate(raw.splitlines(), 1) if not text.isascii())
        raise GutenbpeError(
            f"the text from line {line} on fits no encoding, so it may be damaged; {_WAY_OUT}"
        )
    if encoding in _LATIN and _UTF8_IN_LATIN.search(raw):
        return DAMAGED_UTF8
    return "utf-8" if encoding in _UTF8 else recorded_name(encoding)
