"""Makes sure that the code which runs a stage is the code that dvc.lock will vouch for."""

import os
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from gutenbpe import __version__
from gutenbpe.bpe.core import native
from gutenbpe.common.errors import GutenbpeError, check_version
from gutenbpe.common.files import read_json, sha256_bytes
from gutenbpe.workspace.fingerprint import PACKAGE, Sources
from gutenbpe.workspace.paths import Workspace

STAMP_VERSION = 2

# Modules and data files count. What a build, an editor or a merge leaves beside them does not.
_SOURCE_NAME = re.compile(r"\w+\.py|[a-zA-Z0-9][\w.-]*(?<!\.pyc)(?<!\.orig)(?<!\.rej)")

Fingerprints = Callable[[Sources], dict[str, str]]
"""Gives the fingerprints of the stages in question, in some copy of the package."""


@cache
def code_sha256() -> str:
    """The hash of the installed code, which is the same for every install of the same sources."""
    return _sha256_of(PACKAGE, native.SOURCE_SHA256)


def installed_commit() -> str | None:
    """The commit that the package was installed from. An editable checkout knows none.

    pip records it for a git URL, and a build from a clean checkout writes it into the package.
    """
    for record in PACKAGE.parent.glob("gutenbpe-*.dist-info/direct_url.json"):
        if commit := read_json(record).get("vcs_info", {}).get("commit_id"):
            return str(commit)
    stamped = PACKAGE / "_commit.txt"
    return stamped.read_text().strip() if stamped.is_file() else None


def _sha256_of(package: Path, core_sha256: str) -> str:
    """Hash the name and bytes of each module and data file, along with the core's sources."""
    lines = [f"_native {core_sha256}\n"]
    for folder, inner, names in os.walk(package):
        inner[:] = [name for name in inner if not name.startswith((".", "__"))]
        prefix = Path(folder).relative_to(package).as_posix()
        for name in filter(_SOURCE_NAME.fullmatch, names):
            lines.append(f"{prefix}/{name} {sha256_bytes(Path(folder, name).read_bytes())}\n")
    return sha256_bytes("".join(sorted(lines)).encode())


def check_code(ws: Workspace, fingerprints: Fingerprints) -> None:
    if has_sources(ws):
        _check_sources(ws, fingerprints)
    elif ws.dvc_file.exists():
        _check_stamp(ws, fingerprints)


def has_sources(ws: Workspace) -> bool:
    return (ws.source_root / "gutenbpe" / "__init__.py").is_file()


def read_stamp(ws: Workspace) -> dict[str, Any]:
    """What gutenbpe.lock says. Empty where the file is missing or unreadable."""
    try:
        stamp = read_json(ws.code_stamp)
    except (FileNotFoundError, GutenbpeError):
        return {}
    if not isinstance(stamp, dict) or type(stamp.get("version")) is not int:
        return {}
    check_version(stamp["version"], STAMP_VERSION, str(ws.code_stamp))
    if stamp["version"] == 1:  # it named the package as a whole, and so names no stage's code
        return stamp | {"code": {}, "definitions": {}}
    kinds = {"code": dict, "definitions": dict, "outputs": list}
    return stamp if all(isinstance(stamp.get(key), kind) for key, kind in kinds.items()) else {}


def _check_stamp(ws: Workspace, fingerprints: Fingerprints) -> None:
    stamp = read_stamp(ws)
    if not stamp:
        raise GutenbpeError(
            f"{ws.code_stamp} is missing or damaged; `gutenbpe init --upgrade` writes it again"
        )
    installed = fingerprints(Sources.installed())
    if stamp.get("gutenbpe") != __version__ or not installed.items() <= stamp["code"].items():
        raise GutenbpeError(
            f"{ws.code_stamp} names other code (gutenbpe {stamp.get('gutenbpe')}) than is "
            f"installed ({__version__}, in {PACKAGE}); run `gutenbpe init --upgrade` to rebuild "
            "with the installed code, or install the release that built this workspace"
        )


def _check_sources(ws: Workspace, fingerprints: Fingerprints) -> None:
    if (ws.source_root / "gutenbpe").samefile(PACKAGE):
        return  # bpe/core.py refuses a core that is older than the C++ beside it
    if fingerprints(Sources.of_checkout(ws.source_root)) != fingerprints(Sources.installed()):
        raise GutenbpeError(
            f"DVC hashed the code in {ws.source_root.resolve()}, but other code is imported, from "
            f"{PACKAGE}; run `make setup` in this checkout and use its .venv, or, for an "
            "experiment, queue it again from the code as it is now"
        )
