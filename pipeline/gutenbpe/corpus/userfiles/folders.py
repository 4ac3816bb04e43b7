"""Which files a folder stands for.

A file that the pipeline read but didn't hash could change unnoticed, so this leaves out what DVC
does: version-control folders, links to folders, and whatever a `.dvcignore` names.
"""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from gutenbpe.common.errors import GutenbpeError
from gutenbpe.common.files import StrPath

NEVER_READ = frozenset({".git", ".hg", ".dvc", ".dvcignore", "__pycache__"})


def list_files(path: StrPath) -> list[Path]:
    """The file itself, or the files in the folder, in the same order on every system."""
    path = Path(path)
    if not path.exists():
        raise GutenbpeError(f"{path} does not exist; give the path of a file or a folder")
    if not path.is_dir():
        return [path]
    ignored = _ignore_rules(Path(os.path.abspath(path)))
    return [path / name for name in sorted(_walk(path, "", ignored))]


def _walk(folder: StrPath, prefix: str, ignored: Callable[[str], bool]) -> Iterator[str]:
    with os.scandir(folder) as scan:
        entries = [entry for entry in scan if entry.name not in NEVER_READ]
    for entry in entries:
        name = prefix + entry.name
        if entry.is_dir(follow_symlinks=False):
            if not ignored(name + "/") and not Path(entry, ".dvc").is_dir():
                yield from _walk(entry, name + "/", ignored)
        elif entry.is_file() and not ignored(name):
            yield name


def _ignore_rules(folder: Path) -> Callable[[str], bool]:
    """Test names within `folder` against each `.dvcignore` from there up to its project's root."""
    above = [folder, *folder.parents]
    depth = next((i for i, parent in enumerate(above) if (parent / ".dvc").is_dir()), 0)
    lists = [parent / ".dvcignore" for parent in above[: depth + 1]]
    if not (lists := [file for file in lists if file.is_file()]):
        return lambda name: False
    from pathspec import GitIgnoreSpec

    rules = []
    for file in lists:
        lines = file.read_text(encoding="utf-8-sig", errors="replace").splitlines()
        prefix = "".join(f"{part}/" for part in folder.relative_to(file.parent).parts)
        rules.append((prefix, GitIgnoreSpec.from_lines(lines)))

    def ignored(name: str) -> bool:
        verdicts = (spec.check_file(prefix + name).include for prefix, spec in rules)
        return next((verdict for verdict in verdicts if verdict is not None), False)

    return ignored
