"""Keeps a DVC experiment from building on only a part of the user's text."""

import os
import shlex
import subprocess
from pathlib import Path

from gutenbpe.common.errors import GutenbpeError
from gutenbpe.workspace.listing import names_under
from gutenbpe.workspace.params import Params
from gutenbpe.workspace.paths import Workspace


def refuse_partial_copy(ws: Workspace, params: Params) -> None:
    """Stop an experiment whose temporary copy of the workspace lacks some of the user's files.

    `dvc exp run --temp` and `--queue` run in a copy that has only what git or DVC holds.
    DVC_ROOT names the workspace that it was made from.
    """
    origin = Workspace(Path(os.environ.get("DVC_ROOT", ws.root)))
    if "DVC_EXP_NAME" not in os.environ or origin.root.samefile(ws.root):
        return
    for entry in params.files:
        if not (origin.root / entry.path).exists():
            continue
        quoted = shlex.quote(entry.path)
        has_untracked = _git_lists(origin, "--others", "--exclude-standard", entry.path)
        if not (ws.root / entry.path).exists():
            if has_untracked:
                raise _left_behind(f"all of {entry.path}", f"dvc add {quoted}")
        elif _git_lists(origin, "--cached", entry.path) and (
            left := set(names_under(origin, entry.path)) - set(names_under(ws, entry.path))
        ):
            what = f"{len(left)} of the files in {entry.path}, such as {min(left)}"
            add = "git add" if has_untracked else "git add --force"
            raise _left_behind(what, f"{add} {quoted}")


def _git_lists(ws: Workspace, *arguments: str) -> bool:
    """Whether `git ls-files` lists anything. The last argument is a path."""
    *flags, path = arguments
    command = ["git", "--literal-pathspecs", "ls-files", *flags, "--", path]
    return bool(subprocess.run(command, cwd=ws.root, capture_output=True).stdout)


def _left_behind(what: str, command: str) -> GutenbpeError:
    return GutenbpeError(
        "an experiment with --temp or --queue sees only the files that git or DVC holds, and "
        f"this one lacks {what}; run it without that flag, or first run `{command}`"
    )
