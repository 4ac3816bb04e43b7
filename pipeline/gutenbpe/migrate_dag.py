"""Converts the workspaces of releases 0.1.0 and 0.2.0, whose pipelines had other stages."""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from gutenbpe.common.errors import GutenbpeError, warn
from gutenbpe.common.files import atomic_write

MERGED_STAGES = {
    "plan": "download",
    "curate": "split",
    "shards": "encode",
    "baseline": "sweep",
    "provenance": "export",
    "page": "export",
}
"""The stages that are gone, each with the stage that does its work now."""

RETIRED_PATHS = ("data/plan", "data/.ran", ".base.link", ".chat_template.link")
"""What those releases wrote for DVC to depend on."""

_RETIRED_CACHES = ("results", "hashes", "intact", "params.yaml.parsed", "books.jsonl.parsed")
_LINKED_CACHE_TYPE = "hardlink,copy"

_HEADERS = re.compile(
    rb"# Written by `gutenbpe init`(?:\. Each stage .*\n.*\n|, from gutenbpe's .*\n(?:#.*\n){2})"
)

_FIRST_DEFINITIONS = {
    "stages.download": "48ad442ffd5cb1c0",
    "stages.strip": "c408e180f87d9fd6",
    "stages.files": "4c63e6bafa0f7d8e",
    "stages.split": "ba012f0bdb5341f5",
    "stages.train": "650273a4dd912a5e",
    "stages.encode": "725916fa6a24401a",
    "stages.export": "98389ebe95a2da28",
    "stages.report": "d25d77afd7302636",
    "stages.baseline": "b10fdf19175a6335",
    "stages.sweep": "5570f5a29b909136",
    "stages.provenance": "e51cda4f2d760feb",
    "stages.page": "8b2cf418c469cdb0",
    "stages.probe": "9e89bcc8115ef0ba",
    "plots.bits_per_byte": "ab52c972755c8d70",
    "plots.bytes_per_token": "bbed8f73a8320418",
    "plots.tokens_per_word": "89316ba57ed103e7",
    "plots.shares": "9917f7d353368ba4",
    "plots.renyi_efficiency": "09438e1de10ea8a3",
}
"""The gutenbpe.lock of release 0.1.0 had no hash for each stage and plot, so they are here."""

_FIRST_OUTPUTS = [
    *("data/raw", "data/clean", "data/records", "data/files", "data/splits", "data/baselines"),
    *("data/bpe.json", "data/training.json", "data/tokens", "data/export", "data/sweep.json"),
    *("reports/metrics.json", "reports/report.json", "reports/sweep.json", "reports/plots"),
    *("reports/probe", "reports/provenance.json", "reports/provenance.intoto.json"),
    "reports/index.html",
]


def refuse_merged_stage(name: str) -> None:
    """Say which stage does the work of one that is gone."""
    if name in MERGED_STAGES:
        raise GutenbpeError(
            f"the {name} stage is now part of the {MERGED_STAGES[name]} stage; run that one "
            f"instead, or `gutenbpe init --upgrade` if dvc.yaml still lists {name}"
        )


def warn_of_retired_names(stages: Mapping[str, Any]) -> None:
    """Say what to do about each stage of a dvc.yaml that uses a stage or a file that is gone."""
    for name, stage in stages.items():
        words = json.dumps(stage, default=str)
        for gone in sorted(set(re.findall(r"gutenbpe stage (\w+)", words)) & MERGED_STAGES.keys()):
            warn(
                f"the {name} stage in dvc.yaml runs `gutenbpe stage {gone}`, which is now part of "
                f"the {MERGED_STAGES[gone]} stage; remove it, and move any edit there"
            )
        for path in (path for path in RETIRED_PATHS if f'"{path}' in words):
            warn(
                f"the {name} stage in dvc.yaml names {path}, which no stage writes now; list the "
                "params or the file itself instead"
            )


def with_header(pipeline: bytes, header: bytes) -> bytes:
    """Return the text of a dvc.yaml with this comment in place of the one that opened it."""
    return _HEADERS.sub(lambda _: header, pipeline, count=1)


def upgrade_stamp(stamp: dict[str, Any]) -> dict[str, Any]:
    """Return the values of a gutenbpe.lock, with the definitions and outputs that it may lack."""
    if stamp.get("version") != 1:
        return stamp
    return stamp | {"definitions": _FIRST_DEFINITIONS, "outputs": _FIRST_OUTPUTS}


def read_files_otherwise(stamp: Mapping[str, Any]) -> bool:
    """Tell whether the workspace was built by the release whose readers are gone."""
    return stamp.get("version") == 1


def unwanted_cache_type(stamp: Mapping[str, Any]) -> str | None:
    """Return the value of DVC's `cache.type` that the workspace's release set, if it set one."""
    return _LINKED_CACHE_TYPE if stamp.get("gutenbpe") == "0.2.0" else None


def retired_ignore_rules(stamp: Mapping[str, Any]) -> list[str]:
    """Return the rules of .gitignore that must go. Release 0.1.0 ignored all of data/."""
    return [f"/{path}" for path in RETIRED_PATHS] + ["/data/"] * (stamp.get("version") == 1)


def remove_retired_files(root: Path, stamp: Mapping[str, Any]) -> None:
    """Remove the plan, the links and the private caches, and never what a link leads to."""
    if stamp.get("version") != 2:
        return
    for name in (*RETIRED_PATHS, *(f".gutenbpe/{cache}" for cache in _RETIRED_CACHES)):
        if (path := root / name).is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


def separate_from_cache(root: Path) -> None:
    """Undo the hard links into DVC's cache, and remove the entries that a write has damaged."""
    entries = {
        entry.stat().st_ino: entry
        for entry in (root / ".dvc/cache/files/md5").glob("*/*")
        if entry.stat().st_nlink > 1
    }
    for path in _workspace_files(root) if entries else ():
        if not (entry := entries.get(path.lstat().st_ino)) or not path.samefile(entry):
            continue
        with open(path, "rb") as linked, atomic_write(path) as own:
            md5 = hashlib.file_digest(linked, lambda: hashlib.md5(usedforsecurity=False))
            linked.seek(0)
            shutil.copyfileobj(linked, own)
        path.chmod(path.stat().st_mode | 0o200)
        if md5.hexdigest() != entry.parent.name + entry.name:
            entries.pop(entry.stat().st_ino).unlink()
            warn(
                f"{path} was edited through a link into DVC's cache, which has thereby lost its "
                "earlier version. The damaged entry is removed, so that it cannot be pushed"
            )


def _workspace_files(root: Path) -> Iterator[Path]:
    for folder, inner, names in os.walk(root):
        inner[:] = set(inner) - {".git", ".dvc"}
        yield from (Path(folder, name) for name in names)
