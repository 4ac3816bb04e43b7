"""What the layout of a data set says about its files: which are current, and which are held out.

All names here lead from the folder that the user named.
"""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from posixpath import basename, dirname, join

from gutenbpe.common.errors import GutenbpeError
from gutenbpe.common.files import read_json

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
