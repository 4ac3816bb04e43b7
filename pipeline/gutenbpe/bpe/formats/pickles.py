"""Pickled vocabularies and merges, as CS336 assignments save them, read without unpickling.

Even an Unpickler that refuses every import can be made to allocate gigabytes or to overflow the C
stack. So this follows only the few opcodes that collections of bytes and integers need.
"""

import pickletools
import warnings
from typing import Any

from gutenbpe.bpe.formats.shared import brief
from gutenbpe.bpe.limits import MAX_VOCAB_BYTES, MAX_VOCAB_SIZE
from gutenbpe.common.errors import GutenbpeError

MAX_OPCODES = 10_000_000
"""Enough for a million merges. Each opcode can make an object many times its own size."""

# Protocol 2 and later, then how protocols 0 and 1 open a dict and a list.
_OPENINGS = (b"\x80", b"(dp0\n", b"(lp0\n", b"}q\x00", b"]q\x00")
_INTEGERS = {"INT", "LONG", "BININT", "BININT1", "BININT2", "LONG1", "LONG4"}
_STRINGS = {
    *("SHORT_BINBYTES", "BINBYTES", "BINBYTES8"),
    *("UNICODE", "SHORT_BINUNICODE", "BINUNICODE", "BINUNICODE8"),
}
_ENCODE = object()
"""Stands for `_codecs.encode`, which protocols 0 to 2 call to make bytes."""


def is_pickle(data: bytes) -> bool:
    return data.startswith(_OPENINGS)


def parse_vocab(data: bytes) -> dict[int, bytes]:
    vocab = _read(data)
    if type(vocab) is not dict:
        raise GutenbpeError(f"the vocabulary must be {{id: bytes}}, not {brief(vocab)}")
    for token_id, token in vocab.items():
        if type(token) is not bytes:
            raise GutenbpeError(f"token {token_id} must be bytes, not {brief(token)}")
    _check_total(sum(map(len, vocab.values())))
    return vocab


def parse_merges(data: bytes) -> list[tuple[bytes, bytes]]:
    merges = _read(data)
    if type(merges) not in (list, tuple):
        raise GutenbpeError(f"the merges must be [(bytes, bytes)], not {brief(merges)}")
    for rank, pair in enumerate(merges):
        is_pair = type(pair) in (list, tuple) and len(pair) == 2
        if not is_pair or not type(pair[0]) is type(pair[1]) is bytes:
            raise GutenbpeError(f"merge {rank} must be a pair of bytes, not {brief(pair)}")
    _check_total(sum(len(a) + len(b) for a, b in merges))
    return [(a, b) for a, b in merges]


def _check_total(size: int) -> None:
    """Refuse tokens over the limit in all. A small pickle can repeat one large token."""
    if size > MAX_VOCAB_BYTES:
        raise GutenbpeError(
            f"the tokens take more than the limit of {MAX_VOCAB_BYTES >> 20} MiB of memory"
        )


def _read(data: bytes) -> Any:
    machine = _Machine()
    try:
        with warnings.catch_warnings(action="ignore"):  # about escapes in a damaged string
            for count, (opcode, argument, _) in enumerate(pickletools.genops(data)):
                if count == MAX_OPCODES:
                    raise GutenbpeError(f"the pickle is over the limit of {count:,} opcodes")
                machine.step(opcode.name, argument)
        (result,) = machine.stack
    except GutenbpeError:
        raise
    except (ValueError, LookupError, OverflowError) as error:
        raise GutenbpeError(f"the pickle is damaged or cut off: {error}") from None
    return result


class _Machine:
    """The pickle machine, for data alone. It never hashes a tuple, which would recurse."""

    def __init__(self) -> None:
        self.stack: list[Any] = []
        self.marks: list[int] = []
        self.memo: dict[int, Any] = {}
        self.encoded: dict[str, bytes] = {}

    def step(self, name: str, argument: Any) -> None:
        stack = self.stack
        match name:
            case _ if name in _STRINGS:
                stack.append(argument)
            case _ if name in _INTEGERS:
                stack.append(_small(argument))
            case "MEMOIZE":
                self.memo[len(self.memo)] = stack[-1]
            case "PUT" | "BINPUT" | "LONG_BINPUT":
                self.memo[_small(argument)] = stack[-1]
            case "GET" | "BINGET" | "LONG_BINGET":
                stack.append(self.memo[argument])
            case "PROTO" | "FRAME" | "STOP":
                pass
            case "MARK":
                self.marks.append(len(stack))
            case "EMPTY_DICT" | "DICT":
                stack.append(_filled({}, self._take(None if name == "DICT" else 0)))
            case "EMPTY_LIST" | "LIST":
                stack.append(self._take(None if name == "LIST" else 0))
            case "EMPTY_TUPLE" | "TUPLE1" | "TUPLE2" | "TUPLE3" | "TUPLE":
                count = {"EMPTY_TUPLE": 0, "TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3}.get(name)
                stack.append(tuple(self._take(count)))
            case "APPEND" | "APPENDS":
                items = self._take(1 if name == "APPEND" else None)
                self._top(list).extend(items)
            case "SETITEM" | "SETITEMS":
                items = self._take(2 if name == "SETITEM" else None)
                _filled(self._top(dict), items)
            case "GLOBAL" if argument == "_codecs encode":
                stack.append(_ENCODE)
            case "REDUCE":
                stack.append(self._encoded_bytes(*self._take(2)))
            case "GLOBAL" | "INST":
                raise _refusal(brief(argument.replace(" ", ".")))
            case "STACK_GLOBAL":
                raise _refusal(brief(".".join(x for x in self._take(2) if type(x) is str)))
            case _:
                raise _refusal(f"the opcode {name}")

    def _take(self, count: int | None) -> list[Any]:
        """Pop so many items, or with None all since the last mark."""
        start = self.marks.pop() if count is None else len(self.stack) - count
        if not 0 <= start <= len(self.stack):
            raise ValueError("it uses a value that it never made")
        items = self.stack[start:]
        del self.stack[start:]
        return items

    def _top(self, kind: type) -> Any:
        if type(self.stack[-1]) is not kind:
            raise ValueError(f"it adds to something that is no {kind.__name__}")
        return self.stack[-1]

    def _encoded_bytes(self, function: object, arguments: Any) -> bytes:
        match arguments:
            case (str(text), "latin1") if function is _ENCODE:
                if text not in self.encoded:
                    self.encoded[text] = text.encode("latin-1")
                return self.encoded[text]
        raise _refusal("a call")


def _small(value: int) -> int:
    if type(value) is not int or not 0 <= value < 16 * MAX_VOCAB_SIZE:
        shown = repr(value) if value.bit_length() < 100 else "a huge number"
        raise GutenbpeError(f"it holds {shown}; ids are integers from 0 to {MAX_VOCAB_SIZE - 1}")
    return value


def _filled(target: dict[int, Any], items: list[Any]) -> dict[int, Any]:
    for key, value in zip(items[::2], items[1::2], strict=True):
        if type(key) is not int:
            raise GutenbpeError(
                f"the vocabulary must be {{id: bytes}}, and has the key {brief(key)}"
            )
        target[key] = value
    return target


def _refusal(what: str) -> GutenbpeError:
    return GutenbpeError(
        f"the pickle needs {what}, and loading never runs code; pickle a plain dict of "
        "{id: bytes} and a plain list of (bytes, bytes)"
    )
