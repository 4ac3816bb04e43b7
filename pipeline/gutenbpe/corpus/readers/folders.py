"""Which files a folder stands for, and which split a data set's layout gives each."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from posixpath import basename, dirname, join
from typing import TYPE_CHECKING, NoReturn

from gutenbpe.common.decoding import decode
from gutenbpe.common.errors import GutenbpeError, warn
from gutenbpe.common.files import StrPath, read_bytes, read_json

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


# Which files a folder stands for.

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


# What the layout of a data set says about its files: which are current, and which are held out.
#
# All names here lead from the folder that the user named.

# These are the words and the separators of Hugging Face's datasets library, in data_files.py.
_SPLIT_WORD = re.compile(
    r"(?<![^-._ 0-9/])((?P<train>train|training)|(?P<val>validation|valid|dev|val)"
    r"|(?P<test>test|testing|eval|evaluation))(?=[-._ 0-9/])"
)
_SHARD = re.compile(r"-\d{5}-of-\d{5}[^/]*$")
_PART = re.compile(r"(^|/)(part-\d{5}[^/]*|[^/]*\.(parquet|pq|arrow|feather))$")
_PARTITIONS = re.compile(r"(/?[^/]*=[^/]*)+$")
_TABLE_LOGS = {
    "_delta_log": "a Delta table",
    ".hoodie": "a Hudi table",
    "metadata/*.metadata.json": "an Iceberg table",
}


def current_files(folder: Path, names: Sequence[str]) -> list[str]:
    """Leaves out what an earlier `save_to_disk` left behind, and a job's notes beside its parts."""
    saved = {
        dirname(name): listed
        for kind in ("dataset_dict.json", "state.json")  # as in `load_from_disk`, the second wins
        for name in names
        if basename(name) == kind and (listed := _listed_in(folder, name, names)) is not None
    }
    tables = {_PARTITIONS.sub("", dirname(name)) for name in names if _PART.search(name)}

    def is_current(name: str) -> bool:
        parent = ""
        for step in name.split("/"):
            if parent in saved and step not in saved[parent]:
                return False
            is_note = step.startswith("_") and "=" not in step
            if is_note and _PARTITIONS.sub("", parent) in tables:
                return False
            parent = join(parent, step)
        return True

    return [*filter(is_current, names)] if saved or tables else [*names]


def _listed_in(folder: Path, name: str, names: Sequence[str]) -> set[str] | None:
    """A saved data set's files, or a saved DatasetDict's folders. None for another tool's file."""
    prefix = name.removesuffix(basename(name))
    if not any(other.endswith(".arrow") and other.startswith(prefix) for other in names):
        return None
    match read_json(folder / name):
        case {"splits": list(splits)}:
            return set(map(str, splits))
        case {"_data_files": list(files)} if all(isinstance(file, dict) for file in files):
            listed = {str(file.get("filename")) for file in files}
            if lost := sorted({prefix + file for file in listed}.difference(names)):
                raise GutenbpeError(
                    f"{folder / name} lists {lost[0]}, which is missing or ignored; fetch or save "
                    "the data set again, or name the files that you want"
                )
            return listed
    return None


def held_out(names: Sequence[str], trusted: Iterable[str]) -> dict[str, str]:
    """The files that the datasets library would take for validation or test, with their splits.

    "blood test 2.txt" is no such file. So a name counts only if it is `trusted`, if it is that of
    a shard, or if another differs from it by saying train.

    >>> held_out(["wiki.train.raw", "wiki.valid.raw", "dev notes.txt", "en/test/a.csv"], [])
    {'wiki.valid.raw': 'val'}
    """
    words = {name: word for name in names if (word := _split_word(name))}
    trained = {_around(word) for word in words.values() if word["train"]}
    trusted = {*trusted, *filter(_SHARD.search, words)}
    return {
        name: "val" if word["val"] else "test"
        for name, word in words.items()
        if not word["train"] and (name in trusted or _around(word) in trained)
    }


def _split_word(name: str) -> re.Match[str] | None:
    """A shard's own name comes first, then the folders' names, and then any other file's."""
    own = _SHARD.search(name) and _SPLIT_WORD.search(name, name.rfind("/") + 1)
    return own or _SPLIT_WORD.search(name)


def _around(word: re.Match[str]) -> tuple[str, str]:
    """What leads to the word, and the rest of that file's or folder's name, without numbers."""
    rest = word.string[word.end() :].partition("/")[0]
    return word.string[: word.start()], re.sub(r"[-_ ]?\d+", "", rest)


def refuse_versioned_tables(parquet_files: Iterable[Path]) -> None:
    """Such a table keeps the files of its earlier versions, and only its log tells them apart."""
    parents = {file.parent.resolve() for file in parquet_files}
    for folder in sorted(parents.union(*(parent.parents for parent in parents))):
        for log, what in _TABLE_LOGS.items():
            if any(folder.glob(log)):
                raise GutenbpeError(
                    f"{folder} is {what}, whose Parquet files also hold deleted and replaced "
                    "rows; write its current rows to plain Parquet, and name that instead"
                )
