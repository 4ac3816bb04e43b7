"""Files kept by their SHA-256, and checked against it before each use."""

from contextlib import suppress
from pathlib import Path

from gutenbpe.common.files import link_read_only, sha256_bytes, sha256_file, write_bytes


class Store:
    """A cache: whatever is missing or damaged here is simply fetched or made again."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.seen: set[Path] = set()
        """The files that this object has written, or found whole."""

    def has(self, sha256: str) -> bool:
        path = self.folder / sha256
        with suppress(FileNotFoundError):
            if sha256_file(path) == sha256:
                self.seen.add(path)
                return True
        return False

    def get(self, sha256: str) -> bytes | None:
        path = self.folder / sha256
        with suppress(FileNotFoundError):
            if sha256_bytes(data := path.read_bytes()) == sha256:
                self.seen.add(path)
                return data
        return None

    def put(self, data: bytes, sha256: str | None = None) -> str:
        """Returns the hash, which a caller that has it already may give."""
        sha256 = sha256 or sha256_bytes(data)
        if not self.has(sha256):  # writing it again would part it from its links
            write_bytes(self.folder / sha256, data)
            self.seen.add(self.folder / sha256)
        return sha256

    def link(self, sha256: str, path: Path) -> None:
        """Give another name to a file that was just put here, or found whole."""
        link_read_only(self.folder / sha256, path)
