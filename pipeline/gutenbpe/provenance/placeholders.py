"""An export may be published, so its provenance has a placeholder for each of the user's paths.

A placeholder is itself a valid path. A rebuild copies the sources there, and runs the stages on
the params as they stand.
"""

import re
from collections.abc import Mapping
from copy import deepcopy
from pathlib import PurePosixPath
from typing import Any

from gutenbpe.corpus.curate.languages import language_code
from gutenbpe.provenance import listings
from gutenbpe.provenance.record import Hashes, Provenance, local_sources, outputs
from gutenbpe.userfiles.kinds import RECORD_SUFFIXES, suffix_of, unpacked_name

BASE = "(base)"
TEMPLATE = "(template)"

_HOLDS_NO_PATH = re.compile(
    r"data/(raw|clean|records|curated|tokens)/.*|data/splits/(\w+\.txt|by-path\.json)"
    r"|data/bpe\.json|reports/metrics\.json"
)
"""The other outputs name the user's files or groups, so under other paths their hashes differ."""


def has_placeholders(provenance: Provenance) -> bool:
    return "dealt_by_path" in provenance.get("shipped", {})


def file_placeholder(entry: str, position: int) -> str:
    """For a file that `split` names: its place in the folder's listing, counted from 1."""
    return f"{entry}/(file {position})"


def with_placeholders(
    shipped: Provenance, positions: Mapping[str, int] | None = None
) -> Provenance:
    """The shipped part of a provenance, with no path of the user's.

    `positions` has each file's place in its folder. Without it the result can be compared with
    another such, but not rebuilt.
    """
    params, entries = deepcopy(shipped["params"]), list(map(listings.summary, shipped["files"]))
    texts: dict[str, str] = {}
    for entry in entries:
        suffixes = "" if "files" in entry else _format_suffixes(entry["path"])
        texts.setdefault(_plain(entry["path"]), f"(entry {len(texts) + 1}){suffixes}")
    _rename_entries(params, texts, {language_code(book["language"]) for book in shipped["books"]})
    _rename_in_split(params["split"], texts, positions or {})
    sources = {"files": texts, "train": {}}
    if base := params["train"].get("base"):
        params["train"]["base"] = sources["train"][base] = BASE
    if params.get("export", {}).get("chat_template") not in (None, "chatml"):
        params["export"]["chat_template"] = TEMPLATE

    own, made = local_sources(shipped), outputs(shipped)
    left_out = {*own, *(path for path in made if entries and not _HOLDS_NO_PATH.fullmatch(path))}

    def without_paths(hashes: Hashes) -> Hashes:
        return {path: sha256 for path, sha256 in hashes.items() if path not in left_out}

    stages = {
        name: {side: without_paths(hashes) for side, hashes in step.items()}
        for name, step in shipped["stages"].items()
    }
    for stage, renamed in sources.items():
        for path, placeholder in renamed.items():
            for name, sha256 in listings.by_whole_paths(own, [path]).items():
                stages[stage]["inputs"][placeholder + "/" * name.endswith("/")] = sha256
    files = [{**entry, "path": texts[_plain(entry["path"])]} for entry in entries]
    kept = {key: value for key, value in shipped.items() if key != "upstream"}
    return kept | {"files": files, "params": params, "stages": stages}


def _rename_entries(params: dict[str, Any], texts: Mapping[str, str], languages: set[str]) -> None:
    """A group is by default an entry's path. It keeps that name only if it has it otherwise too."""
    entries = params.get("files", ())
    given = languages | {each.get("group") for each in (*params.get("books", ()), *entries)}
    groups = {}
    for entry in entries:
        path = _plain(entry["path"])
        entry["path"] = texts.get(path, path)
        if path in given:
            entry.setdefault("group", path)
        else:
            groups[path] = entry["path"]
    if mix := params["train"].get("mix"):
        params["train"]["mix"] = {groups.get(group, group): share for group, share in mix.items()}


def _rename_in_split(
    split: dict[str, Any], texts: Mapping[str, str], positions: Mapping[str, int]
) -> None:
    named: list[str] = []

    def renamed(name: str) -> str:
        if _plain(name) in texts:
            return texts[_plain(name)]
        named.append(name)
        for folder in map(str, PurePosixPath(name).parents):
            if folder in texts:
                return file_placeholder(texts[folder], positions.get(name, len(named)))
        return name

    for key in ("train", "val", "test"):
        if isinstance(split.get(key), list):
            split[key] = list(dict.fromkeys(map(renamed, split[key])))


def _format_suffixes(path: str) -> str:
    """Those that say how a file is read, which the receiver's copy may have lost.

    >>> _format_suffixes("a.secret.jsonl.gz"), _format_suffixes("a.secret")
    ('.jsonl.gz', '')
    """
    compression = path.removeprefix(unpacked_name(path))
    return (suffix_of(path) if suffix_of(path) in RECORD_SUFFIXES else "") + compression


def _plain(path: str) -> str:
    return PurePosixPath(path).as_posix()
