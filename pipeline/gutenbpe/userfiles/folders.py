"""Which files a folder stands for."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from gutenbpe.common.decoding import decode
from gutenbpe.common.errors import GutenbpeError, warn
from gutenbpe.common.files import StrPath, read_bytes

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

NEVER_READ = frozenset({".git", ".hg", ".dvc", ".dvcignore", "__pycache__"})
MOST_NAMED = 20

Sieve = Callable[[str, list[str], list[str]], tuple[list[str], list[str]]]
"""Takes a folder and the names of its folders and its files. Returns those of each that count."""


def list_files(path: StrPath, *sieves: Sieve, warns: bool = False) -> list[Path]:
    """The file itself, or the files in the folder, in the same order on every system.

    A link to a folder is followed only where it is `path` itself. With `warns`, the links that
    are not followed are named.
    """
    path = Path(path)
    if not path.exists():
        raise GutenbpeError(f"{path} does not exist; give the path of a file or a folder")
    if not path.is_dir():
        return [path]
    files: list[Path] = []
    links: list[str] = []
    for parent, folders, names in os.walk(path, onerror=_raise):
        for sieve in sieves:
            folders[:], names = sieve(parent, folders, names)
        folders[:] = set(folders) - NEVER_READ
        for entry in (Path(parent, name) for name in {*folders, *names} - NEVER_READ):
            if entry.is_file():
                files.append(entry)
            elif entry.is_symlink():
                links.append(entry.relative_to(path).as_posix())
    if warns and links:
        warn(
            f"skipped {counted(sorted(links), 'link')} in {path}, as leading to a folder or to "
            "nothing; to read such a folder, name it as well"
        )
    return sorted(files, key=Path.as_posix)


def text_files(path: StrPath, *sieves: Sieve, warns: bool = True) -> list[Path]:
    """As `list_files`, without hidden files and those that a .gitignore in the folder names."""
    private = _PrivateFiles()
    files = list_files(path, *sieves, private, warns=warns)
    skipped = counted(sorted(os.path.relpath(name, path) for name in private.found), "path")
    advice = "to read one, name it itself, or move its rule to a .gitignore above the folder"
    if private.found and not files:
        raise GutenbpeError(f"{path} holds only {skipped}, hidden or in a .gitignore; {advice}")
    if private.found and warns:
        warn(f"skipped {skipped} in {path}, as hidden or in a .gitignore; {advice}")
    return files


class _PrivateFiles:
    """The sieve of `text_files`. It must be given each folder before the folders in it."""

    def __init__(self) -> None:
        self.found: list[str] = []
        # For each folder, the .gitignore files that apply, nearest first, and the way from each.
        self._rules: dict[str, list[tuple[GitIgnoreSpec, str]]] = {}

    def __call__(
        self, parent: str, folders: list[str], names: list[str]
    ) -> tuple[list[str], list[str]]:
        rules = self._rules.pop(parent, [])
        if (gitignore := Path(parent, ".gitignore")).is_file():
            rules = [(_read_gitignore(gitignore), ""), *rules]
        # `dvc add` names data in a .gitignore to keep it from git, and leaves NAME.dvc beside it.
        added = {name.removesuffix(".dvc") for name in names if name.endswith(".dvc")}

        def is_read(name: str, slash: str) -> bool:
            if name in NEVER_READ or name.startswith(".git") or name.endswith(".dvc"):
                return False
            if name.startswith(".") or (name not in added and _is_ignored(name + slash, rules)):
                self.found.append(os.path.join(parent, name))
                return False
            return True

        folders = [name for name in folders if is_read(name, "/")]
        for name in set(folders) - added:
            inner = [(spec, f"{way}{name}/") for spec, way in rules]
            self._rules[os.path.join(parent, name)] = inner
        return folders, [name for name in names if is_read(name, "")]


def _read_gitignore(file: Path) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec

    try:
        return GitIgnoreSpec.from_lines(decode(read_bytes(file), "surrogateescape").splitlines())
    except ValueError as error:
        raise GutenbpeError(f"{file} cannot be read ({error}); correct it") from None


def _is_ignored(name: str, rules: list[tuple["GitIgnoreSpec", str]]) -> bool:
    """The last rule of the nearest .gitignore decides. A folder's `name` ends in a slash.

    pathspec lets a rule for a folder match all that is in it. To git, `!logs/` says nothing of
    logs/key.pem, so here a rule must match the name itself.
    """
    for spec, way in rules:
        for pattern in reversed(spec.patterns):
            rule, matches = str(getattr(pattern, "pattern", "")).rstrip(), pattern.match_file
            own = name if rule.endswith("/") else name.removesuffix("/")
            if "/" not in rule.removesuffix("/"):
                is_match = bool(matches(own))
            else:
                is_inherited = way and matches(way) and not rule.endswith(("**", "**/"))
                is_match = bool(matches(way + own)) and not is_inherited
            if is_match:
                return bool(pattern.include)
    return False


def counted(names: Sequence[str], noun: str = "file") -> str:
    """How many there are, and the first few.

    >>> counted(["a.png", "b.png"])
    '2 files (a.png, b.png)'
    """
    more = f" and {len(names) - MOST_NAMED:,} more" if names[MOST_NAMED:] else ""
    return f"{len(names):,} {noun}{'s' * (len(names) != 1)} ({', '.join(names[:MOST_NAMED])}{more})"


def _raise(error: OSError) -> NoReturn:
    raise error
