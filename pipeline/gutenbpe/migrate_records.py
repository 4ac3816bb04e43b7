"""Converts the provenances, books' records and manifests that releases 0.1.0 and 0.2.0 wrote.

The functions take JSON values that nobody has checked yet, so on a damaged document they may raise
any of `MALFORMED`.
"""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from pathlib import PurePosixPath
from typing import Any

from gutenbpe.common.files import sha256_bytes
from gutenbpe.migrate_params import upgrade_recorded_params

MALFORMED = (LookupError, TypeError, ValueError, AttributeError)

_KINDS_OF_CREDIT = ("credit", "note", "closing line", "second header")
_MERGED_STAGES = {"curate": "split", "shards": "encode", "baseline": "sweep"}
_STAGE_ORDER = "download strip files split train encode report sweep export".split()  # noqa: SIM905

_Hashes = dict[str, str]
_Fold = Callable[[_Hashes, Iterable[str]], _Hashes]


def convert_book_record(book: dict[str, Any], version: int) -> dict[str, Any]:
    """Give a book's record, or an entry of a provenance's `books`, today's keys."""
    if version >= 3:
        return book
    if version == 1:
        credits: list[tuple[int, int]] = []
        for cut in (cut for cut in book["dropped"] if cut["kind"] in _KINDS_OF_CREDIT):
            follows_on = credits and credits[-1][1] + 1 == cut["first_line"]
            credits.append(
                (credits.pop()[0] if follows_on else cut["first_line"], cut["last_line"])
            )
        lines, check = ", ".join(f"{first}-{last}" for first, last in credits), ""
        if book["output_sha256"] != book["pinned_body_sha256"]:  # The credits were kept.
            lines, check = "in kept", book["output_sha256"]
        book = {
            "header": None,
            "rights": {"status": "copyrighted" if book["copyrighted"] else "unknown"},
            "sections": None,
            "replay": {"credits": lines, "anchor": "", "check": check},
        } | book
        book["source_url"] = book["source_url"] and _with_dirs(book["source_url"])
    found = re.match(r"Keep the lines strictly between (.+?), each", book["stripping_rule"])
    between = found[1] if found else "the header and the end of the file"
    return book | {"replay": book["replay"] | {"between": between}}


def _with_dirs(url: str) -> str:
    """Release 0.1.0 left `dirs/` out of the address of a book from an rsync mirror."""
    return re.sub(r"^(https://www\.gutenberg\.org/)(?=[0-9]/)", r"\1dirs/", url)


def convert_manifest(manifest: dict[str, Any], version: int) -> dict[str, Any]:
    """Drop the entry's `field`, which version 1 of a manifest repeated from the params."""
    return {key: value for key, value in manifest.items() if key != "field" or version > 1}


def convert_recorded_params(params: Any, version: int) -> Any:
    """Give params the meaning that they had for the release that wrote a provenance."""
    return params if version >= 3 else upgrade_recorded_params(deepcopy(params))


def convert_provenance(
    provenance: dict[str, Any], version: int, fold: _Fold
) -> tuple[dict[str, Any], dict[str, _Hashes]]:
    """Return the provenance with today's keys, and by folder the files that it listed one by one.

    `fold` gives one hash for each of some files and folders, from the hashes of single files.
    """
    if version >= 3:
        return provenance, {}
    stages: dict[str, Any] = {name: {"inputs": {}, "outputs": {}} for name in _STAGE_ORDER}
    for name, stage in provenance["stages"].items():
        merged = stages.setdefault(_MERGED_STAGES.get(name, name), {"inputs": {}, "outputs": {}})
        for side, hashes in stage.items():
            merged[side] |= {_with_dirs(path): sha for path, sha in hashes.items()}
    params, listed = provenance["params"], {}
    sources = {
        "files": [entry["path"] for entry in params.get("files", ())],
        "train": filter(None, [params["train"].get("base")]),
        "sweep": params.get("sweep", {}).get("baselines", {}).values(),
    }
    for name, stage in stages.items():
        inputs = {
            path: sha for path, sha in stage["inputs"].items() if path not in stage["outputs"]
        }
        whole = fold(inputs, sources.get(name, ()))
        inside: _Hashes = {}
        for folder in whole.keys() - inputs.keys():
            listed[folder] = {
                path: sha
                for path, sha in inputs.items()
                if PurePosixPath(path).is_relative_to(folder)
            }
            inside |= listed[folder]
        stage["inputs"] = {path: sha for path, sha in inputs.items() if path not in inside} | whole
    # Version 2 had a fingerprint for each stage, and version 1 did not name its code.
    code = json.dumps(provenance["code"], sort_keys=True) if version == 2 else None
    converted = {
        "code": code and sha256_bytes(code.encode()),
        "books": [convert_book_record(book, version) for book in provenance["books"]],
        "files": [_summed_up(entry, fold) for entry in provenance["files"]],
        "params": convert_recorded_params(params, version),
        "stages": {name: stage for name, stage in stages.items() if any(stage.values())},
    }
    return provenance | converted, listed


def _summed_up(entry: dict[str, Any], fold: _Fold) -> dict[str, Any]:
    """Give an entry of `files` one size and one hash, in place of those of each file."""
    rest = {key: value for key, value in entry.items() if key not in ("summary", "contents")}
    if "summary" in entry:
        return rest | dict(entry["summary"])
    files: list[Mapping[str, Any]] = entry["contents"]
    ((name, sha256),) = fold({f["path"]: f["sha256"] for f in files}, [entry["path"]]).items()
    counted = {"files": len(files)} if name.endswith("/") else {}
    return rest | counted | {"bytes": sum(file["bytes"] for file in files), "sha256": sha256}
