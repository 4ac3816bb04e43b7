"""Chooses the text to score on: a sample of each group that neither side was trained on."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from gutenbpe.audit.diff.sampling import Piece, Sampler
from gutenbpe.audit.diff.seen import without_split
from gutenbpe.audit.diff.sides import Side
from gutenbpe.common.files import sha256_file
from gutenbpe.corpus.curate.languages import language_code
from gutenbpe.corpus.splits.index import Entry, read_documents, read_index
from gutenbpe.provenance.placeholders import has_placeholders
from gutenbpe.provenance.record import Provenance
from gutenbpe.userfiles.options import ReadOptions
from gutenbpe.userfiles.reader import Reader
from gutenbpe.workspace.listing import input_files
from gutenbpe.workspace.paths import Workspace


@dataclass(frozen=True)
class HeldOut:
    pieces: list[Piece]
    strides: Mapping[str, int]
    """A group's pieces stand for so many times as much text."""
    left_out_share: float
    """Of the text on offer, for having been trained on."""


def of_splits(
    workspaces: Sequence[Workspace], training: Sequence[Workspace], sides: Sequence[Side]
) -> HeldOut:
    """From the val split of each workspace. Test stays unscored, for a final figure."""
    pools = distinct(workspaces, "val")
    sampler, ruled_out = Sampler(), 0
    for pool, ws in enumerate(pools):
        group_of, may_be_seen = _grouping(ws, sides), _seen_by_record(ws, sides)
        documents = read_documents(ws.split_text("val"), ws.split_index("val"))
        for entry, text in zip(read_index(ws.split_index("val")), documents, strict=True):
            if may_be_seen(entry):
                ruled_out += entry.bytes
            else:
                sampler.add(group_of(entry), [text] if isinstance(text, bytes) else text, pool)
    sample = sampler.pieces()
    first = [piece for piece in sample if not piece.pool]
    # Text that both sides hold out counts once.
    second = without_split([piece for piece in sample if piece.pool], pools[0], "val")
    return _unseen(first + second, sampler.strides, training, ruled_out)


def of_files(paths: Sequence[Path], reading: ReadOptions, training: Sequence[Workspace]) -> HeldOut:
    """From the user's own text, with each path as a group."""
    sampler = Sampler()
    for path in dict.fromkeys(paths):
        for text in Reader.of_paths([path], reading, input_files).texts():
            sampler.add(path.as_posix(), text.blocks)
    return _unseen(sampler.pieces(), sampler.strides, training, 0)


def distinct(workspaces: Sequence[Workspace], split: str) -> list[Workspace]:
    """Of two that have the same text in this split, only the first."""
    paths = [ws.split_text(split) for ws in workspaces]
    is_same_size = len(paths) == 2 and paths[0].stat().st_size == paths[1].stat().st_size
    if is_same_size and sha256_file(paths[0]) == sha256_file(paths[1]):
        return [workspaces[0]]
    return list(workspaces)


def _unseen(
    sample: list[Piece], strides: Mapping[str, int], training: Sequence[Workspace], ruled_out: int
) -> HeldOut:
    def size(pieces: Iterable[Piece]) -> int:
        return sum(len(piece.text) * strides[piece.group] for piece in pieces)

    unseen = sample
    for ws in training:
        unseen = without_split(unseen, ws, "train")
    return HeldOut(unseen, strides, 1 - size(unseen) / max(size(sample) + ruled_out, 1))


def _grouping(ws: Workspace, sides: Sequence[Side]) -> Callable[[Entry], str]:
    """Release 0.1.0 stored no groups, so its text gets those that are the default today."""
    provenance = next((side.provenance for side in sides if side.splits == ws), None)
    if ws.split_groups("val").exists() or not provenance:
        return lambda entry: entry.group
    books = {str(b["gutenberg_ebook"]): language_code(b["language"]) for b in provenance["books"]}

    def group_of(entry: Entry) -> str:
        if entry.is_book:
            return books.get(entry.source, entry.group)
        files = _files_entry(provenance, entry.source)
        return PurePosixPath(files["path"]).as_posix() if files else entry.group

    return group_of


def _seen_by_record(ws: Workspace, sides: Sequence[Side]) -> Callable[[Entry], bool]:
    """For a side whose training text is not at hand, its provenance says what may be in it."""
    records = [side.provenance for side in sides if side.provenance and not side.splits]
    if records:
        val = sha256_file(ws.split_text("val"))
        records = [each for each in records if val not in _held_out_hashes(each)]
    books = [{str(b["gutenberg_ebook"]): b["split"] for b in each["books"]} for each in records]

    def may_be_seen(entry: Entry) -> bool:
        if entry.is_book:
            splits = (each[entry.source] for each in books if entry.source in each)
            return any(
                entry.name in split["train"] or entry.name not in split["val"] + split["test"]
                for split in splits
            )
        entries = [_files_entry(each, entry.source) for each in records]
        # An export has no paths, so any of its entries may be this file.
        entries += (
            e for each in records if has_placeholders(each) for e in each["params"]["files"]
        )
        return any(files and files.get("split") not in ("val", "test") for files in entries)

    return may_be_seen


def _held_out_hashes(provenance: Provenance) -> set[str | None]:
    written = provenance["stages"].get("split", {}).get("outputs", {})
    return {written.get(f"{Workspace.splits_dir}/{split}.txt") for split in ("val", "test")}


def _files_entry(provenance: Provenance, source: str) -> dict[str, Any] | None:
    entries = provenance["params"].get("files", ())
    return next((e for e in entries if PurePosixPath(source).is_relative_to(e["path"])), None)
