"""The verifier of `check` and `audit --rebuild`: holds a file to the one that was derived again."""

import csv
import json
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path
from typing import Any

from gutenbpe.audit.links import Link, Status, check_file
from gutenbpe.audit.values import compare_values
from gutenbpe.bpe import formats
from gutenbpe.bpe.formats.gutenbpe import dumps
from gutenbpe.common.errors import GutenbpeError, check_version
from gutenbpe.common.files import read_bytes, read_json
from gutenbpe.workspace.paths import SPLITS, Workspace


def keeps_its_bytes(path: str) -> bool:
    """Whether every release writes this file alike, unless it has corrected a wrong result."""
    ws = Workspace(Path())
    splits = (path_of(split) for split in SPLITS for path_of in (ws.split_text, ws.split_index))
    places = (ws.raw_dir, ws.clean_dir, *splits, ws.tokenizer, ws.tokens_dir, ws.shards_dir)
    return any(map(Path(path).is_relative_to, places))


def verify(claimed: Link, here: Workspace, fresh: Workspace, other_code: str | None = None) -> Link:
    """Hold the hash that a link expects to the file of that name in `fresh`.

    If they differ, and the expected file itself is `here`, it is read to say how. `other_code`
    names what wrote it, unless this very code did: then what it means may be enough.
    """
    root, path = fresh.data_root or fresh.root, claimed.path
    link = check_file(claimed.stage, root, path, claimed.expected)
    if link.status is Status.OK:
        return link
    at_hand = check_file(link.stage, here.root, path, link.expected).status is Status.OK
    try:
        if other_code and not keeps_its_bytes(path):
            unchecked = link.marked(Status.UNCHECKED, f"{other_code} wrote it otherwise")
            if not at_hand:
                return link.marked(Status.UNCHECKED, f"{unchecked.detail}, and it is not at hand")
            return _by_meaning(unchecked, here.root / path, root / path, fresh)
        if at_hand and root / path == fresh.tokenizer:
            _expect_same_tokenizer(path, read_json(here.tokenizer), read_json(fresh.tokenizer))
    except (ValueError, csv.Error) as error:
        return link.marked(Status.CHANGED, str(error))
    return link


def _by_meaning(unchecked: Link, stored: Path, again: Path, fresh: Workspace) -> Link:
    """Gives back `unchecked` for a file that has no meaning to compare, as a licence or a card."""
    if not again.is_file():
        return unchecked
    if again.is_relative_to(fresh.export_dir) or again == fresh.sweep_tokenizer:
        pattern = formats.load(fresh.tokenizer).pattern
        try:
            expected = _read_tokenizer(again, pattern)
        except GutenbpeError:
            return unchecked
        _expect_same_tokenizer(unchecked.path, _read_tokenizer(stored, pattern), expected)
        return unchecked.marked(Status.OK, "compared by meaning: it is the same tokenizer")
    if read := {".json": read_json, ".csv": _read_rows}.get(again.suffix):
        return compare_values(unchecked, read(stored), read(again))
    return unchecked


def _read_tokenizer(path: Path, pattern: str) -> dict[str, Any]:
    """In our own format, whichever the file has. The hash of the training text changes no id."""
    return dict(json.loads(dumps(formats.load(path, pattern=pattern))), train_sha256=None)


def _read_rows(path: Path) -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = list(csv.DictReader(read_bytes(path).decode().splitlines()))
    for row in rows:
        for column, cell in row.items():
            with suppress(TypeError, ValueError):
                row[column] = float(cell)
    return rows


def _expect_same_tokenizer(path: str, stored: Any, fresh: dict[str, Any]) -> None:
    """Compared as plain JSON: loading would refuse some edits without saying where they start."""
    if not isinstance(stored, dict) or not isinstance(stored.get("merges"), list):
        raise GutenbpeError(f"{path} is not a tokenizer: it has no list of merges")
    check_version(stored.get("version"), fresh["version"], path)
    pairs = zip_longest(stored["merges"], fresh["merges"], fillvalue="no more merges")
    for rank, (found, expected) in enumerate(pairs):
        if found != expected:
            raise GutenbpeError(
                f"merges differ at rank {rank}: {path} has {found}, and training again gives "
                f"{expected}"
            )
    expect_same_values(path, stored, dict.fromkeys(stored) | fresh)


def expect_same_values(path: str, stored: dict[str, Any], fresh: dict[str, Any]) -> None:
    for key, expected in fresh.items():
        if (found := stored.get(key)) != expected:
            raise GutenbpeError(
                f"{path} has the {key} {found}, and training again gives {expected}"
            )
