"""Imports the C++ core, and refuses one that was built from other sources than the checkout's."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from gutenbpe.common.errors import GutenbpeError
from gutenbpe.common.files import sha256_bytes, sha256_file

# The hash of the core's sources, as pipeline/native/CMakeLists.txt builds it into the core.

CHECKOUT_SOURCES = Path(__file__).parents[2] / "native"
"""Holds the sources when gutenbpe runs from a checkout."""


def sources_sha256(folder: Path) -> str:
    globs = ("[a-z]*.cpp", "[a-z]*.hpp", "[a-z]*.inc", "CMakeLists.txt")
    names = sorted(path.name for glob in globs for path in folder.glob(glob))
    listing = "".join(f"{name} {sha256_file(folder / name)}\n" for name in names)
    return sha256_bytes(listing.encode())


# Imports the C++ core, and refuses one that was built from other sources than the checkout's.

try:
    import gutenbpe._native as native
except ImportError as error:
    raise GutenbpeError(
        f"the native core is not built ({error}); run `make setup`, or install gutenbpe again"
    ) from None

__all__ = ["native"]

_in_checkout = (CHECKOUT_SOURCES / "unicode_table.inc").is_file()
if _in_checkout and sources_sha256(CHECKOUT_SOURCES) != native.SOURCE_SHA256:
    raise GutenbpeError(
        f"the native core was built from other sources than those in {CHECKOUT_SOURCES}; "
        "run `make setup` to build it again"
    )


# A list that stays in the core until Python reads it.

Item = TypeVar("Item")


class PerMerge(Sequence[Item]):
    """An item for each merge of `table`. It compares and pickles as a list.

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
