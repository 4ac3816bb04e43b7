"""The part of a provenance that goes with an export, which holds no path of the user's."""

import json
import re
from collections.abc import Mapping
from copy import deepcopy
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from gutenbpe.bpe.formats.hf_config import PROOF_KEY
from gutenbpe.common.errors import GutenbpeError, check_version
from gutenbpe.common.files import read_json
from gutenbpe.corpus.readers.kinds import RECORD_SUFFIXES, suffix_of, unpacked_name
from gutenbpe.gutenberg.catalog import language_code
from gutenbpe.provenance import record
from gutenbpe.provenance.record import Hashes, Provenance, local_sources, outputs

# An export may be published, so its provenance has a placeholder for each of the user's paths.
#
# A placeholder is itself a valid path. A rebuild copies the sources there, and runs the stages on
# the params as they stand.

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
    params, entries = deepcopy(shipped["params"]), list(map(record.summary, shipped["files"]))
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
            for name, sha256 in record.by_whole_paths(own, [path]).items():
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


# The part of a provenance that goes with an export.
#
# The whole provenance records the export, so the export cannot hold it. Nor should it: a receiver
# has no use for the sweep, and could not rebuild it without the builder's baselines.

FILE_NAME = "provenance.json"
STAGES = ("download", "strip", "files", "curate", "split", "train", "encode", "report")
"""Those that lead to the tokenizer and to the figures on its card."""
PARAMS = ("books", "files", "strip", "curate", "split", "train", "ngram", "export")


def as_shipped(provenance: Provenance, about_export: Mapping[str, Any]) -> Provenance:
    part = {
        "params": {key: value for key, value in provenance["params"].items() if key in PARAMS},
        "stages": {name: step for name, step in provenance["stages"].items() if name in STAGES},
        "shipped": dict(about_export),
    }
    if "code" in provenance:  # version 1 names none
        part["code"] = shipped_code(provenance["code"])
    return provenance | part


def facts_of(provenance: Provenance) -> dict[str, Any]:
    """The sources and params, in a form that is the same for a workspace and for its export."""
    part = with_placeholders(as_shipped(provenance, {}))
    return {key: part[key] for key in ("books", "files", "params")}


def shipped_code(fingerprints: Mapping[str, str]) -> dict[str, str]:
    """Of those stages, and of the export itself."""
    return {name: code for name, code in fingerprints.items() if name in (*STAGES, "export")}


# The proof that tokenizer_config.json carries.
#
# When transformers saves a tokenizer to a new folder, it leaves every other file behind, but keeps
# the keys of this one. It sorts them, so each document is held as a string.

CONFIG_FILE_NAME = "tokenizer_config.json"
PROOF_VERSION = 1
MOST_PROVENANCE_BYTES = 2_000_000
"""transformers reads the file at every load, so a larger provenance goes by its hash alone."""


class Carried(NamedTuple):
    provenance_sha256: str
    provenance: str | None
    tokenizer: str
    """data/bpe.json, against which an audit can name what differs."""


def as_config(provenance: Path, sha256: str, tokenizer: Path) -> dict[str, object]:
    """The key to add to the config."""
    fits = provenance.stat().st_size <= MOST_PROVENANCE_BYTES
    carried = Carried(sha256, _compact(provenance) if fits else None, _compact(tokenizer))
    return {PROOF_KEY: {"version": PROOF_VERSION, **carried._asdict()}}


def read_proof(folder: Path) -> Carried | None:
    """None if the folder has no config, or one that gutenbpe's pipeline did not write."""
    path = folder / CONFIG_FILE_NAME
    config = read_json(path) if path.is_file() else None
    if not isinstance(config, dict) or PROOF_KEY not in config:
        return None
    match proof := config[PROOF_KEY]:
        case {"version": version}:
            check_version(version, PROOF_VERSION, f"the key {PROOF_KEY!r} of {path}")
    match proof:
        case {"provenance_sha256": str(sha256), "tokenizer": str(tokenizer)}:
            if isinstance(provenance := proof.get("provenance"), str | None):
                return Carried(sha256, provenance, tokenizer)
    raise GutenbpeError(f"the key {PROOF_KEY!r} of {path} is damaged; fetch the file again")


def _compact(path: Path) -> str:
    return json.dumps(read_json(path), ensure_ascii=False, separators=(",", ":"))
