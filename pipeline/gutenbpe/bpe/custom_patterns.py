"""Runs a user's own expression, and finds where it lets a long text be cut.

The expression runs in the `regex` package, which holds the GIL, under a time limit.

A text may be cut at a seam, which lies between two characters. No attempt at a match can tell a
seam from the end of the text on its left, or from the start on its right, so each side has the
matches that it has in the whole. That is proved from the expression. One with syntax that is not
known here has no seams.
"""

import re
import signal
import threading
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, NamedTuple

from gutenbpe.bpe.limits import PATTERN_SECONDS, PATTERN_SECONDS_PER_MB
from gutenbpe.bpe.patterns import PREFIX_SPACE, steps
from gutenbpe.common.errors import GutenbpeError, InvalidTextError

if TYPE_CHECKING:
    import regex


_WORTH_AN_ALARM = 1024  # bytes
_SPACE_ADDED = 1 << 31  # kSpaceAdded in splitter.hpp
_LONGEST_FINDALL = 8 << 20  # its list of matches takes some 15 times the text's memory

_CANDIDATE = re.compile(r"(?<=\S)\s|(?<=\w)\W")
_ONE_CHARACTER = (
    r"\[\^?+\]?+(?:\\.|\[:\^?\w+:\]|[^\]\\])*+\]|\\[pPN]\{[^{}]*\}|\\[pP]\w|\\x[0-9a-fA-F]{2}"
    r"|\\u[0-9a-fA-F]{4}|\\U[0-9a-fA-F]{8}|\\[dDsSwWfnrtv\W]|[^\[\\(){|*+?^$]"
)
_ITEM = re.compile(
    rf"(?P<character>{_ONE_CHARACTER})|\(\?<[=!](?P<behind>{_ONE_CHARACTER})\)"
    r"|(?P<flags>\(\?[is]+\))|(?P<ahead>\(\?[=!])|(?P<group>\((?:\?(?:[is]*:|>|P?<\w+>)|(?![?*])))"
    r"|(?P<end>\$|\\[zZ])|(?P<boundary>\\b)",
    re.DOTALL,
)
_REPEAT = re.compile(r"(?:[*+?]|\{[0-9]*,?[0-9]*\})[?+]?")


def chunk_lengths(expression: str, segments: list[bytes]) -> bytes:
    """The length in characters of every chunk, as uint32. Skipped text is a chunk of its own."""
    import regex

    compiled = [None if step == PREFIX_SPACE else regex.compile(step) for step in steps(expression)]
    lengths = array("I")
    with _alarm(wanted=sum(map(len, segments)) >= _WORTH_AN_ALARM) as has_alarm:
        for segment in segments:
            try:
                text = segment.decode()
            except UnicodeDecodeError:
                raise InvalidTextError("the text is not valid UTF-8; convert it first") from None
            seconds = PATTERN_SECONDS + PATTERN_SECONDS_PER_MB * len(segment) / 1e6
            try:
                if has_alarm:
                    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
                lengths += _in_turn(compiled, text, None if has_alarm else seconds)
            except TimeoutError:
                raise GutenbpeError(
                    f"the pattern {expression!r} passed its limit of {seconds:.0f} s on a text of "
                    f"{len(segment):,} bytes; it probably backtracks, so make its repeats "
                    "possessive"
                ) from None
    return lengths.tobytes()


def _in_turn(
    patterns: "list[regex.Pattern[str] | None]", text: str, timeout: float | None
) -> "array[int]":
    """The chunks' lengths, where each pattern cuts the pieces of the one before it.

    None stands for PREFIX_SPACE.
    """
    if not patterns:
        return array("I", [len(text)])
    first, *rest = patterns
    if first is None:
        if text.startswith(" "):
            return _in_turn(rest, text, timeout)
        lengths = _in_turn(rest, " " + text, timeout)
        lengths[0] |= _SPACE_ADDED
        return lengths
    pieces = _lengths(first, text, timeout)
    if not rest:
        return pieces
    lengths = array("I")
    for start, end in pairwise(accumulate(pieces, initial=0)):
        lengths += _in_turn(rest, text[start:end], timeout)
    return lengths


def _lengths(pattern: "regex.Pattern[str]", text: str, timeout: float | None) -> "array[int]":
    """The lengths of the pattern's matches, and of the text that it skips between them."""
    if not pattern.groups and len(text) <= _LONGEST_FINDALL:
        found = pattern.findall(text, timeout=timeout, concurrent=False)
        lengths = array("I", filter(None, map(len, found)))
        if sum(lengths) == len(text):
            return lengths
    lengths = array("I")
    done = 0
    for match in pattern.finditer(text, timeout=timeout, concurrent=False):
        start, end = match.span()
        if end > max(start, done):
            if start > done:
                lengths.append(start - done)
            lengths.append(end - max(start, done))
            done = end
    if done < len(text):
        lengths.append(len(text) - done)
    return lengths


