r"""Custom patterns, translated between the `regex` package and the engines of other libraries.

tokenizers 0.x runs Oniguruma; tokenizers 1 and tiktoken run fancy-regex. They read much of the
syntax differently: `{1,3}+`, `^`, `$`, `\w`, `\xe9`, `[a&&b]`, case folding. Each piece of a
pattern is kept if all of them agree on it, rewritten if it has an exact equivalent, and otherwise
refused. What is left is the engines' Unicode versions, which differ in the newest characters.
"""

import re
from functools import cache
from typing import NamedTuple

from gutenbpe.bpe.patterns import BUILT_IN, EQUIVALENTS, PUBLISHED, WIDE_STEPS, in_turn
from gutenbpe.common.errors import GutenbpeError

OURS, ONIGURUMA, FANCY = "regex", "oniguruma", "fancy_regex"

PROPERTIES = (
    "L|Lu|Ll|Lt|Lm|Lo|M|Mn|Mc|Me|N|Nd|Nl|No|P|Pc|Pd|Ps|Pe|Pi|Pf|Po|S|Sm|Sc|Sk|So|Z|Zs|Zl|Zp|Cc|Cf|"
    "Co|Alphabetic|Arabic|Cyrillic|Devanagari|Greek|Han|Hangul|Hebrew|Hiragana|Katakana|Latin|Thai"
)
_MAX_DEPTH = 40
_MAX_REPEAT = 1000

_ESCAPE = r"\\(?:[pPxN]\{[^{}]*\}|[pP]\w|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.)"
_CLASS = r"\[\^?+\]?+(?:\\.|\[:\^?\w+:\]|[^\]\\])*+\]"
_CHARACTER = re.compile(rf"{_CLASS}|{_ESCAPE}|[^\[\\(){{|*+?]", re.DOTALL)
_PLAIN_MEMBERS = re.compile(r"(?:\\.|(?!&&)[^\[\]\\])+", re.DOTALL)
_CLASS_OPENING = re.compile(r"\[(?!:)(\^?+)(?!\])")
_AND, _CLASS_CLOSING = re.compile("&&(?!&)"), re.compile(r"\]")
_MEMBER = re.compile(rf"({_ESCAPE}|[^\[\]\\-])(?:-({_ESCAPE}|[^\[\]\\-]))?", re.DOTALL)
_SHARED_SET = re.compile(rf"\\[sSdD]|\\[pP]\{{(?:{PROPERTIES})\}}")
_ONE_OF_A_SET = re.compile(r"\[.*|\\[pPN].+|\\[ahvwW]|[^\\]", re.DOTALL)
_GROUP = re.compile(r"\((?:\?(?:[:>=!]|<[=!]|P?<\w+>|(?P<flags>[is]+):)|(?![?*]))")
_FLAGS = re.compile(r"\(\?([is]+)\)")
_REPEAT = re.compile(r"(?:[*+?]|\{(?=,?[0-9])([0-9]{0,9})(,?)([0-9]{0,9})\})([?+]?)")
# Case folding differs on İ and on ligatures such as ﬆ, none of which these letters can match.
_CONTRACTION = r"'?(?:[sdmt]|\[sdmt\]|ll|ve|re)"
_CONTRACTIONS = re.compile(rf"\(\?i:{_CONTRACTION}(?:\|{_CONTRACTION})*\)")

_LETTERS = r"\p{Alphabetic}\p{M}\p{Nd}\p{Pc}"
# The members of `\w`: inside a class, and alone.
_WORD = {
    OURS: (rf"{_LETTERS}\u200c\u200d",) * 2,
    FANCY: (rf"{_LETTERS}\u200c\u200d",) * 2,
    ONIGURUMA: (_LETTERS, rf"{_LETTERS}\u00b2\u00b3\u00b9\u00bc-\u00be"),
}
_ANCHORS = {
    OURS: {"^": r"\A", r"\A": r"\A", "$": r"(?=\n?\z)", r"\Z": r"\z", r"\z": r"\z"},
    FANCY: {"^": r"\A", r"\A": r"\A", "$": r"\Z", r"\z": r"\Z"},
    ONIGURUMA: {
        "^": r"(?:\A|(?<=\n)(?!\Z))",
        r"\A": r"\A",
        "$": r"(?=\n|\Z)",
        r"\Z": "$",
        r"\z": r"\Z",
    },
}


def export(expression: str) -> str:
    """Rewrite one step so that Oniguruma and fancy-regex both read it as `regex` does."""
    if (ours := in_turn([expression])) in PUBLISHED:
        return PUBLISHED[ours]
    is_portable = expression in EQUIVALENTS or expression in WIDE_STEPS
    return expression if is_portable else _Translation(expression, OURS).run()


def adopt(expression: str, dialect: str) -> str:
    """Rewrite another engine's pattern so that `regex` reads it as that engine does."""
    is_tiktokens = dialect == FANCY and expression == BUILT_IN["cl100k"]
    if (
        is_tiktokens
        or expression in EQUIVALENTS
        or expression in (*PUBLISHED.values(), *WIDE_STEPS)
    ):
        return in_turn([expression])
    return _Translation(expression, dialect).run()


