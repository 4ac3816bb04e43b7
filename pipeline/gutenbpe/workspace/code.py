"""Names the installed code by one hash, and lets no other code run a workspace's stages.

In the repository the stages depend on the sources. Elsewhere they depend on gutenbpe.lock, which
holds the hash.
"""

from functools import cache
from pathlib import Path
from typing import Any

from gutenbpe import __version__
from gutenbpe.bpe.core import native, sources_sha256
from gutenbpe.common.errors import GutenbpeError, check_version
from gutenbpe.common.files import read_json, sha256_sources
from gutenbpe.workspace.paths import Workspace

PACKAGE = Path(__file__).resolve().parents[1]
STAMP_VERSION = 3
"""The version of gutenbpe.lock."""


@cache
def code_sha256() -> str:
    """Return the hash of the installed code, which depends on its sources alone."""
    return sha256_sources(PACKAGE, native.SOURCE_SHA256)


def installed_commit() -> str | None:
    """Return the commit that the package was installed from. An editable checkout knows none.

    pip records it for a git URL, and a build from a clean checkout writes it into the package.
    """
    for record in PACKAGE.parent.glob("gutenbpe-*.dist-info/direct_url.json"):
        if commit := read_json(record).get("vcs_info", {}).get("commit_id"):
            return str(commit)
    stamped = PACKAGE / "_commit.txt"
    return stamped.read_text().strip() if stamped.is_file() else None


def check_code(ws: Workspace) -> None:
    """Refuse to run a stage on other code than the workspace's dependency names."""
    if has_sources(ws):
        _check_sources(ws)
    elif ws.dvc_file.exists():
        _check_stamp(ws)


def has_sources(ws: Workspace) -> bool:
    return (ws.source_root / "gutenbpe" / "__init__.py").is_file()


def read_stamp(ws: Workspace) -> dict[str, Any]:
    """Return what gutenbpe.lock says, which is nothing if the file is missing or unreadable."""
    try:
        stamp = read_json(ws.code_stamp)
    except (FileNotFoundError, GutenbpeError):
        return {}
    if not isinstance(stamp, dict) or type(stamp.get("version")) is not int:
        return {}
    check_version(stamp["version"], STAMP_VERSION, str(ws.code_stamp))
    kinds = {"definitions": dict, "outputs": list}
    return (
        stamp
        if all(isinstance(stamp.get(key, kind()), kind) for key, kind in kinds.items())
        else {}
    )


def _check_stamp(ws: Workspace) -> None:
    stamp = read_stamp(ws)
    if not stamp:
        raise GutenbpeError(
            f"{ws.code_stamp} is missing or damaged; `gutenbpe init --upgrade` writes it again"
        )
    if stamp.get("gutenbpe") != __version__ or stamp.get("code_sha256") != code_sha256():
        raise GutenbpeError(
            f"{ws.code_stamp} names other code (gutenbpe {stamp.get('gutenbpe')}) than is "
            f"installed ({__version__}, in {PACKAGE}); run `gutenbpe init --upgrade` to rebuild "
            "with the installed code, or install the release that built this workspace"
        )


def _check_sources(ws: Workspace) -> None:
    package = ws.source_root / "gutenbpe"
    if package.samefile(PACKAGE):
        return  # bpe/core.py refuses a core that is older than the C++ beside it.
    if sha256_sources(package, sources_sha256(ws.source_root / "native")) != code_sha256():
        raise GutenbpeError(
            f"DVC hashed the code in {ws.source_root.resolve()}, but other code is imported, from "
            f"{PACKAGE}; run `make setup` in this checkout and use its .venv, or, for an "
            "experiment, queue it again from the code as it is now"
        )