@contextmanager
def _alarm(*, wanted: bool) -> Iterator[bool]:
    """Borrow the CPU timer to raise TimeoutError, if this thread can and nobody else uses it.

    `regex` has a timeout of its own, but that makes a system call for every match, which takes
    several times as long as matching does.
    """
    can_handle = wanted and threading.current_thread() is threading.main_thread()
    if not can_handle or signal.getsignal(signal.SIGVTALRM) != signal.SIG_DFL:
        yield False
        return
    signal.signal(signal.SIGVTALRM, _time_out)
    try:
        yield True
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, signal.SIG_DFL)


def _time_out(*_: object) -> None:
    raise TimeoutError


def last_seams(expression: str, tail: bytes) -> Iterator[int]:
    """Yield the offsets of the seams in some UTF-8, the last first.

    `tail` may start or end in the middle of a character.
    """
    text = tail.decode(errors="surrogateescape")
    for match in reversed(list(_CANDIDATE.finditer(text))):
        at = match.start()
        if _is_seam(expression, text[at - 1], text[at]):
            yield len(text[:at].encode(errors="surrogateescape"))


@lru_cache(maxsize=4096)
def _is_seam(expression: str, left: str, right: str) -> bool:
    try:
        for step in steps(expression):
            if step != PREFIX_SPACE:
                _Proof(step, left, right).run()
    except (_NoProofError, RecursionError):
        return False
    return True


class _NoProofError(Exception):
    pass


class _Part(NamedTuple):
    """What a part of an expression might do."""

    takes_nothing: bool = True
    sees_right_first: bool = False
    """Its first test might come out differently on `right` than at the end of the text."""
    takes_left_last: bool = False


class _Proof:
    """Proves that there is a seam between the characters `left` and `right`.

    It descends through the expression, and fails if `right` might be tested just after `left` is
    taken.
    """

    def __init__(self, source: str, left: str, right: str) -> None:
        self.source, self.left, self.right = source, left, right
        self.position = 0
        self.flags = ("", "(?i)", "(?s)") if re.search(r"\(\?[is]", source) else ("",)

    def run(self) -> None:
        self._alternatives()
        if self.position < len(self.source):
            raise _NoProofError

    def _alternatives(self) -> _Part:
        branches = [_Part()]
        while (following := self.source[self.position : self.position + 1]) not in ("", ")"):
            if following == "|":
                self.position += 1
                branches.append(_Part())
            else:
                branches[-1] = _joined(branches[-1], self._repeated())
        return _Part(*map(any, zip(*branches, strict=True)))

    def _repeated(self) -> _Part:
        part = self._item()
        if not (repeat := _REPEAT.match(self.source, self.position)):
            return part
        if repeat[0].startswith("{}"):  # plain text
            raise _NoProofError
        self.position = repeat.end()
        if not repeat[0].startswith("?"):
            part = _joined(part, part._replace(takes_nothing=True))
        return part if re.match(r"\+|\{[1-9]", repeat[0]) else part._replace(takes_nothing=True)

    def _item(self) -> _Part:
        if not (item := _ITEM.match(self.source, self.position)):
            raise _NoProofError
        self.position = item.end()
        if atom := item["character"]:
            return _Part(False, self._matches(atom, self.right), self._matches(atom, self.left))
        if item["group"] or item["ahead"]:
            inner = self._alternatives()
            self.position += 1
            return inner if item["group"] else _Part(sees_right_first=inner.sees_right_first)
        looks_back_at = item["behind"] or (item["boundary"] and r"\w")
        if looks_back_at and self._matches(looks_back_at, self.left):
            raise _NoProofError
        sees_word = item["boundary"] and self._matches(r"\w", self.right)
        return _Part(sees_right_first=bool(item["end"] or sees_word))

    def _matches(self, atom: str, character: str) -> bool:
        import regex

        try:
            return any(regex.match(flags + atom, character) for flags in self.flags)
        except regex.error:
            raise _NoProofError from None


def _joined(first: _Part, second: _Part) -> _Part:
    """What two parts might do in sequence. The proof fails if they might span the seam."""
    if first.takes_left_last and second.sees_right_first:
        raise _NoProofError
    return _Part(
        first.takes_nothing and second.takes_nothing,
        first.sees_right_first or (first.takes_nothing and second.sees_right_first),
        second.takes_left_last or (second.takes_nothing and first.takes_left_last),
    )
