"""Checks a ledger against the finished splits. It shares no code with what made the cuts."""

import hashlib
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from itertools import starmap, zip_longest
from operator import eq
from pathlib import Path
from typing import Any, BinaryIO

import stringzilla

from gutenbpe.common.errors import GutenbpeError
from gutenbpe.corpus.document import cut_passages
from gutenbpe.corpus.splits import SEPARATOR

_NEEDS_TWIN = ("copy", "near_copy", "copied_passage", "overlaps_train", "overlaps_held_out_entry")
_BLOCK_BYTES = 1 << 20
_PROBES, _PROBE_BYTES = 32, 9
_ASCII_MARKS = bytes(byte for byte in range(128) if not bytes([byte]).isalnum())
_OTHER_MARK = re.compile(r"[^\0-\x7f\w]")

_Spans = Sequence[tuple[BinaryIO, int, int]]
"""The parts of a text, each as a file, an offset and a size."""


def verify_ledger(
    ledger: Path, splits: Mapping[str, tuple[Path, Path]], sizes: Mapping[str, int], dropped: Path
) -> None:
    """Raise unless each source's bytes add up, and each copy or overlap has its twin.

    `splits` gives each split's text and index, and `sizes` the bytes of each source. The file
    `dropped` holds the text of the copies and overlaps, in the ledger's order.
    """
    found: Counter[str] = Counter()
    for text, index in splits.values():
        found.update(_bytes_by_source(text, index))
    with ExitStack() as stack:
        texts = {name: stack.enter_context(open(text, "rb")) for name, (text, _) in splits.items()}
        cuts, offset = None, 0
        for row in _rows(ledger):
            found[row["source"]] += row["bytes"]
            if row["reason"] not in _NEEDS_TWIN:
                continue
            cuts = cuts or stack.enter_context(open(dropped, "rb"))
            ours = [(cuts, offset, row["bytes"])]
            theirs = [(texts[split], at, size) for split, at, size in row["kept"]["spans"]]
            offset += row["bytes"]
            if not _is_twin(ours, theirs, is_exact=row["reason"] == "copy"):
                raise _fault(
                    f"{row['source']}, line {row['line']}, was dropped as {row['reason']}, "
                    "but its twin is not in the splits"
                )
    for source in sorted({*sizes, *found}):
        if (size := sizes.get(source, 0)) != found[source]:
            raise _fault(
                f"{source} has {size:,} bytes, but the splits and the drops hold {found[source]:,}"
            )


def _bytes_by_source(text: Path, index: Path) -> Counter[str]:
    """Add up each source's bytes in an index, and check that the index covers the whole text."""
    sizes: Counter[str] = Counter()
    start = 0
    for entry in _rows(index):
        if entry["offset"] != start:
            raise _fault(f"{index} has no document at byte {start:,}")
        sizes[entry["source"]] += entry["bytes"]
        start += entry["bytes"] + len(SEPARATOR)
    if text.stat().st_size != max(start - len(SEPARATOR), 0):
        raise _fault(f"{text} is not as long as its documents")
    return sizes


def _rows(path: Path) -> Iterator[Any]:
    """Parse the lines of a JSON Lines file after the first, many at once for speed."""
    with open(path, "rb") as file:
        file.readline()
        while lines := file.readlines(1 << 16):
            yield from json.loads(b"[%b]" % b",".join(lines))


def _is_twin(ours: _Spans, theirs: _Spans, *, is_exact: bool) -> bool:
    if all(starmap(eq, zip_longest(_blocks(ours), _blocks(theirs)))):
        return True
    return (_are_equal if is_exact else _is_in)(_blocks(ours), _blocks(theirs))


def _blocks(spans: _Spans) -> Iterator[bytes]:
    for file, offset, size in spans:
        file.seek(offset)
        while block := file.read(min(size, _BLOCK_BYTES)):
            size -= len(block)
            yield block


def _are_equal(ours: Iterable[bytes], theirs: Iterable[bytes]) -> bool:
    """Whether two texts have the same characters, apart from whitespace and normal form."""
    digests = hashlib.sha256(), hashlib.sha256()
    for digest, blocks in zip(digests, (ours, theirs), strict=True):
        for _, passage in cut_passages(blocks, _BLOCK_BYTES):
            text = unicodedata.normalize("NFD", passage.decode(errors="replace"))
            digest.update("".join(text.split()).encode())
    return digests[0].digest() == digests[1].digest()


def _is_in(ours: Iterable[bytes], theirs: Iterable[bytes]) -> bool:
    """Whether the twin has a fair part of some short stretches, spread over the text's letters.

    A near copy may differ in a fifth of its letters, and each difference spoils a stretch.
    """
    text, twin = _letters(ours), _letters(theirs)
    size = min(_PROBE_BYTES, len(text) // 3)
    starts = [(len(text) - size) * number // (_PROBES - 1) for number in range(_PROBES)]
    found = (stringzilla.contains(twin, text[start : start + size]) for start in starts)
    return not size or 4 * sum(found) >= _PROBES


def _letters(blocks: Iterable[bytes]) -> bytes:
    text = unicodedata.normalize("NFD", b"".join(blocks).decode(errors="replace"))
    rest = text.encode().lower().translate(None, _ASCII_MARKS)
    return rest if rest.isascii() else _OTHER_MARK.sub("", rest.decode()).encode()


def _fault(what: str) -> GutenbpeError:
    return GutenbpeError(
        f"the ledger does not balance: {what}. Your sources are unharmed. This is a fault in "
        "gutenbpe, so please report it; `curate.duplicates: keep` may get round it"
    )
