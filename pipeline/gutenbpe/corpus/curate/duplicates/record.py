"""Applies the cuts to a draft, and writes down each with the place of its twin in the splits."""

import json
from collections.abc import Iterator
from enum import IntEnum
from functools import cache
from pathlib import Path

import numpy as np

from gutenbpe.common.errors import GutenbpeError
from gutenbpe.corpus.curate import edits
from gutenbpe.corpus.curate.duplicates.draft import Draft, rows_of
from gutenbpe.corpus.document import Position
from gutenbpe.corpus.spans import Numbers, sizes
from gutenbpe.corpus.splits.dealing import Dealt, some
from gutenbpe.corpus.splits.index import SEPARATOR

VERSION = 1

_to_json = json.JSONEncoder(ensure_ascii=False).encode


class Reason(IntEnum):
    COPY = 0
    NEAR_COPY = 1
    COPIED_PASSAGE = 2
    OVERLAPS_TRAIN = 3
    OVERLAPS_HELD_OUT_ENTRY = 4


_REASONS = [reason.name.lower() for reason in Reason]


def apply_cuts(draft: Draft, cuts: Numbers, record: Path, dropped: Path) -> Dealt:
    """The cuts are in order, as rows of (start, end, twin's start, twin's end, reason)."""
    with open(dropped, "wb") as file:
        for blocks in draft.read_spans(cuts[:, :2]):
            file.writelines(blocks)
    left = sizes(_once_cut(draft.documents, cuts))
    _check_filled(draft, left)
    totals = {
        "version": VERSION,
        "documents": len(left),
        "bytes": len(draft.file),
        "documents_dropped": int((left == 0).sum()),
        "bytes_dropped": {
            name: int(sizes(cuts[cuts[:, 4] == reason]).sum())
            for reason, name in enumerate(_REASONS)
        },
    }

    @cache
    def origin(number: int) -> str:
        split, source, name, _ = draft.origins[number]
        return _to_json({"split": split, "source": source, "name": name})[1:-1]

    holders, kept = draft.document_at(cuts[:, [0, 2]]).T
    rows = zip(
        rows_of(cuts[:, 0] - draft.documents[holders, 0], sizes(cuts), cuts[:, 4]),
        rows_of(draft.origin_numbers[kept], draft.lines[kept]),
        _twin_spans(draft, cuts, left),
        strict=True,
    )
    counts = np.bincount(holders, minlength=len(left))
    with open(record, "w", encoding="utf-8") as lines:
        lines.write(f"{_to_json(totals)}\n")
        facts = rows_of(counts, left, draft.origin_numbers)
        for (split, document), (count, size, ours) in zip(draft.read(), facts, strict=True):
            spans = []
            for _ in range(count):
                (start, length, reason), (theirs, their_line), twin = next(rows)
                line = document.line
                if start:  # Only a section of a book loses a part.
                    text = b"".join(document.blocks)
                    line = document.source_map.line_at(Position().after(text[:start]))
                lines.write(
                    f'{{"reason": "{_REASONS[reason]}", {origin(ours)}, "line": {line}, '
                    f'"offset": {start}, "bytes": {length}, "kept": {{{origin(theirs)}, '
                    f'"line": {their_line}, "spans": [{twin}]}}}}\n'
                )
                spans.append((start, start + length))
            if size:
                yield split, edits.without(document, spans) if spans else document


def _once_cut(places: Numbers, cuts: Numbers) -> Numbers:
    """Where these places would be in the draft if the cuts were taken out of it."""
    starts, ends = np.append(0, cuts[:, 0]), np.append(0, cuts[:, 1])
    last = np.searchsorted(starts, places, side="right") - 1
    moved: Numbers = np.maximum(places, ends[last]) - np.cumsum(ends - starts)[last]
    return moved


def _twin_spans(draft: Draft, cuts: Numbers, left: Numbers) -> Iterator[str]:
    """For each cut, the [split, offset, bytes] of its twin in the finished splits, as JSON."""
    offsets = _offsets_in_splits(draft, left)
    starts, ends = cuts[:, 2], cuts[:, 3]
    first, last = draft.document_at(starts), draft.document_at(ends - 1)
    skipped = _once_cut(starts, cuts) - _once_cut(draft.documents[first, 0], cuts)
    for start, end, number, final, skip in rows_of(starts, ends, first, last, skipped):
        spans = []
        for each in range(number, final + 1):  # There are several in a file of many passages.
            stop = min(end, draft.documents.item(each, 1))
            split = draft.origins[draft.origin_numbers.item(each)].split
            spans.append(f'["{split}", {offsets.item(each) + skip}, {stop - start}]')
            start, skip = stop, 0
        yield ", ".join(spans)


def _offsets_in_splits(draft: Draft, left: Numbers) -> Numbers:
    """Where each document that stays will start in its split's text."""
    offsets = np.zeros_like(left)
    for split in dict.fromkeys(origin.split for origin in draft.origins):
        stays = draft.is_in(split) & (left > 0)
        steps = left[stays] + len(SEPARATOR)
        offsets[stays] = np.cumsum(steps) - steps
    return offsets


def _check_filled(draft: Draft, left: Numbers) -> None:
    for split in dict.fromkeys(origin.split for origin in draft.origins):
        if not left[draft.is_in(split)].any():
            sources = {origin.source for origin in draft.origins if origin.split == split}
            raise GutenbpeError(
                f"curate.duplicates: drop leaves nothing in {split}, since all of its text, from "
                f"{some(sorted(sources))}, is also in another split; add text that is no copy, "
                f"give split.{split} more, or set curate.duplicates to keep"
            )
