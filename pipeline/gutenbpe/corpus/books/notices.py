"""How Project Gutenberg's notices and the remains of a header are known."""

import re

from gutenbpe.corpus.books.credits import ETEXT, SUPPLIERS

BOILERPLATE = re.compile(
    rf"\bproje[ck]t\W{{1,2}}gutt?enberg|\bgutenberg\W(?:proje[ck]t|org\b|net\b)|{ETEXT}(?:e?s)?\b"
    rf"|(?-i:\bPG) (?:edit|version|release|file|collection)|{SUPPLIERS}"
    r"|\w@[\w-]+\.[a-z]{2}|\b(?:https?|ftp)://|\bwww\.[\w-]+\.",
    re.IGNORECASE,
)
"""What a printed book cannot name: Project Gutenberg, an etext, its supplier, or a net address."""

# The notices that name none of those.
_NOTICES = (
    r"(?:(?:Editorial )?Note: )?Images of the original pages are available",
    r"(?:(?:Editorial )?Note: )?(?:An? |There is an? |This \S+ (?:also )?has an? )"
    r"(?:illustrated )?HTML version\b(?! of (?!this|the (?:same|book)))",
    r"There (?:is|are) [^.]{0,40}\b(?:edition|version)s? of this\b.*viewed",
    r"Executive Director['’]s Notes?\W*$",
    r"(?:Note: )?There is a short list of bookmarks, or pointers, at the end of the file",
    r"Please note: neither this list nor its contents are final",
)
NOTICE = re.compile(rf"[\W_]*(?:{'|'.join(_NOTICES)})", re.IGNORECASE)

# Among the notices above the title, these are enough.
FILE_TALK = re.compile(
    r"\bthis file\b|\bkeyboard|\bASCII\b|\bfacsimiles\b|^Introduction \(one page\)$",
    re.IGNORECASE,
)
TRANSCRIBERS_NOTE = re.compile(
    r"\W*(?:\w+ ){0,2}(?:transcriber|scanner|preparer|redactor|editor)\S* (?:\w+ )?notes?\b",
    re.IGNORECASE,
)
SIGNATURE = re.compile(r"Michael (?:S\.? )?Hart\b.{0,60}Executive Director\W*$", re.IGNORECASE)
EDITION_ROW = re.compile(r"\W{0,3}[0-9]{1,6}\W{0,2} \S")
HEADER_FIELD = re.compile(
    r"(?:(?:sub)?title|authors?|editor|translator|illustrator|language|edition|remark"
    r"|(?:release|posting) date|last updated|(?:character set )?encoding) ?: \S[^?!]*$",
    re.IGNORECASE,
)
# What a picture left behind when the text was made from a web page: "cover.jpg (68K)".
IMAGE_NAMES = re.compile(
    r"(?:(?:[\w.-]+ \([0-9]+K\)|[\w-]+\.(?:jpg|gif|png))(?: Full Size)?(?: |$))+", re.IGNORECASE
)