class _Piece(NamedTuple):
    text: str
    can_be_empty: bool


class _Translation:
    """A recursive descent over one pattern."""

    def __init__(self, source: str, dialect: str) -> None:
        self.source = source
        self.dialect = dialect
        self.position = 0

    def run(self) -> str:
        flags = self._take(_FLAGS) if self.dialect == OURS else None
        whole = self._alternatives(flags[1] if flags else "", 0)
        if self.position < len(self.source):
            raise self._refusal(self.source[self.position :])
        if whole.can_be_empty:
            raise GutenbpeError(
                "the pattern can match the empty string, after which regex engines go on "
                "differently; make every alternative take a character"
            )
        return whole.text

    def _alternatives(self, flags: str, depth: int) -> _Piece:
        branches: list[list[_Piece]] = [[]]
        while (following := self.source[self.position : self.position + 1]) not in ("", ")"):
            if following == "|":
                self.position += 1
                branches.append([])
            else:
                branches[-1].append(self._repeated(flags, depth))
        return _Piece(
            "|".join("".join(piece.text for piece in branch) for branch in branches),
            any(all(piece.can_be_empty for piece in branch) for branch in branches),
        )

    def _repeated(self, flags: str, depth: int) -> _Piece:
        start = self.position
        atom = self._atom(flags, depth)
        if not (repeat := self._take(_REPEAT)):
            return atom
        least, comma, most, mode = repeat.groups()
        if atom.can_be_empty or max(int(least or 0), int(most or 0)) > _MAX_REPEAT:
            raise self._refusal(self.source[start : self.position])
        if least is None:
            return _Piece(atom.text + repeat[0], not repeat[0].startswith("+"))
        counted = f"{atom.text}{{{least or 0}{comma}{most}}}"
        can_be_empty = int(least or 0) == 0
        if self.dialect == ONIGURUMA and mode == "+":
            return _Piece(f"(?:{counted})+", can_be_empty)
        if self.dialect == ONIGURUMA and mode and not comma:  # optional in 0.x, and lazy in 1
            raise self._refusal(repeat[0])
        if mode == "+":
            return _Piece(f"(?>{counted})", can_be_empty)
        return _Piece(counted + (mode if comma else ""), can_be_empty)

    def _atom(self, flags: str, depth: int) -> _Piece:
        if contractions := self._take(_CONTRACTIONS):
            return _Piece(contractions[0], False)
        if opening := self._take(_GROUP):
            return self._group(opening, flags, depth)
        if self.dialect != OURS and (opening := self._take(_CLASS_OPENING)):
            return _Piece(self._compound_class(opening, depth), False)
        if not (found := self._take(_CHARACTER)):
            raise self._refusal(self.source[self.position : self.position + 8])
        text = found[0]
        if text in _ANCHORS[self.dialect]:
            return _Piece(_ANCHORS[self.dialect][text], True)
        if text in (r"\b", r"\B"):
            word = f"[{_WORD[self.dialect][1]}]"
            inside, outside = ("!", "=") if text == r"\b" else ("=", "!")
            return _Piece(f"(?:(?<={word})(?{inside}{word})|(?<!{word})(?{outside}{word}))", True)
        shared = self._shared(text)
        if shared is not None and not ("i" in flags or ("s" in flags and text == ".")):
            return _Piece(shared, False)
        if self.dialect == OURS and (shared is not None or _ONE_OF_A_SET.fullmatch(text)):
            return _Piece(_listed(text, flags), False)
        raise self._refusal(text)

    def _group(self, opening: re.Match[str], flags: str, depth: int) -> _Piece:
        if depth > _MAX_DEPTH or (opening["flags"] and self.dialect != OURS):
            raise self._refusal(opening[0])
        inner = self._alternatives(flags + (opening["flags"] or ""), depth + 1)
        source = self.source[opening.end() : self.position]
        looks_behind = opening[0] in ("(?<=", "(?<!")
        # Behind the position, every engine has its own rules for anything but plain characters.
        is_plain = not re.search(r"[(*+?{^$]|\\[AZzbB]", re.sub(r"\\[^AZzbB]\{.*?\}", "", source))
        if self.position == len(self.source) or (looks_behind and not is_plain):
            raise self._refusal(opening[0] + source)
        self.position += 1
        looks = looks_behind or opening[0] in ("(?=", "(?!")
        kind = opening[0] if looks or opening[0] == "(?>" else "(?:"
        return _Piece(f"{kind}{inner.text})", looks or inner.can_be_empty)

    def _compound_class(self, opening: re.Match[str], depth: int) -> str:
        """In the other engines a class may hold classes, and `&&` takes what two lists share."""
        operands = [self._united(opening, depth)]
        while self._take(_AND):
            operands.append(self._united(opening, depth))
        if not self._take(_CLASS_CLOSING):
            raise self._class_refusal(opening)
        *others, whole = operands
        if others:
            whole = f"(?:{''.join(f'(?={each})' for each in others)}{whole})"
        if not opening[1]:
            return whole
        return f"[^{whole[1:]}" if _is_a_list(whole) else rf"(?:(?!{whole})[\s\S])"

    def _united(self, opening: re.Match[str], depth: int) -> str:
        """The members and inner classes up to the next `&&` or closing bracket, as one."""
        parts: list[str | None] = []
        while depth <= _MAX_DEPTH:
            if inner := self._take(_CLASS_OPENING):
                parts.append(self._compound_class(inner, depth + 1))
            elif members := self._take(_PLAIN_MEMBERS):
                is_whole = members.start() == opening.end() and self.source.startswith(
                    "]", members.end()
                )
                dangles = "-" in (members[0][0], members[0][-1]) and not is_whole
                listed = re.sub(r"^\^", r"\\^", members[0])
                parts.append(None if dangles else self._class(f"[{listed}]"))
            else:
                break
        known = [part for part in parts if part is not None]
        if not known or None in parts:
            raise self._class_refusal(opening)
        if len(known) == 1:
            return known[0]
        if all(_is_a_list(part) and not re.search(r"^\[-|-\]$", part) for part in known):
            return f"[{''.join(part[1:-1] for part in known)}]"
        return f"(?>{'|'.join(known)})"

    def _class_refusal(self, opening: re.Match[str]) -> GutenbpeError:
        whole = _CHARACTER.match(self.source, opening.start())
        return self._refusal(whole[0] if whole else self.source[opening.start() :])

    def _shared(self, text: str) -> str | None:
        """Rewrite one character or set for the other side, or give None if it has no plain form."""
        if text in (r"\w", r"\W"):
            return f"[{'^' if text[1] == 'W' else ''}{_WORD[self.dialect][1]}]"
        if text in ("]", "}"):
            return f"\\{text}"
        if text.startswith("["):
            return self._class(text)
        return text if _SHARED_SET.fullmatch(text) else self._character(text)

    def _class(self, text: str) -> str | None:
        opening = "[^" if text.startswith("[^") else "["
        body = text[len(opening) : -1]
        if not body or re.search(r"&&|--|~~|\|\||^:", body):  # set operations, in some engines
            return None
        members = []
        position = 0
        while position < len(body):
            if body[position] == "-" and position in (0, len(body) - 1):
                members.append("-")
                position += 1
                continue
            found = _MEMBER.match(body, position)
            if found is None or (member := self._member(found[1], found[2])) is None:
                return None
            members.append(member)
            position = found.end()
        return f"{opening}{''.join(members)}]"

    def _member(self, first: str, last: str | None) -> str | None:
        if last is not None:
            low, high = self._character(first), self._character(last)
            return f"{low}-{high}" if low and high else None
        if first == r"\w":
            return _WORD[self.dialect][0]
        return first if _SHARED_SET.fullmatch(first) else self._character(first)

    def _character(self, text: str) -> str | None:
        if len(text) == 1:
            return None if "\ud800" <= text <= "\udfff" else text
        if re.fullmatch(r"\\(?:[fnrt$()*+.?^{|}\[\]\\-]|x[0-7][0-9a-fA-F])", text):
            return text
        if re.fullmatch(r"\\[ !\"#%&',/:;=@_`~]", text) or (
            text in (r"\<", r"\>") and self.dialect != FANCY
        ):
            return rf"\x{ord(text[1]):02x}"
        found = re.fullmatch(r"\\(?:[xuU]([0-9a-fA-F]{2,8})|x\{([0-9a-fA-F]{1,8})\})", text)
        if found is None or (self.dialect == ONIGURUMA and found[1] and text[1] != "u"):
            return None  # to Oniguruma, \xe9 is a byte
        point = int(found[1] or found[2], 16)
        if 0xD800 <= point <= 0xDFFF or point > 0x10FFFF:
            return None
        return _escaped(point) if self.dialect == OURS or point <= 0xFFFF else rf"\U{point:08x}"

    def _take(self, expression: re.Pattern[str]) -> re.Match[str] | None:
        if found := expression.match(self.source, self.position):
            self.position = found.end()
        return found

    def _refusal(self, part: str) -> GutenbpeError:
        return GutenbpeError(
            f"the pattern uses '{part[:60]}', which `regex`, Oniguruma and fancy-regex may read "
            "differently; write the pattern without it"
        )


def _is_a_list(text: str) -> bool:
    """Whether it is a class that is not negated."""
    return text.startswith("[") and not text.startswith("[^")


def _escaped(point: int) -> str:
    return rf"\u{point:04x}" if point <= 0xFFFF else rf"\x{{{point:x}}}"


@cache
def _every_character() -> str:
    return "".join(map(chr, [*range(0xD800), *range(0xE000, 0x110000)]))


def _listed(atom: str, flags: str) -> str:
    """A class that lists the very characters which `regex` takes `atom` to match."""
    import regex

    runs = [run[0] for run in regex.finditer(f"(?{flags}:{atom})+", _every_character())]
    ends = [dict.fromkeys((ord(run[0]), ord(run[-1]))) for run in runs]
    ranges = ["-".join(map(_escaped, each)) for each in ends]
    return f"[{''.join(ranges)}]" if ranges else r"[^\s\S]"
