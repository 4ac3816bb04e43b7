"""Imports the C++ core, and refuses one that was built from other sources than the checkout's."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from gutenbpe.common.errors import GutenbpeError
from gutenbpe.common.files import sha256_bytes, sha256_file

try:
    import gutenbpe._native as native
except ImportError as error:
    raise GutenbpeError(
        f"the native core is not built ({error}); run `make setup`, or install gutenbpe again"
    ) from None

__all__ = ["native"]

CHECKOUT_SOURCES = Path(__file__).parents[2] / "native"
"""The folder of the core's sources, when gutenbpe runs from a checkout."""

Item = TypeVar("Item")


def sources_sha256(folder: Path) -> str:
    """Hash the core's sources in the way that CMakeLists.txt does when it builds them."""
    globs = ("*/[a-z]*.cpp", "*/[a-z]*.hpp", "*/[a-z]*.inc", "CMakeLists.txt")
    paths = (path for glob in globs for path in folder.glob(glob))
    names = sorted(path.relative_to(folder).as_posix() for path in paths)
    listing = "".join(f"{name} {sha256_file(folder / name)}\n" for name in names)
    return sha256_bytes(listing.encode())


def check_sources(folder: Path) -> None:
    """Refuse a stale core. An installed wheel has no sources beside it, and always passes."""
    has_sources = (folder / "unicode/unicode_table.inc").is_file()
    if has_sources and sources_sha256(folder) != native.SOURCE_SHA256:
        raise GutenbpeError(
            f"the native core was built from other sources than those in {folder}; "
            "run `make setup` to build it again"
        )


check_sources(CHECKOUT_SOURCES)


class PerMerge(Sequence[Item]):
    """A list with an item for each merge of `table`, which stays in the core until it is read.

    Making the objects for a published tokenizer's merges takes longer than the rest of loading it.
    """

    def __init__(
        self, table: native.Vocabulary, read: Callable[[native.Vocabulary], list[Item]]
    ) -> None:
        self.table = table
        self._read = read

    @cached_property
    def _items(self) -> list[Item]:
        return self._read(self.table)

    def __len__(self) -> int:
        return self.table.merge_count

    def __getitem__(self, index: Any) -> Any:
        return self._items[index]

    def __iter__(self) -> Iterator[Item]:
        return iter(self._items)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list | PerMerge) and self._items == list(other)

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self._items,)

    def __repr__(self) -> str:
        return repr(self._items)
