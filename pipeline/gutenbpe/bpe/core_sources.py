"""The hash of the core's sources, as pipeline/native/CMakeLists.txt builds it into the core."""

from pathlib import Path

from gutenbpe.common.files import sha256_bytes, sha256_file

CHECKOUT_SOURCES = Path(__file__).parents[2] / "native"
"""Holds the sources when gutenbpe runs from a checkout."""


def sources_sha256(folder: Path) -> str:
    globs = ("[a-z]*.cpp", "[a-z]*.hpp", "[a-z]*.inc", "CMakeLists.txt")
    names = sorted(path.name for glob in globs for path in folder.glob(glob))
    listing = "".join(f"{name} {sha256_file(folder / name)}\n" for name in names)
    return sha256_bytes(listing.encode())
